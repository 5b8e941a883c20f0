// The table of a region's figures, with the latest period first.

import { table } from "./dom.js";
import * as say from "./words.js";

const COUNTS = { screened: "Screened", flagged: "Flagged", unusable: "Unusable" };
const ESTIMATES = { change: "Change", prevalence: "Prevalence", rogan_gladen: "Rogan-Gladen" };

// With `field`, the rows are split by that one of `GROUPS`.
export function periodTable(rows, model, field) {
  const hasClasses = rows.some((row) => row.classes);
  const estimates = { rate: "Flagged share", ...(say.isSymptomsOnly(model) && say.SYNDROMES), ...ESTIMATES };
  const heads = ["Period", ...(field ? ["Group"] : []), ...Object.values({ ...COUNTS, ...estimates }),
    ...(hasClasses ? ["Classes"] : []), "Version", "Note"];
  const periods = [...Map.groupBy(rows, (row) => row.period).values()];
  return table(heads, periods.toReversed().flat().map((row) => [
    row.period,
    ...(field ? [say.GROUPS[field][row[field]]] : []),
    ...Object.keys(COUNTS).map((name) => say.count(row[name], say.HIDDEN)),
    ...Object.keys(estimates).map((name) => say.estimate(row, name)),
    ...(hasClasses ? [row.classes ? say.classShares(row.classes) : say.MISSING] : []),
    row.model_version,
    say.reasons(row.status).join(". "),
  ]));
}
