// Where should tests go today?

import { get } from "./api.js";
import { choice, empty, h, searchBox, show, showEach } from "./dom.js";
import { drawMap, sparkline } from "./drawings.js";
import * as say from "./words.js";

const FIRST_CARDS = 24;
const NAMED = 6;

export function overviewPage(context) {
  const options = { search: "", days: 28, limit: 4 * FIRST_CARDS };
  const set = (name) => (value) => {
    options[name] = value;
    context.refresh();
  };
  const [answer, map, cards, more] = [h("div"), h("div.map"), h("section.cards"), h("p")];
  const top = h("section.card.answer", { hidden: true }, answer, map);
  const nothing = h("div");
  const periods = { 7: "7 days", 28: "28 days", 84: "12 weeks" };
  const controls = h("div.controls", { hidden: true },
    h("h2", "Regions, most urgent first"),
    searchBox("Find a region", set("search")),
    choice("Counts of", periods, options.days, set("days")));
  let outlines;

  async function refresh() {
    const first = !outlines; // the first answer is kept short, to come quickly
    const query = { ...context.query, ...options, ...(first && { limit: FIRST_CARDS }) };
    const found = await get("overview", query);
    const anything = options.search || found.cards.some((card) => card.trend.length);
    top.hidden = controls.hidden = !anything;
    show(nothing, [anything, context.analyst], () => !anything && emptyState(context));
    if (!options.search) show(answer, [found, context.model], () => verdict(found, context));
    const reach = Math.max(0.05, ...found.cards.flatMap((card) =>
      card.trend.map(([, change]) => 1.15 * change)));
    const items = found.cards.map((card) => ({ ...card, reach: Math.ceil(reach * 50) / 50 }));
    showEach(cards, anything ? items : [], (card) => card.region,
      (card) => h("article.card", { "data-region": card.region }),
      (card) => regionCard(card, context));
    show(more, [found.matching, found.cards.length], () => rest(found));
    outlines ??= (await get("outlines")).outlines;
    const names = new Map(found.cards.map((card) => [card.region, card.name]));
    show(map, found.levels, (levels) => drawMap(outlines, levels, names));
    if (first && found.matching > FIRST_CARDS) context.refresh();
  }

  function rest({ matching, cards }) {
    if (!matching) return options.search && "No region matches.";
    return matching > cards.length && [
      `${say.count(cards.length)} of ${say.count(matching)} regions. `,
      options.limit < 480 &&
        h("button", { onclick: () => set("limit")(options.limit + 96) }, "Show more"),
    ];
  }

  return { element: h("div", nothing, top, controls, cards, more), refresh };
}

function emptyState(context) {
  if (!context.analyst) return empty("Nothing is published yet", h("p", "Figures appear a day late."));
  return empty("No screenings in this period",
    h("p", "Open the kiosk link, or register a device and send a recording. It appears here by itself."),
    h("pre", "export EPIVOX_TOKEN=$(epivox device add clinic-1 --region north)\n" +
      "epivox send recording.wav"),
    h("p", context.models.length > 1 && "Each model has its own figures: choose another above. ",
      "To see a full dashboard, run ", h("code", "epivox demo"), "."));
}

function verdict({ levels, cards, new: started }, context) {
  const names = new Map(cards.map((card) => [card.region, card.name]));
  const links = (codes) => [
    codes.slice(0, NAMED).map((code, i) => [i > 0 && ", ", say.regionLink(code, names.get(code))]),
    codes.length > NAMED && ` and ${codes.length - NAMED} more`,
  ];
  const detects = context.model?.detects ?? "what the model detects";
  const judged = levels.usual.length + levels.fault.length;
  const headline = levels.alert.length ? ["Send tests to ", links(levels.alert)]
    : levels.watch.length ? ["Consider tests in ", links(levels.watch)]
    : judged ? "No region shows a widespread rise"
    : levels.experimental.length ? "This model cannot yet say where to send tests" : "Too early to tell where to send tests";
  const lines = {
    alert: [`Signs of ${detects} are rising across several devices in `, links(levels.alert), "."],
    watch: [`Signs of ${detects} may be rising in `, links(levels.watch), "."],
    fault: ["One device differs from the others in ", links(levels.fault),
      ": a fault, or a cluster at its site."],
    usual: `${say.plural(levels.usual.length, "region")} with no rise in signs of ${detects}.`,
    learning: "Signals begin after four weeks and 100 screenings in a region.",
    experimental: `${say.plural(levels.experimental.length, "region")} where the model raises no signal, ` +
      "because no local validation shows that it works.",
    no_data: `${say.plural(levels.no_data.length, "region")} with no screenings in 7 days.`,
  };
  return [
    h("h1", headline),
    h("ul.levels", Object.keys(lines).filter((level) => levels[level].length).map((level) =>
      h("li", say.badge(level), h("span", lines[level])))),
    started.length > 0 && h("p#started", "First screenings: ", started.map((card, i) =>
      [i > 0 && ", ", say.regionLink(card.region, card.name), ` (${say.count(card.screened)})`]), "."),
  ];
}

export function headlineFigure(week) {
  if (week.change !== null) {
    return h("p.figure", h("strong", `${say.signed(week.change)} points`),
      ` from baseline (${say.bounds(week, "change")})`);
  }
  if (week.rate === null) return h("p.figure.muted", `${say.reasons(week.status)[0]} in 7 days`);
  return h("p.figure", h("strong", say.percent(week.rate)), ` flagged (${say.bounds(week, "rate")})`);
}

function regionCard(card, context) {
  const week = card.last_7_days;
  const unknown = !context.analyst && card.trend.length ? say.HIDDEN : say.MISSING;
  const figure = (name, title) =>
    h("div", h("dt", title), h("dd", { "data-count": name }, say.count(card[name], unknown)));
  const devices = card.episodes.filter((episode) => episode.device);
  return [
    h("div.row", h("h3", say.regionLink(card.region, card.name)), say.badge(card.level)),
    headlineFigure(week),
    week.screened > 0 && h("p.muted", `Last 7 days, n\u00a0=\u00a0${say.count(week.screened)}`,
      week.prevalence !== null && ` · prevalence ${say.estimate(week, "prevalence")}`,
      card.parts > 0 && ` · pools ${say.plural(card.parts, "region")}`),
    week.classes && h("p.classes", say.classShares(week.classes)),
    sparkline(card),
    h("dl", figure("screened", "Screened"), figure("flagged", "Flagged"),
      figure("unusable", "Unusable"),
      card.detectable && h("div", { title: "The smallest rise that 14 days would usually reveal" },
        h("dt", "Can detect"), h("dd", `${say.signed(card.detectable)} points`))),
    devices.slice(0, 3).map((episode) => h("p.notice",
      h("a", { href: `#/devices/${encodeURIComponent(episode.device)}` }, episode.device),
      ` ${episode.kind === "fault" ? "differs" : "is silent"} since ${say.day(episode.onset)}`)),
  ];
}
