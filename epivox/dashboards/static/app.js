// Signing in, choosing the page, and keeping it fresh.
// A page is a function of the context. It returns its element, and `refresh` to fill that.

import { alertsPage } from "./alerts.js";
import { Refused, SignedOut, get, signIn, signOut, takeTokenFromLink } from "./api.js";
import { devicesPage } from "./devices.js";
import { h, show } from "./dom.js";
import { modelsPage } from "./models.js";
import { overviewPage } from "./overview.js";
import { regionPage } from "./region.js";
import * as say from "./words.js";

const REFRESH_MS = 3000;
const PAGES = { region: regionPage, alerts: alertsPage, devices: devicesPage, models: modelsPage };
const $ = (selector) => document.querySelector(selector);
const label = (model) => `${model.name} ${model.version}${model.state === "live" ? "" : ` (${model.state})`}`;
let page, timer, busy, again;

const context = {
  refresh,
  async act(action) {
    showProblem("");
    try {
      await action();
    } catch (error) {
      showProblem(`That did not work: ${error.message}`);
    }
    refresh();
  },
};

function showProblem(text) {
  Object.assign($("#problem"), { textContent: text, hidden: !text });
}

function showStatus(text, stale) {
  $("#status").textContent = text;
  $("#status").classList.toggle("stale", stale);
}

function showFrame(me, models) {
  const chosen = sessionStorage.getItem("model");
  const model = models.find((one) => label(one) === chosen) ?? models[0];
  show($("#model"), models.map(label), (labels) =>
    labels.map((text) => h("option", { selected: text === label(model) }, text)));
  const query = { model: model?.name ?? "", model_version: model?.version ?? "" };
  Object.assign(context, { me, models, model, query, analyst: me.role !== "viewer" });
  $("#simulated").hidden = !me.simulated;
  show($("#trouble"), [me.obstacles, me.losses], ([obstacles, losses]) => [
    obstacles.map((text) => h("p", `Screenings are not being counted: ${text}.`)),
    losses > 0 && h("p", "Accepted screenings were lost, and are missing from the figures. ",
      h("a", { href: "#/devices" }, `See ${say.plural(losses, "report")}`), "."),
  ]);
  $("#public").hidden = context.analyst;
  $("nav [href='#/devices']").hidden = !context.analyst;
  $("#about").textContent = model
    ? `The model ${label(model)} ${say.looksFor(model)} ${model.detects}. Figures are among people screened, ` +
      `with 95 % intervals. Healthy people are flagged too, so the flagged share is not a ` +
      `prevalence. ${model.caveat}`
    : "No worker has started yet.";
}

function showSignedIn(signedIn) {
  for (const part of ["main", "nav", "footer", "#model-choice", "#sign-out", "#trouble"]) $(part).hidden = !signedIn;
  $("#sign-in").hidden = signedIn;
}

function openPage() {
  const [, name = "", argument = ""] = location.hash.split("/");
  const make = Object.hasOwn(PAGES, name) ? PAGES[name] : overviewPage;
  page = make(context, decodeURIComponent(argument));
  $("main").replaceChildren(page.element);
  for (const link of $("nav").children) link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
}

// One refresh at a time, so that an old answer never overwrites a newer one.
async function refresh() {
  clearTimeout(timer);
  if ((again = busy)) return;
  busy = true;
  const started = performance.now();
  let signedOut = false;
  try {
    const [me, { models }] = await Promise.all([get("me"), get("models")]);
    showFrame(me, models);
    showSignedIn(true);
    if (!page) openPage();
    await page.refresh();
    const age = me.latest_pass ? Date.now() - Date.parse(me.latest_pass.at) : 0;
    const stopped = age > 3_600_000;
    showStatus(stopped ? "Detection has not run for over an hour: check the workers."
      : `Updated ${new Date().toLocaleTimeString("en-GB")}`, stopped);
  } catch (error) {
    if ((signedOut = error instanceof SignedOut)) {
      showSignedIn(false);
      showStatus(error.message && `Cannot sign in: ${error.message}`, true);
    } else if (error instanceof Refused) showStatus(`Cannot show this: ${error.message}`, true);
    else {
      console.error(error);
      showStatus("The server does not answer, so these figures may be old. Trying again.", true);
    }
  }
  busy = false;
  const rest = Math.min(Math.max(REFRESH_MS, 5 * (performance.now() - started)), 15_000);
  if (again || !signedOut) timer = setTimeout(refresh, again ? 0 : rest);
}

async function start() {
  await takeTokenFromLink();
  showProblem("");
  page = null;
  refresh();
}

$("#sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(event.target.token.value);
  event.target.reset();
  start();
});
$("#sign-out").addEventListener("click", () => {
  signOut();
  start();
});
$("#model").addEventListener("change", (event) => {
  sessionStorage.setItem("model", event.target.value);
  refresh();
});
addEventListener("hashchange", start);
start();
