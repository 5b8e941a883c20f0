// Reads a page aloud, from the site's recordings or else with a voice of this machine.
// A voice that is not local would send the text, and so a person's result, to another host.

let stopReading = () => {};
const recordings = new Map();

function fetchRecordings({ code }) {
  if (!recordings.has(code)) {
    const fetching = fetch(`kiosk/sounds/${encodeURIComponent(code)}`).then((reply) => reply.json());
    recordings.set(code, fetching.catch(() => recordings.delete(code)));
  }
  return recordings.get(code);
}

function localVoice({ code }) {
  const voices = window.speechSynthesis?.getVoices() ?? [];
  return voices.find(({ localService, lang }) => localService && lang.split("-")[0] === code.split("-")[0]);
}

export const canRead = (language) => language.recorded || Boolean(localVoice(language));

export function stop() {
  stopReading();
  stopReading = () => {};
}

// `onProgress` is called again and again while the reading goes on.
export function read(language, { prompts = [], code }, onProgress) {
  stop();
  const letters = [...(code ?? "").replaceAll("-", "")];
  if (language.recorded) {
    const keys = [...prompts, ...letters.map((letter) => `code_${letter.toLowerCase()}`)];
    const audio = new Audio();
    const playNext = async () => {
      const sounds = await fetchRecordings(language);
      if (!keys.length) return;
      audio.src = sounds[keys.shift()] ?? "";
      audio.play().catch(() => {});
    };
    Object.assign(audio, { onended: playNext, onerror: playNext, ontimeupdate: onProgress });
    stopReading = () => {
      keys.length = 0;
      audio.pause();
    };
    playNext();
  } else if (canRead(language)) {
    for (const text of [...prompts.map((key) => language.labels[key]), ...letters]) {
      const utterance = new SpeechSynthesisUtterance(text);
      speechSynthesis.speak(Object.assign(utterance, { voice: localVoice(language), onstart: onProgress, onboundary: onProgress }));
    }
    stopReading = () => speechSynthesis.cancel();
  }
}
