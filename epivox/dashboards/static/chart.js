// A region's charts. A period without a row is a gap: no data, not zero.

import { GROUPS, count, estimate } from "./words.js";

const STEP_MS = { hour: 3_600_000, day: 86_400_000, mmwr_week: 604_800_000, iso_week: 604_800_000 };
const CLASS_COLOURS = ["#a9c6dd", "#b8480a", "#00795c", "#7b4fa3", "#17212b"];
const GROUP_COLOURS = ["#7b4fa3", "#00795c", "#b8480a", "#17212b"];
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;"); // Plotly reads tags
const clock = (row) => row.start.slice(0, 16); // an hour is drawn in the region's own time
let plotly;

function library() {
  return (plotly ??= new Promise((loaded) => {
    const script = Object.assign(document.createElement("script"), { src: "static/plotly.min.js" });
    script.onload = () => loaded(window.Plotly);
    document.head.append(script);
  }));
}

// Runs of neighbouring periods of one version that have the figure.
function stretches(rows, name, step) {
  const runs = [];
  for (const same of Map.groupBy(rows, (row) => row.model_version).values()) {
    let previous = -Infinity;
    for (const row of same.filter((row) => row[name] !== null)) {
      if (Date.parse(row.start) - previous > step) runs.push([]);
      runs.at(-1).push(row);
      previous = Date.parse(row.start);
    }
  }
  return runs;
}

function band(rows, name, step) {
  return stretches(rows, name, step).flatMap((run) => {
    const [x, of] = [run.map(clock), (end) => run.map((row) => 100 * row[name + end])];
    const lone = run.length === 1;
    return [
      {
        x: [...x, ...x.toReversed()], y: [...of("_high"), ...of("_low").toReversed()],
        mode: "lines", fill: "toself", fillcolor: colour("band"), hoverinfo: "skip",
        line: { width: lone ? 8 : 0, color: colour("band") },
      },
      {
        x, y: of(""), mode: run.length < 40 ? "lines+markers" : "lines",
        line: { color: colour("series"), width: 2 }, hoverinfo: "text",
        hovertext: run.map((row) => `${row.period}: ${estimate(row, name)}<br>` +
          `n = ${count(row.screened)}, version ${plain(row.model_version)}`),
      },
    ];
  });
}

function volume(rows, step) {
  const shown = rows.filter((row) => row.screened !== null);
  const bars = (name) => ({
    type: "bar", x: shown.map(clock), y: shown.map((row) => row[name]), width: 0.8 * step,
    marker: { color: colour(name) }, hoverinfo: "text",
    hovertext: shown.map((row) => `${row.period}<br>${count(row.flagged)} flagged of ` +
      `${count(row.screened)} screened<br>${count(row.unusable, "×")} unusable`),
  });
  return [bars("screened"), bars("flagged")];
}

function classes(rows, step) {
  const shown = rows.filter((row) => row.classes);
  return Object.keys(shown[0]?.classes ?? {}).map((name, i) => ({
    type: "bar", name: plain(name), showlegend: true, width: 0.8 * step,
    x: shown.map(clock), y: shown.map((row) => 100 * row.classes[name]),
    marker: {
      color: name === "uncertain" ? colour("muted") : CLASS_COLOURS[i],
      pattern: { shape: ["", "", "/", ".", "x"][i] ?? "" },
    },
    hovertemplate: "%{y:.1f} %",
  }));
}

// A line of the flagged share for each age band or sex. Each has its own dash, as well as its colour.
function groups(rows, field, step) {
  return Object.entries(GROUPS[field]).flatMap(([value, name], i) =>
    stretches(rows.filter((row) => row[field] === value), "rate", step).map((run, number) => ({
      name, legendgroup: name, showlegend: number === 0, mode: "lines+markers",
      x: run.map(clock), y: run.map((row) => 100 * row.rate), hoverinfo: "text", marker: { size: 4 },
      line: {
        color: value === "unknown" ? "#a9b4bf" : GROUP_COLOURS[i], width: 2,
        dash: value === "unknown" ? "solid" : ["dot", "solid", "dash", "dashdot"][i],
      },
      hovertext: run.map((row) =>
        `${name}, ${row.period}: ${estimate(row, "rate")}<br>n = ${count(row.screened)}`),
    })));
}

function marks(rows, episodes, labelled) {
  const line = (x, text, color, dash, y) => ({
    shape: { type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color, dash, width: 1.5 } },
    label: { x, y, yref: "paper", text, showarrow: false, xanchor: "right", font: { color } },
  });
  const firsts = [...Map.groupBy(rows, (row) => row.model_version).values()].map((same) => same[0]);
  const styles = { alert: ["▲ alert", "solid", 1], watch: ["◆ watch", "dash", 0.9], fault: ["■ device", "dot", 0.76] };
  const signals = episodes.filter((one) => one.state !== "retracted" && one.kind in styles);
  const lines = [
    ...firsts.slice(1).map((row) =>
      line(clock(row), `version ${plain(row.model_version)}`, colour("ink"), "dashdot", 0)),
    ...signals.map(({ kind, found }) => line(found, styles[kind][0], colour(kind), ...styles[kind].slice(1))),
  ];
  const spans = signals.filter((one) => one.kind === "alert").map((one) => ({
    type: "rect", x0: one.found, x1: one.ended ?? "2999-01-01", yref: "paper", y0: 0, y1: 1,
    fillcolor: colour("alert"), opacity: 0.06, line: { width: 0 }, layer: "below",
  }));
  return {
    shapes: [...spans, ...lines.map((one) => one.shape)],
    annotations: labelled ? lines.map((one) => one.label) : [],
  };
}

// `name` is an estimate, "volume", "classes", "age" or "sex".
export async function drawChart(element, name, { rows, episodes, resolution, first, last }, labelled) {
  const step = STEP_MS[resolution];
  const hidden = rows.filter((row) => row.status === "suppressed");
  const crosses = {
    mode: "markers", x: hidden.map(clock), y: hidden.map(() => 0), cliponaxis: false,
    marker: { symbol: "x-thin-open", color: colour("ink"), size: 8, line: { width: 1.5 } },
    hovertext: "Hidden: a small count", hoverinfo: "text",
  };
  const traces = { volume, classes }[name]?.(rows, step) ?? (name in GROUPS ? groups : band)(rows, name, step);
  const atLeast = Math.max(Date.parse(first), Date.parse(last) - 14 * step);
  const start = Math.min(atLeast, Date.parse(`${clock(rows[0])}${resolution === "hour" ? "Z" : ""}`)) - step / 2;
  const end = Date.parse(last) + (resolution === "hour" ? STEP_MS.day : step / 2);
  const layout = {
    ...marks(rows, episodes, labelled),
    barmode: name === "classes" ? "stack" : "overlay",
    legend: { orientation: "h", y: -0.15, traceorder: "normal" },
    margin: { l: 44, r: 12, t: 8, b: 28 },
    font: { family: "system-ui, sans-serif", color: colour("muted") },
    xaxis: {
      type: "date", range: [start, end].map((time) => new Date(time).toISOString()), nticks: 7,
      tickformat: resolution === "hour" ? "%-d %b %H:%M" : "%-d %b", showgrid: false, fixedrange: true,
    },
    yaxis: { rangemode: "tozero", nticks: 6, gridcolor: colour("line"), fixedrange: true },
  };
  const data = [...traces, ...(name === "volume" ? [crosses] : [])];
  (await library()).react(element, data.map((trace) => ({ showlegend: false, ...trace })), layout,
    { displayModeBar: false, responsive: true });
}
