// The controls and blocks that several pages have.

import { fill, h, svg } from "./dom.js";
import { attempt, dismissError } from "./dialogs.js";
import { number } from "./words.js";

const ROWS_A_PAGE = 100;
const TYPING_MILLISECONDS = 200;

const ICONS = {
  move: "M12 3v18M3 12h18M9 6l3-3 3 3M9 18l3 3 3-3M6 9l-3 3 3 3M18 9l3 3-3 3",
  outline: "M5 7l7-4 8 5-2 10-10 3-4-7z",
  box: "M4 5h16v14H4z",
  direction: "M6 20L17 5M10 5l7 0 1 7",
  ruler: "M2 8h20v8H2zM6 8v4M10 8v3M14 8v4M18 8v3",
  add: "M5 15a4 4 0 1 0 8 0a4 4 0 1 0-8 0M12 12l8-8M18 16v6M15 19h6",
  remove: "M5 15a4 4 0 1 0 8 0a4 4 0 1 0-8 0M12 12l8-8M16 17l5 5M21 17l-5 5",
  core: "M6 12a6 6 0 1 0 12 0a6 6 0 1 0-12 0M11 12h2",
  delta: "M12 5l8 14H4z",
  split: "M3 4h8v7H3zM13 13h8v7h-8zM17 4v6M14 7h6",
  undo: "M8 5L3 10l5 5M3 10h11a6 5 0 0 1 0 10h-3",
  redo: "M16 5l5 5-5 5M21 10H10a6 5 0 0 0 0 10h3",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  upload: "M12 16V4M7 9l5-5 5 5M4 16v4h16v-4",
};

export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24" }, svg("path", { d: ICONS[name] }));

/** It is busy while `action` runs, and says so if that fails. */
export function button(label, action, { kind, ...properties } = {}) {
  const onclick = async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    dismissError();
    await attempt(action);
    element.ariaBusy = null;
  };
  const tag = kind ? `button.${kind}` : "button";
  const element = h(tag, { type: "button", onclick, ...properties }, label);
  return element;
}

export function toggle(label, checked, change, key) {
  const onchange = (event) => change(event.target.checked);
  const box = h("input", { type: "checkbox", checked, onchange });
  return h("label.toggle", box, label, key && h("kbd", { ariaHidden: "true" }, key));
}

/** `choices` are pairs of value and label. */
export function select(choices, chosen, properties = {}) {
  const option = ([value, label]) => h("option", { value, selected: value === chosen }, label);
  return h("select", properties, choices.map(option));
}

export const field = (label, ...controls) => h("label.field", h("span", label), controls);

export const chip = (text, tone = "plain") => h(`span.chip.${tone}`, text);

/** `tone` is info, warning or error. */
export const notice = (tone, ...parts) =>
  h(`.notice.${tone}`, { role: tone === "error" ? "alert" : "status" }, parts);

export const loading = (text = "Loading") => h(".state", { role: "status" }, h(".spinner"), text);

export const empty = (heading, ...parts) => h(".state", h("h2", heading), parts);

/** A heading that is a pair gives its column a class. */
export function table(headings, rows) {
  const columns = headings.map((heading) => [heading].flat());
  const cell = (tag) => (content, column) =>
    h(tag, { className: columns[column][1] ?? "" }, content);
  const head = h("tr", columns.map(([text]) => text).map(cell("th")));
  const body = rows.map((cells) => h("tr", cells.map(cell("td"))));
  return h("table", h("thead", head), h("tbody", body));
}

/** A table that grows a page at a time. `load` takes `{ limit, after }`, and gives `{ rows, next, total }`. */
export async function pagedTable(headings, load, ifNone) {
  const [place, rows] = [h("section"), []];
  const more = async (after) => {
    const page = await load({ limit: ROWS_A_PAGE, after });
    rows.push(...page.rows);
    const shown = h("span.muted", `${number(rows.length)} of ${number(page.total)}`);
    fill(
      place,
      rows.length > 0 ? table(headings, rows) : ifNone,
      page.next &&
        h(
          ".row",
          button("Show more", () => more(page.next)),
          shown,
        ),
    );
  };
  await more("");
  return place;
}

/** A place that shows what `draw` gives, and again whenever one of the controls changes. */
export async function filtered(controls, draw) {
  const place = fill(h("div"), await draw());
  let latest;
  place.redraw = async () => {
    const drawing = draw();
    latest = drawing;
    const content = await drawing;
    if (latest === drawing) fill(place, content);
  };
  for (const control of controls) {
    let timer;
    control.addEventListener("input", () => {
      clearTimeout(timer);
      timer = setTimeout(() => attempt(place.redraw), TYPING_MILLISECONDS);
    });
  }
  return place;
}

/** Pairs of term and value. Those with no value are left out. */
export function facts(pairs) {
  const present = pairs.filter(([, value]) => value);
  return h(
    "dl.facts",
    present.map(([term, value]) => [h("dt", term), h("dd", value)]),
  );
}

/** A place that shows what `work` gives, once it does. */
export function eventually(work) {
  const place = h(".eventually", loading(""));
  work.then(
    (content) => fill(place, content),
    (error) => fill(place, h(".state.failed", error.message)),
  );
  return place;
}

/** Takes files that are dropped on it or chosen through it. */
export function dropZone(heading, hint, take, { multiple = false } = {}) {
  const accept = (files) =>
    attempt(() => {
      if (files.length > 1 && !multiple)
        throw new Error("drop one file here; a case takes several");
      return files.length > 0 && take(files);
    });
  const onchange = () => {
    accept([...input.files]);
    input.value = "";
  };
  const input = h("input", { type: "file", multiple, onchange });
  const zone = h("label.drop", input, icon("upload"), h("strong", heading), h("span", hint));
  zone.ondragover = (event) => {
    event.preventDefault();
    event.stopPropagation();
    zone.classList.add("over");
  };
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    accept([...event.dataTransfer.files]);
  };
  return zone;
}
