// How figures and states are put into words. Hidden, missing and zero never look alike.

import { h } from "./dom.js";

export const HIDDEN = "×";
export const MISSING = "–";

// Each level has a shape and a word, so that none depends on its colour.
export const LEVELS = {
  alert: ["▲", "Alert", "A rise that remains when any one device is left out."],
  watch: ["◆", "Watch", "A rise in the region as a whole, not yet shown to be widespread."],
  fault: ["■", "Check device", "One device differs: a fault, or a cluster at its site."],
  silent: ["○", "Silent", "A device has stopped sending."],
  excluded: ["⊘", "Excluded", "Left out of the figures."],
  usual: ["●", "Usual", "No rise from the region's own baseline."],
  ok: ["●", "OK", ""],
  learning: ["◐", "Learning baseline", "It takes four weeks and 100 screenings."],
  experimental: ["◇", "Experimental", "The model raises no signal until a local validation shows that it works."],
  no_data: ["○", "No data", "No screenings in 7 days."],
};

export const GROUPS = {
  age: { "0-17": "0 to 17", "18-39": "18 to 39", "40-64": "40 to 64", "65+": "65 and over", unknown: "Not given" },
  sex: { female: "Female", male: "Male", other: "Other", unknown: "Not given" },
};
export const SYNDROMES = { ili: "Influenza-like illness", ari: "Acute respiratory illness" };
export const isSymptomsOnly = (model) => model?.takes_symptoms && !Object.keys(model.min_seconds).length;
export const looksFor = (model) => (isSymptomsOnly(model) ? "scores symptoms for" : "listens for");

export const badge = (level) =>
  h(`span.badge.${level}`, { title: LEVELS[level][2] },
    h("span", { "aria-hidden": true }, `${LEVELS[level][0]} `), LEVELS[level][1]);

export const count = (n, otherwise = MISSING) => n?.toLocaleString("en") ?? otherwise;
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const hundredths = (share) => (Math.round(1000 * share) / 10).toFixed(1).replace("-", "−");
export const signed = (share) => (share >= 0.0005 ? "+" : "") + hundredths(share);
export const percent = (share) => `${hundredths(share)}\u00a0%`;
export const time = (text) =>
  new Date(text).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
export const day = (text) =>
  new Date(text).toLocaleDateString("en-GB", { dateStyle: "medium", timeZone: "UTC" });
export const daysAgo = (days, timeZone) => // Swedish dates are ISO dates
  new Date(Date.now() - days * 86_400_000).toLocaleDateString("sv", { timeZone });
export const regionLink = (code, name = code) =>
  h("a", { href: `#/region/${encodeURIComponent(code)}` }, name);

export function bounds(row, name) {
  const format = name === "change" ? signed : hundredths;
  return `${format(row[`${name}_low`])}\u00a0to\u00a0${format(row[`${name}_high`])}`;
}

export function estimate(row, name) {
  const withheld = row.status === "suppressed" || (name in SYNDROMES && row.screened > 0);
  if (row[name] === null) return withheld ? HIDDEN : MISSING;
  return `${(name === "change" ? signed : percent)(row[name])} (${bounds(row, name)})`;
}

const REASONS = {
  suppressed: "Hidden: the counts are small",
  no_data: "No screenings",
  none_usable: "No usable screening",
  learning_baseline: "Learning baseline",
  not_validated: "No prevalence: the model has no local validation on this channel",
  too_few: "No prevalence: fewer than 10 screenings",
  does_not_fit: "No prevalence: the scores do not fit the calibration",
  partial: "Some screenings are withheld",
};
export const reasons = (status) => status.split("+").map((name) => REASONS[name]).filter(Boolean);

export const classShares = (classes) =>
  Object.entries(classes).map(([name, share]) => `${name} ${percent(share)}`).join(" · ");
