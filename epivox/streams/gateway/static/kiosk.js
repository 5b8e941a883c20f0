// Runs the kiosk between visits: the start page, withdrawal, and the code of a visit that broke off.
import { post, request, token } from "./gateway.js";
import { $, draw, isShown, setLanguage, showProblem, watchForLife } from "./page.js";
import { visit } from "./visit.js";

const CHECK_EVERY_MS = 2000;
const UNREACHABLE = "The service cannot be reached. This page keeps trying."; // before any texts have come

const recall = (storage, name) => JSON.parse(storage.getItem(name));
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

let setup = recall(localStorage, "epivox-kiosk-setup");
let online = true;
let startPage = null;
let timer;

// The token moves out of the address bar, where every visitor would see it.
// A link with a code works once, and a browser that has used it keeps its token.
async function takeToken() {
  let { token, code } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  history.replaceState(null, "", location.pathname);
  while (code) {
    const headers = { Authorization: `Bearer ${encodeURIComponent(code)}` };
    const { status, fields } = await request("v1/sign-in", { method: "POST", headers });
    token = fields?.token;
    if (status && status < 500) break;
    showProblem(UNREACHABLE);
    await pause(CHECK_EVERY_MS);
  }
  if (token) localStorage.setItem("epivox-kiosk", token);
}

// Returns whether the gateway answered. The texts are saved, so that a later failure can be explained.
async function fetchSetup() {
  const { fields } = await request("kiosk/setup");
  if (fields) localStorage.setItem("epivox-kiosk-setup", JSON.stringify((setup = fields)));
  return Boolean(fields);
}

async function watchGateway() {
  for (;;) {
    await pause(CHECK_EVERY_MS);
    if (!isShown(startPage)) continue;
    const wasOnline = online;
    online = online ? (await request("healthz")).status === 200 : await fetchSetup();
    if (online !== wasOnline && isShown(startPage)) start();
  }
}

function stopWaiting() {
  clearTimeout(timer);
  watchForLife(() => {});
}

// A problem is told in the language of the person who met it, for as long as they may be reading it.
function start(language = setup.languages[0], problem = "") {
  stopWaiting();
  sessionStorage.removeItem("epivox-kiosk-code");
  setLanguage(language);
  const { languages } = setup;
  const button = (one, textContent, className) => ({ textContent, className, lang: one.code, dir: one.direction, disabled: !online });
  const keys = Object.fromEntries([
    ...languages.map((one, n) => [`begin ${n}`, button(one, languages.length > 1 ? one.name : one.labels.begin, "main")]),
    ...languages.map((one, n) => [`withdraw ${n}`, button(one, one.labels.withdraw, "minor")]),
  ]);
  startPage = { event: "start", keys };
  draw(startPage, (key) => {
    const [action, n] = key.split(" ");
    stopWaiting();
    setLanguage(languages[n]);
    ({ begin, withdraw })[action](languages[n]);
  });
  showProblem(online ? language.labels[problem] : language.labels.offline);
  if (problem) timer = setTimeout(() => start(), 1000 * setup.idle_s);
}

// Draws a page that no gateway watches over. Like a visit's pages, it warns and then starts afresh.
function drawForAWhile({ labels }, page, press) {
  function warn() {
    if (!labels.still_there) return start();
    stopWaiting();
    timer = setTimeout(() => start(), 1000 * setup.reply_s);
    const keys = { 1: labels.still_here, 2: labels.start_afresh };
    page.typed = $("typed").value;
    draw({ event: "still_there", ...saying(labels, "still_there"), keys }, (key) =>
      key === "1" ? drawForAWhile({ labels }, page, press) : start(),
    );
  }
  function wait() {
    clearTimeout(timer);
    timer = setTimeout(warn, 1000 * setup.idle_s);
  }
  wait();
  watchForLife(wait);
  draw(page, press);
}

function saying(labels, ...keys) {
  const prompts = keys.filter((key) => labels[key]);
  return { prompts, paragraphs: prompts.map((key) => ({ text: labels[key] })) };
}

function begin(language) {
  if (!window.isSecureContext) return start(language, "insecure");
  if (!token()) return start(language, "unlinked");

  // The code outlives a reload or a lost connection. The result does not.
  let given = null;
  let unattended = false;
  function onPage({ event, code, qr_code }) {
    unattended = event === "still_there";
    if (code) given = { code, qr_code, confirmed: event === "answer", language };
    else if (event === "answer") given = null;
    keepCode(unattended ? null : given);
  }
  startPage = null;
  draw({ event: "waiting" }, () => {});
  visit(language, onPage, (problem) => {
    if (problem && given && !unattended) showCode(given);
    else if (problem) start(language, problem);
    else start();
  });
}

function keepCode(given) {
  sessionStorage.setItem("epivox-kiosk-code", JSON.stringify(given && { ...given, at: Date.now() }));
}

function showCode(given) {
  const { language, code, qr_code, confirmed } = given;
  const { labels } = language;
  setLanguage(language);
  keepCode(given);
  const text = saying(labels, confirmed ? "" : "unconfirmed", "symptoms");
  drawForAWhile(language, { event: "answer", ...text, code, qr_code, keys: { 1: labels.finish } }, () => start());
}

function withdraw(language, problem = "", typed = "") {
  const { labels } = language;
  const page = { event: "withdraw", paragraphs: [{ text: labels.withdraw_ask }], typed, keys: { 1: labels.erase, 2: labels.back } };
  async function erase() {
    const referral_code = $("typed").value;
    const { status, fields } = await post("v1/withdrawals?explain=true", { referral_code });
    if (!isShown(page)) return;
    if (fields?.found) {
      drawForAWhile(language, { event: "erased", ...saying(labels, "erased"), keys: { 1: labels.finish } }, () => start());
    } else {
      const why = { 200: fields?.elsewhere ? "elsewhere" : "not_found", 422: "bad_code", 401: "unlinked" }[status];
      withdraw(language, why ?? "erase_failed", referral_code);
    }
  }
  drawForAWhile(language, page, (key) => (key === "1" ? erase() : start()));
  showProblem(labels[problem]);
  $("typed").onkeydown = ({ key }) => {
    if (key === "Enter") erase();
  };
}

window.addEventListener("hashchange", takeToken);
await takeToken();
while (!(online = await fetchSetup()) && !setup) {
  showProblem(UNREACHABLE);
  await pause(CHECK_EVERY_MS);
}
const kept = recall(sessionStorage, "epivox-kiosk-code");
if (kept && Date.now() < kept.at + 1000 * (setup.idle_s + setup.reply_s)) showCode(kept);
else start();
watchGateway();
