// These line drawings fill a square of 24 units. They only repeat what the text says.
const RING = "M12 2a10 10 0 1 0 0 20a10 10 0 0 0 0-20";
const HEAD = "M4 22v-4.5C2.7 16 2 14 2 11a6.5 6.5 0 0 1 13-1l1.5 3.5H15V16a2 2 0 0 1-2 2h-2v4M15 15.5h-2.5M11.5 10v.1";
const PERSON = "M12 3a4 4 0 1 0 0 8a4 4 0 0 0 0-8M4 21a8 7 0 0 1 16 0";
const TALKING = `${HEAD}M18.5 13a4 4 0 0 1 0 5M21 11a7.5 7.5 0 0 1 0 9`;
const CLOCK = `${RING}M12 6.5V12l3.5 2`;

const PATHS = {
  start: "M12 2a3 3 0 0 0-3 3v6a3 3 0 0 0 6 0V5a3 3 0 0 0-3-3M5.5 11a6.5 6.5 0 0 0 13 0M12 17.5V22M8.5 22h7",
  consent: "M6 11h12v10H6zM8.5 11V7a3.5 3.5 0 0 1 7 0v4M12 15v2",
  ask_age: "M4 5h16v16H4zM4 10h16M8 3v4M16 3v4M8 14h2M14 14h2M8 17.5h2",
  ask_sex: PERSON,
  ask_symptoms: "M10 14V4a2 2 0 0 1 4 0v10a4.2 4.2 0 1 1-4 0M12 9v8.5M17 5h3M17 9h3",
  speech: TALKING,
  sentence: TALKING,
  vowel: `${HEAD}M18 15.5q1-2.5 2 0t2 0`,
  cough: `${HEAD}M18.5 13.5l3-2.5M18.5 15.5H23M18.5 17.5l3 2.5`,
  thanks: "M3 11l18-8l-7 18l-3.5-7.5zM10.5 13.5L21 3",
  waiting: CLOCK,
  still_there: CLOCK,
  withdraw: "M4 7h16M9 7V4h6v3M6 7l1 14h10l1-14M10 11v6M14 11v6",
  flagged: "M12 3L2 21h20zM12 10v5M12 18v.1",
  not_flagged: `${RING}M8 12h8`,
  uncertain: `${RING}M9 9.5a3 3 0 1 1 4.5 2.6c-1 .6-1.5 1-1.5 2M12 17.5v.1`,
  unusable: `${RING}M9 9l6 6M15 9l-6 6`,
  speaker: "M3 9h4l5-4v14l-5-4H3zM15.5 9a4.5 4.5 0 0 1 0 6M18.5 6a8.5 8.5 0 0 1 0 12",
};

// Returns a list that holds the picture, or an empty list if there is none of that name.
export function picture(name) {
  if (!Object.hasOwn(PATHS, name)) return [];
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", PATHS[name]);
  svg.append(path);
  return [svg];
}
