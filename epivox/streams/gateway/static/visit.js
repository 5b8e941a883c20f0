// Carries one visit: it draws the pages that the gateway sends, and sends it keys and samples.
import { post, token } from "./gateway.js";
import { Microphone } from "./microphone.js";
import { draw, isShown, showProblem, showProgress, watchForLife } from "./page.js";

const SIGN_OF_LIFE = "+";
const SHOWN = "=";
const SILENT_MS = 6000; // the gateway sends a pulse every second
const HINT_AFTER_MS = 1000;
const MICROPHONE_PROBLEMS = { NotAllowedError: "denied", NoSoundOutputError: "no_sound_output" };

// `onPage` gets each page before it is drawn. `onEnd` gets the label of the problem, if there is one.
export function visit({ code: language, labels }, onPage, onEnd) {
  let page = {};
  let answered = null;
  let loudest = -100;
  let watchdog;
  const socket = new WebSocket(new URL("kiosk/visit", location.href).href.replace("http", "ws"));
  const microphone = new Microphone((samples) => page.event === "recording" && socket.send(samples));
  const send = (digit) => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify({ digit }));

  function end(problem) {
    page = {};
    socket.onopen = socket.onclose = socket.onmessage = null;
    clearTimeout(watchdog);
    socket.close();
    microphone.close();
    if (loudest > -100) post("v1/heartbeat", { level_dbfs: Math.round(loudest), capture: microphone.settings });
    onEnd(problem);
  }

  function expectMessage() {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => end("lost"), SILENT_MS);
  }

  // Returns whether the recording can begin. The page's other keys work meanwhile.
  async function openMicrophone(asking) {
    const explain = (label) => isShown(asking) && showProblem(labels[label]);
    const hint = setTimeout(() => microphone.isAsking && explain("allow_microphone"), HINT_AFTER_MS);
    try {
      await microphone.open();
      if (isShown(asking)) return true;
    } catch ({ name }) {
      explain(MICROPHONE_PROBLEMS[name] ?? "no_microphone");
    } finally {
      clearTimeout(hint);
    }
    if (page.event !== "recording") microphone.release();
    return false;
  }

  async function press(digit) {
    const pressedOn = page;
    if (page.event === "instruction" && digit === "1" && !(await openMicrophone(page))) return;
    if (answered === pressedOn && digit !== "*") return;
    if (!(page.chosen && Number(digit) > 0)) answered = pressedOn;
    send(digit);
  }

  watchForLife(() => send(SIGN_OF_LIFE));
  expectMessage();
  socket.onopen = () => socket.send(JSON.stringify({ version: 2, token: token(), rate_hz: microphone.rateHz, language }));
  socket.onclose = ({ code }) => end({ 1000: "", 1008: "unlinked", 1013: "closed" }[code] ?? "lost");
  socket.onmessage = ({ data }) => {
    expectMessage();
    const message = JSON.parse(data);
    if (message.event === "progress") {
      loudest = Math.max(loudest, message.level_dbfs);
      showProgress(message);
    } else if (message.event !== "pulse") {
      page = message;
      if (page.event !== "recording") microphone.release();
      onPage(page);
      draw(page, press);
      if (page.event === "waiting") send(SHOWN); // only now may the screening count
    }
  };
}
