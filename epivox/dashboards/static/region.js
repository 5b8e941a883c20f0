// One region: its estimates over time, with their intervals, its volume and its episodes.

import { showEpisodes } from "./alerts.js";
import { download, get } from "./api.js";
import { drawChart } from "./chart.js";
import { choice, empty, h, show } from "./dom.js";
import { groupCard } from "./groups.js";
import { periodTable } from "./periods.js";
import * as say from "./words.js";

const CHARTS = {
  change: "Change from the region's baseline, in points of prevalence",
  prevalence: "Corrected prevalence, %",
  classes: "Share of each class, %",
  ili: "Influenza-like illness, % (self-reported)",
  ari: "Acute respiratory illness, % (self-reported)",
  rate: "Flagged share, % (not a prevalence)",
  volume: "Screened, and flagged (dark)",
};
const HOUR_DAYS = 3;

export function regionPage(context, code) {
  const options = { resolution: "day", days: 120, channel: "", age: "", sex: "", as_of: "" };
  const set = (name) => (value) => {
    options[name] = value;
    context.refresh();
  };
  const [head, nothing, episodes, figures] = [h("div"), h("div"), h("div.stack"), h("div")];
  const charts = Object.entries(CHARTS).map(([name, title]) => {
    const plot = h(`div.chart.${name}`, { role: "img", "aria-label": `${title}. See the table.` });
    return { name, plot, card: h("section.card", { hidden: true }, h("h2", title), plot) };
  });
  const groups = context.analyst ? Object.keys(say.GROUPS).map((field) => groupCard(context, field)) : [];
  const resolutions = { day: "Day", mmwr_week: "MMWR week", iso_week: "ISO week" };
  const channels = { "": "All", kiosk: "Kiosk", browser: "Browser", telephone: "Telephone", upload: "Upload" };
  const formats = { csv: "CSV", delphi: "Delphi Epidata", hubverse: "hubverse", dhis2: "DHIS2" };
  let query, drawn;
  const controls = h("div.controls",
    choice("By", { ...(context.analyst && { hour: "Hour" }), ...resolutions }, "day", set("resolution")),
    choice("Last", { 28: "28 days", 120: "120 days", 365: "year", 1826: "5 years" }, 120, set("days")),
    context.analyst && choice("Channel", channels, "", set("channel")),
    context.analyst && choice("Age", { "": "All", ...say.GROUPS.age }, "", set("age")),
    context.analyst && choice("Sex", { "": "All", ...say.GROUPS.sex }, "", set("sex")),
    h("label", "As known on ",
      h("input", { type: "date", onchange: (event) => set("as_of")(event.target.value) })));
  const exports = h("p.inline", "Download ", Object.entries(formats).map(([format, title]) =>
    h("button", { onclick: () => context.act(() => download("rates", { ...query, format })) }, title)));

  async function refresh() {
    const report = await get(`regions/${encodeURIComponent(code)}`, context.query);
    const { days, ...filters } = options;
    const span = filters.resolution === "hour" ? HOUR_DAYS : days;
    const [first, last] = [span - 1, 0].map((ago) => say.daysAgo(ago, report.region.timezone));
    // Every version shows, so that the chart can mark the break; one in shadow shows alone.
    const version = context.model?.shadow ? context.model.version : "";
    query = { ...filters, region: code, model: context.query.model, model_version: version, from: first };
    const [{ rows }, { alerts }] = await Promise.all([get("rates", query), get("alerts", { region: code }),
      ...groups.map((group) => group.refresh(query, last))]);
    const mine = alerts.filter((one) => [null, context.query.model].includes(one.model));
    const open = mine.filter((one) => one.state === "open");

    show(head, [report, context.model], () => heading(report, context));
    show(nothing, rows.length > 0, (some) => !some && empty("No screenings in this period",
      h("p", "Try a longer period, fewer filters or another model.")));
    showEpisodes(episodes, open, context);
    show(figures, rows, () => periodTable(rows, context.model));
    figures.parentElement.hidden = !rows.length;
    const data = { rows, episodes: mine, resolution: filters.resolution, first, last };
    if (drawn === JSON.stringify(data)) return;
    drawn = JSON.stringify(data);
    const shown = charts.filter(({ name, card }) =>
      !(card.hidden = !rows.some((row) => row[name] !== null)));
    for (const chart of shown) drawChart(chart.plot, chart.name, data, chart === shown[0]);
  }

  const element = h("div.stack", head, episodes, controls, nothing,
    h("div.charts", charts.map((chart) => chart.card)),
    h("section.card", { hidden: true }, h("div.row", h("h2", "Figures"), exports), figures),
    groups.map((group) => group.element));
  return { element, refresh };
}

function heading({ region, above, level, detectable, devices }, context) {
  return [
    above.length > 0 && h("p.muted", above.toReversed().map((one) =>
      [say.regionLink(one.code, one.name ?? one.code), " › "])),
    h("div.inline", h("h1", region.name ?? region.code), say.badge(level)),
    h("p.muted", context.model && `Signs of ${context.model.detects}, among people screened. `,
      `${say.plural(devices, "device")}; days in ${region.timezone}. `,
      detectable && `It can detect a rise of ${say.hundredths(detectable)} points within 14 days.`),
  ];
}
