// What each model detects, and how well.

import { get, request } from "./api.js";
import { empty, form, h, show, showEach, table } from "./dom.js";
import * as say from "./words.js";

const HEADS = ["Judged by", "Channel", "Task", "Positives", "Negatives", "Sensitivity", "Specificity",
  "Positive if flagged", "Negative if not flagged"];
const SHARES = ["sensitivity", "specificity", "positive_predictive_value", "negative_predictive_value"];
const interval = (share) => (share
  ? `${say.percent(share[0])} (${say.hundredths(share[1])} to ${say.hundredths(share[2])})`
  : say.MISSING);

const where = (rows, field) =>
  rows.filter((row) => row[field]).map((row) => `${row.task} by ${row.channel}`).join(", ") || "none so far";

export function modelsPage(context) {
  const [nothing, cards] = [h("div"), h("div.stack")];
  const receipts = {};

  async function refresh() {
    const { accuracy } = await get("accuracy");
    const items = context.models.map((model) => ({
      model,
      receipt: receipts[model.name],
      rows: accuracy.filter((row) => row.model === model.name && row.model_version === model.version),
    }));
    show(nothing, items.length, (n) => !n && empty("No worker has started yet"));
    showEach(cards, items, ({ model }) => `${model.name}/${model.version}`, () => h("article.card"), card);
  }

  function card({ model, rows, receipt }) {
    const upload = async ({ file }) => {
      receipts[model.name] = await (await request("POST", "lab", { model: model.name }, file)).json();
    };
    return [
      h("h2", `${model.name} `, h("span.muted", model.version, { shadow: " · in shadow", retired: " · retired" }[model.state])),
      h("p", `It ${say.looksFor(model)} ${model.detects}. ${model.caveat}`,
        model.classes.length > 0 && ` Its classes: ${model.classes.join(", ")}.`),
      table(HEADS, rows.map((row) => [row.source, row.channel, row.task, say.count(row.positives),
        say.count(row.negatives), ...SHARES.map((name) => interval(row[name]))])),
      h("p.muted", `Prevalence needs a validation on this site's people: ${where(rows, "gives_prevalence")}. `,
        model.experimental && "The model is experimental. It advises people and raises signals only where " +
          `such a validation shows that it works: ${where(rows, "trusted")}. `,
        rows.some((row) => row.source === "laboratory" && !row.sensitivity) &&
          "Sensitivity and specificity need results of unflagged people too. ",
        rows.some((row) => row.can_recalibrate) &&
          ["There are results enough for ", h("code", "epivox lab recalibrate"), "."]),
      context.analyst && form(context, upload,
        h("label", "Laboratory results (columns referral_code, result) ",
          h("input", { type: "file", name: "file", required: true })),
        h("button", "Upload")),
      receipt && h("p", { role: "status" }, describe(receipt)),
    ];
  }

  return { element: h("div.stack", h("h1", "Models"), nothing, cards), refresh };
}

function describe({ model, unknown_lines: lines, ...counts }) {
  const told = Object.entries(counts).map(([name, n]) => `${n} ${name.replace("_", " ")}`).join(", ");
  return lines.length
    ? `${told}. ${lines.length} match no screening of the last 30 days: line ${lines.slice(0, 20).join(", ")}.`
    : `${told}.`;
}
