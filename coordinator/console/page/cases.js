// The list of cases.

import { call } from "../api.js";
import { ask } from "../dialogs.js";
import { address, h, name } from "../dom.js";
import { session } from "../session.js";
import { button, chip, empty, field, filtered, pagedTable, select } from "../widgets.js";
import { time } from "../words.js";

function openCase() {
  const body = field(
    "Name or number",
    h("input", { name: "name", required: true, autocomplete: "off" }),
  );
  return ask("New case", body, "Open", async (given) => {
    const { name } = await call("save-case", { case: given.name });
    location.hash = address("case", { name });
  });
}

const row = (each) => [
  h("a", { href: address("case", { name: each.name }) }, name(each.name)),
  h(
    ".row",
    each.closed ? chip("Closed") : chip("Open", "info"),
    each.members.length > 0 && chip("Restricted", "warning"),
  ),
  h("span.clipped", each.note),
  each.lifts.length,
  time(each.opened),
  name(each.opened_by),
];

export async function casesPage() {
  const text = h("input", {
    type: "search",
    placeholder: "Filter by name or note",
    ariaLabel: "Filter",
  });
  const states = { "": "Open and closed", false: "Open", true: "Closed" };
  const state = select(Object.entries(states), "", { ariaLabel: "State" });
  const people = [
    ["", "Everybody's"],
    [session().name, "Opened by me"],
  ];
  const person = select(people, "", { ariaLabel: "Opened by" });
  const controls = [text, state, person];
  const draw = () => {
    const closed = state.value ? state.value === "true" : undefined;
    const filter = { text: text.value, closed, opened_by: person.value, newest_first: true };
    const load = async (page) => {
      const answer = await call("list-cases", { ...filter, ...page });
      return { ...answer, rows: answer.cases.map(row) };
    };
    const none = controls.some(({ value }) => value)
      ? empty("No case matches")
      : empty(
          "No cases yet",
          "A case keeps lifts together, with all the work that is done on them.",
        );
    const headings = ["Case", "State", "Latest note", ["Lifts", "number"], "Opened", "By"];
    return pagedTable(headings, load, none);
  };
  return h(
    ".page",
    h("header", h("h1", "Cases"), controls, button("New case", openCase, { kind: "primary" })),
    await filtered(controls, draw),
  );
}
