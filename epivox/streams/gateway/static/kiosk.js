// Draws the views that the gateway sends, and sends it keys and samples.
import { Microphone } from "./microphone.js";

const $ = (id) => document.getElementById(id);
const labels = await (await fetch("kiosk/labels")).json();
let endVisit = () => {};

// The token moves out of the address bar, where every visitor would see it.
// A link with a code works once, and a browser that has used it keeps its token.
async function takeToken() {
  let { token, code } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  history.replaceState(null, "", location.pathname);
  if (code) {
    const headers = { Authorization: `Bearer ${encodeURIComponent(code)}` };
    ({ token } = await (await fetch("v1/sign-in", { method: "POST", headers })).json());
  }
  if (token) localStorage.setItem("epivox-kiosk", token);
}

function draw({ event, text = [], keys = {}, code = null }, press) {
  document.body.dataset.view = event;
  $("title").textContent = event === "recording" ? labels.listening : labels.title;
  $("problem").textContent = "";
  $("text").replaceChildren(...text.map((line) => Object.assign(document.createElement("p"), { textContent: line })));
  $("referral").hidden = !code;
  $("code-label").textContent = code ? labels.code : "";
  $("code").textContent = code;
  $("meters").hidden = event !== "recording";
  $("done").value = 0;
  $("typed").hidden = event !== "withdraw";
  $("typed").value = "";
  const buttons = Object.entries(keys).map(([value, textContent]) =>
    Object.assign(document.createElement("button"), {
      value,
      textContent,
      onclick({ detail }) {
        if (detail > 1) return; // a double tap must not agree to the next view
        for (const button of buttons) button.disabled = true;
        press(value);
      },
    }),
  );
  $("keys").replaceChildren(...buttons);

  // Focus makes a screen reader read the view. During a recording it gets only the title.
  $("view").setAttribute("aria-describedby", event === "recording" ? "" : "text referral");
  $("view").blur();
  ({ start: buttons[0], withdraw: $("typed") }[event] ?? $("view")).focus();
}

function start(problem = "") {
  endVisit();
  draw({ event: "start", keys: { 1: labels.begin, 2: labels.withdraw } }, (key) => (key === "1" ? visit() : withdraw()));
  $("problem").textContent = problem;
}

function post(path, fields) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("epivox-kiosk")}`, "Content-Type": "application/json" };
  return fetch(path, { method: "POST", headers, body: JSON.stringify(fields) }).catch(() => ({}));
}

function withdraw(problem = "", typed = "") {
  async function erase() {
    const referral_code = $("typed").value;
    const reply = await post("v1/withdrawals", { referral_code });
    if (reply.ok && (await reply.json()).found) {
      draw({ event: "erased", text: [labels.erased], keys: { 1: labels.finish } }, () => start());
    } else {
      const why = { 200: labels.not_found, 422: labels.bad_code, 401: labels.unlinked }[reply.status];
      withdraw(why ?? labels.lost, referral_code);
    }
  }
  const keys = { 1: labels.erase, 2: labels.back };
  draw({ event: "withdraw", text: [labels.withdraw_ask], keys }, (key) => (key === "1" ? erase() : start()));
  $("problem").textContent = problem;
  $("typed").value = typed;
  $("typed").onkeydown = ({ key }) => {
    if (key === "Enter") erase();
  };
}

function visit() {
  const token = localStorage.getItem("epivox-kiosk");
  if (!window.isSecureContext) return start(labels.insecure);
  if (!token) return start(labels.unlinked);

  let view = null;
  let loudest = -100;
  const socket = new WebSocket(new URL("kiosk/visit", location.href).href.replace("http", "ws"));
  const microphone = new Microphone((samples) => view === "recording" && socket.send(samples));
  endVisit = () => {
    view = socket.onclose = socket.onmessage = null;
    socket.close();
    microphone.close();
  };

  async function press(digit) {
    if (digit === "1" && view !== "answer") {
      try {
        await microphone.open();
      } catch ({ name }) {
        return start(name === "NotAllowedError" ? labels.denied : labels.no_microphone);
      }
    }
    if (view) socket.send(JSON.stringify({ digit }));
  }

  const report = () => post("v1/heartbeat", { level_dbfs: Math.round(loudest), capture: microphone.settings });

  socket.onopen = () => socket.send(JSON.stringify({ token, rate_hz: microphone.rateHz }));
  socket.onclose = ({ code }) => start({ 1000: "", 1008: labels.unlinked, 1013: labels.closed }[code] ?? labels.lost);
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    if (message.event === "progress") {
      loudest = Math.max(loudest, message.level_dbfs);
      $("level").style.setProperty("--level", Math.max(0, 1 + message.level_dbfs / 60));
      $("done").value = message.done;
      return;
    }
    view = message.event;
    if (view === "waiting" || view === "answer") microphone.release();
    if (view === "answer" && loudest > -100) report();
    draw(message, press);
  };
}

document.title = labels.title;
document.documentElement.lang = labels.language;
window.addEventListener("hashchange", takeToken);
await takeToken();
start();
