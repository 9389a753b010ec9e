// What waits for the person who is signed in.

import { call } from "../api.js";
import { address, h, name } from "../dom.js";
import { chip, empty, pagedTable } from "../widgets.js";
import { time } from "../words.js";

const TASKS = {
  KIND_REVIEW: ["Review a conflict", "bad"],
  KIND_VERIFY: ["Verify", "warning"],
  KIND_FIND_VERIFIER: ["Ask for verification", "info"],
  KIND_EXAMINE: ["Examine", "plain"],
};

function row({ kind, blind, case: caseName, lift, lift_name, print, since }) {
  const [label, tone] = TASKS[kind];
  const href = address("lift", print ? { id: lift, print } : { id: lift, tab: "Mark up" });
  return [
    chip(blind ? `${label} blind` : label, tone),
    h("a", { href: address("case", { name: caseName }) }, name(caseName)),
    name(lift_name),
    time(since),
    h("a.button.small.primary", { href }, "Open"),
  ];
}

export async function workPage() {
  const load = async (page) => {
    const answer = await call("list-work", page);
    return { ...answer, rows: answer.tasks.map(row) };
  };
  const none = empty(
    "Nothing waits for you",
    "Your new lifts appear here, and so do the verifications and reviews that you are to do.",
  );
  return h(
    ".page",
    h("header", h("h1", "My work")),
    await pagedTable(["To do", "Case", "Lift", "Since", ["", "number"]], load, none),
  );
}
