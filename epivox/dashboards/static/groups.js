// A region's figures for each age band, or for each sex. Groups are small, so they go by the week.

import { download, get } from "./api.js";
import { drawChart } from "./chart.js";
import { h, show } from "./dom.js";
import { periodTable } from "./periods.js";

const NOUNS = { age: "age band", sex: "sex" };

export function groupCard(context, field) {
  const title = `Flagged share of each ${NOUNS[field]}, % a week`;
  const plot = h(`div.chart.${field}`, { role: "img", "aria-label": `${title}. See the table.` });
  const figures = h("div.groups");
  let query, drawn;
  const save = () => context.act(() => download("rates", { ...query, format: "csv" }));
  const element = h("section.card", { hidden: true, "data-group": field },
    h("div.row", h("h2", title), h("button", { onclick: save }, "Download this table")), plot, figures);

  async function refresh(regionQuery, last) {
    const resolution = regionQuery.resolution === "iso_week" ? "iso_week" : "mmwr_week";
    query = { ...regionQuery, resolution, by: field };
    const { rows } = await get("rates", query);
    element.hidden = rows.every((row) => row[field] === "unknown");
    const data = { rows, episodes: [], resolution, first: query.from, last };
    if (element.hidden || drawn === JSON.stringify(data)) return;
    drawn = JSON.stringify(data);
    show(figures, rows, () => periodTable(rows, context.model, field));
    drawChart(plot, field, data, false);
  }

  return { element, refresh };
}
