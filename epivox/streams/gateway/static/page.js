// Draws one page at a time, in one language. Every text goes into the document as text.
import { picture } from "./pictures.js";
import * as reader from "./reader.js";

export const $ = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

let shown = {};
let language = null;
let readsAloud = false;
let onSignOfLife = () => {};
let lastSignAt = 0;

export const isShown = (page) => shown === page;

export function setLanguage(chosen) {
  language = chosen;
  document.title = language.labels.title;
  Object.assign(document.documentElement, { lang: language.code, dir: language.direction });
}

export function showProblem(text = "") {
  if ($("problem").textContent !== text) $("problem").textContent = text;
}

export function showProgress({ level_dbfs, done }) {
  $("level").style.setProperty("--level", Math.max(0, 1 + level_dbfs / 60));
  $("done").value = done;
}

// The listener is called when the person touches, scrolls, types or listens.
export function watchForLife(listener) {
  onSignOfLife = listener;
}

function signOfLife() {
  if (performance.now() - lastSignAt < 300) return;
  lastSignAt = performance.now();
  onSignOfLife();
}

function readAloud() {
  const silent = shown.event === "recording" || shown.event === "start";
  $("read-aloud").hidden = silent || !shown.prompts?.length || !language.labels.read_aloud || !reader.canRead(language);
  $("read-aloud").replaceChildren(...picture("speaker"), language.labels.read_aloud ?? "");
  $("read-aloud").setAttribute("aria-pressed", readsAloud);
  if (readsAloud && !silent) reader.read(language, shown, signOfLife);
  else reader.stop();
}

function drawSteps(position) {
  const [step, steps] = (language.labels.step && position) || [0, 0];
  $("steps").hidden = !steps;
  $("step").textContent = steps ? language.labels.step.replace("{step}", step).replace("{steps}", steps) : "";
  const marks = Array.from({ length: steps }, (_, index) => element("i", { className: index < step ? "reached" : "" }));
  $("step-marks").replaceChildren(...marks);
}

function drawCode({ code, qr_code, code_is_new }) {
  $("referral").hidden = !code;
  $("code-label").textContent = code ? [code_is_new && language.labels.new_code, language.labels.code].filter(Boolean).join(" ") : "";
  $("code").textContent = code;
  if (qr_code) $("qr-code").src = qr_code;
  else $("qr-code").removeAttribute("src");
}

// A key's label is a text, or the properties of its button.
function drawKeys({ keys = {}, chosen }, press) {
  const buttons = Object.entries(keys).map(([value, label]) => {
    const toggles = Boolean(chosen) && Number(value) > 0;
    const onclick = ({ detail }) => {
      if (toggles || detail < 2) press(value); // a double tap must not answer the next page
    };
    const button = element("button", { value, onclick, ...(typeof label === "string" ? { textContent: label } : label) });
    if (toggles) button.setAttribute("aria-pressed", false);
    return button;
  });
  $("keys").replaceChildren(...buttons);
  return buttons;
}

// The buttons stay in place, so that neither the focus nor a quick next tap is lost.
function markChosen({ keys, chosen }) {
  $("keys").className = chosen?.length ? "some-chosen" : "";
  for (const button of chosen ? $("keys").children : []) {
    button.textContent = keys[button.value];
    if (button.hasAttribute("aria-pressed")) button.setAttribute("aria-pressed", chosen.includes(button.value));
  }
}

export function draw(page, press) {
  const { event, paragraphs = [], prompts = [] } = page;
  const toggled = page.chosen && shown.chosen;
  shown = page;
  if (toggled) return markChosen(page);

  const buttons = drawKeys(page, press);
  markChosen(page);
  document.body.dataset.view = event;
  $("title").textContent = event === "recording" ? language.labels.listening : language.labels.title;
  showProblem();
  drawSteps(page.position);
  $("picture").replaceChildren(...picture({ instruction: prompts.at(-1), question: prompts[0] }[event] ?? event));
  $("text").replaceChildren(
    ...paragraphs.map(({ text, outcome }) => element("p", { className: outcome ?? "" }, ...picture(outcome), text)),
  );
  drawCode(page);
  $("meters").hidden = event !== "recording";
  $("done").value = 0;
  $("typed").hidden = event !== "withdraw";
  $("typed").value = page.typed ?? "";
  if (event === "start") readsAloud = false; // the next person must not have a result read out
  readAloud();

  // Focus makes a screen reader read the page. During a recording it gets only the title.
  $("view").setAttribute("aria-describedby", event === "recording" ? "" : "step text referral");
  $("view").blur();
  ({ start: buttons[0], withdraw: $("typed") }[event] ?? $("view")).focus({ preventScroll: true });
  window.scrollTo(0, 0);
}

$("read-aloud").onclick = () => {
  readsAloud = !readsAloud;
  readAloud();
};
for (const type of ["pointerdown", "keydown", "wheel", "touchmove", "input"]) {
  window.addEventListener(type, signOfLife, { passive: true });
}
