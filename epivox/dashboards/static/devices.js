// Devices and their audio, and the screenings that could not be counted.

import { get, request } from "./api.js";
import { empty, form, h, searchBox, show, showEach, table } from "./dom.js";
import * as say from "./words.js";

const HEADS = ["Device", "State", "Last screening", "Level, dBFS", "Signal to noise, dB", "Clipped",
  "Bandwidth, kHz", "Heartbeat", "In the figures"];

export function devicesPage(context, name) {
  let search = name;
  const box = searchBox("Find a device", (text) => {
    search = text;
    context.refresh();
  });
  box.value = name;
  const [lost, rejected] = [h("div", { id: "losses" }), h("div", { id: "rejections" })];
  const [held, note, list] = [h("div"), h("div"), table(HEADS, [])];
  const card = h("section.card", { hidden: true }, list);

  async function refresh() {
    const [{ devices, matching }, waiting, { rejections }, losses] =
      await Promise.all([get("devices", { search }), get("held"), get("rejections"), get("losses")]);
    card.hidden = !devices.length;
    showEach(list.querySelector("tbody"), devices, (device) => device.name,
      (device) => h("tr", { "data-device": device.name }),
      (device) => cells(device, context).map((cell) => h("td", cell)));
    show(note, [matching, devices.length], () => (matching
      ? h("p.muted", `${say.count(devices.length)} of ${say.plural(matching, "device")}, those that need ` +
        "attention first. Audio is the mean of the last 7 days, with the earlier mean in brackets.")
      : empty("No devices", h("p", "Register one with ", h("code", "epivox device add"), "."))));
    show(lost, losses, (all) => lostCard(all, context));
    show(held, waiting.held, (all) => heldCard(all, context));
    show(rejected, rejections, rejectedCard);
  }

  const top = h("div.controls", h("h1", "Devices"), box);
  return { element: h("div.stack", top, lost, held, rejected, note, card), refresh };
}

function cells(device, context) {
  const audio = (format) => [
    device.audio ? format(device.audio) : say.MISSING,
    device.usual_audio && h("span.muted", ` (${format(device.usual_audio)})`),
  ];
  const beat = device.heartbeat;
  return [
    [h("strong", device.name), h("br"), say.regionLink(device.region), h("span.muted", `, ${device.channel}`)],
    say.badge(device.state === "ok" && !device.last_screening ? "no_data" : device.state),
    device.last_screening ? say.day(device.last_screening) : say.MISSING,
    audio((mean) => mean.level_dbfs.toFixed(0).replace("-", "−")),
    audio((mean) => mean.snr_db.toFixed(0)),
    audio((mean) => `${(100 * mean.clipped).toFixed(0)} %`),
    audio((mean) => (mean.bandwidth_hz / 1000).toFixed(1)),
    beat ? [say.time(beat.at), h("br"), h("span.muted", `${beat.backlog} waiting, version ${beat.version}`,
      beat.level_dbfs === null && ", no microphone")] : say.MISSING,
    exclusions(device, context),
  ];
}

function exclusions(device, context) {
  const undo = ({ first }) => () => request("DELETE", "exclusions", { device: device.name, from: first });
  const from = device.episodes.find((episode) => episode.kind === "fault")?.onset ?? say.daysAgo(0);
  return [
    device.exclusions.map((one) => form(context, undo(one),
      `Not from ${say.day(one.first)}`, one.last && ` to ${say.day(one.last)}`, h("button", "Undo"))),
    device.state !== "excluded" &&
      form(context, (fields) => request("POST", "exclusions", {}, { device: device.name, ...fields }),
        h("button", "Exclude from"),
        h("input", { type: "date", name: "from", value: from, required: true, "aria-label": "First day" })),
  ];
}

function lostCard({ losses, matching }, context) {
  const groups = Map.groupBy(losses, (one) => JSON.stringify([one.device, one.reason]));
  const row = (same) => {
    const times = same.map((one) => one.at).sort();
    return [same[0].device ?? "Unknown", same[0].referral_code ? say.count(same.length) : "Unknown",
      say.time(times[0]), say.time(times.at(-1)), h("span.wrap", same[0].reason)];
  };
  return matching > 0 && h("section.card",
    h("h2", "Lost screenings"),
    h("p.muted", "Have each device send these again, with the same ids. They then count, and leave this list. ",
      h("code", "epivox losses"), " prints their referral codes.",
      matching > losses.length && ` These are the latest ${say.count(losses.length)} of ${say.count(matching)}.`),
    table(["Device", "Screenings", "From", "To", "Cause"], [...groups.values()].map(row)),
    h("div.below", form(context, () => confirm("Stop reporting these losses?") && request("DELETE", "losses"),
      h("button", "Dismiss them"))));
}

function heldCard(all, context) {
  const groups = Map.groupBy(all, (one) => JSON.stringify([one.device, one.arrived]));
  return all.length > 0 && h("section.card",
    h("h2", "Held for review"),
    h("p.muted", "These carry an impossible or doubtful time, and are not counted until you give their real day."),
    table(["Device", "Arrived", "Screenings", "Its clock said", ""], [...groups.values()].map((same) => [
      same[0].device, say.day(same[0].arrived), say.count(same.length), say.time(same[0].recorded_at),
      form(context, ({ day }, pressed) => request("POST", "held", {},
        { keys: same.map((one) => one.key), day: pressed === "discard" ? null : day }),
      h("button", "Count on"),
      h("input", { type: "date", name: "day", value: same[0].arrived, required: true, "aria-label": "Real day" }),
      h("button", { value: "discard" }, "Discard")),
    ])));
}

function rejectedCard(all) {
  return all.length > 0 && h("details.card",
    h("summary", `Messages rejected in the last 30 days: ${all.length === 100 ? "100 or more" : all.length}`),
    h("ul", all.map(({ at, device, reason }) =>
      h("li", `${say.time(at)}, ${device ?? "unknown sender"}: ${reason}`))));
}
