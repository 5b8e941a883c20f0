// The browser's own processing would change the voice, so all of it is switched off.
const RAW = { echoCancellation: false, noiseSuppression: false, autoGainControl: false, voiceIsolation: false };
const START_WITHIN_MS = 4000;

export class Microphone {
  constructor(onSamples) {
    this.onSamples = onSamples;
    this.context = new AudioContext();
    if (this.context.sampleRate > 48000) {
      this.context.close();
      this.context = new AudioContext({ sampleRate: 48000 });
    }
    this.ready = this.context.audioWorklet.addModule(new URL("samples.js", import.meta.url));
  }

  get rateHz() {
    return this.context.sampleRate;
  }

  // Opens the microphone for one recording. A second call meanwhile waits for the first.
  open() {
    this.opening ??= this.#connect().finally(() => (this.opening = null));
    return this.opening;
  }

  async #connect() {
    this.release();
    this.context.resume().catch(() => {});
    this.isAsking = true;
    const stream = await navigator.mediaDevices.getUserMedia({ audio: RAW }).finally(() => (this.isAsking = false));
    [this.track] = stream.getAudioTracks();
    if (this.context.state === "closed") return this.release(); // the visit ended meanwhile
    await this.#running();
    await this.ready;
    this.source = this.context.createMediaStreamSource(stream);
    this.node = new AudioWorkletNode(this.context, "samples");
    this.node.port.onmessage = ({ data }) => this.onSamples(data);
    this.source.connect(this.node).connect(this.context.destination); // the node's output is silent

    const settings = this.track.getSettings();
    const names = [...Object.keys(RAW), "sampleRate", "channelCount"];
    this.settings = Object.fromEntries(names.map((name) => [name, String(settings[name] ?? "unknown")]));
  }

  // Firefox never starts a context on a machine without a sound output.
  #running() {
    return new Promise((resolve, reject) => {
      this.context.resume().then(resolve, reject);
      setTimeout(reject, START_WITHIN_MS, new DOMException("the audio context stays suspended", "NoSoundOutputError"));
    });
  }

  release() {
    this.track?.stop();
    this.source?.disconnect();
    this.node?.disconnect();
    this.node?.port.close();
  }

  close() {
    this.release();
    if (this.context.state !== "closed") this.context.close();
  }
}
