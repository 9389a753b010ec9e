// The job that looks for people who are enrolled twice, and the pairs that it has found.

import { call } from "../api.js";
import { address, fill, h, name, repeat } from "../dom.js";
import { may } from "../session.js";
import { button, empty, notice, table } from "../widgets.js";
import { bits, count, number, sentence, time } from "../words.js";
import { merge } from "./corrections.js";

const MAX_LISTED = 500;
const LOOK_MILLISECONDS = 2000;

function progress({ state, began, checked, subjects }) {
  if (state === "none") return "No search for duplicates has been run.";
  const done = state === "finished" ? "" : `${number(checked)} of `;
  const total = count(state === "finished" ? checked : subjects, "subject");
  return `Begun ${time(began)}, and ${state}: ${done}${total} checked.`;
}

export async function duplicatesPage(_, signal) {
  const [summary, controls, list] = [h("p.muted", { role: "status" }), h(".row"), h("section")];
  let isRunning = false;
  const steer = (label, change) =>
    button(label, () => call("find-duplicates", { change }).then(update), { kind: "primary" });
  const row = ({ subjects, score, fingers }) => [
    ...subjects.map((subject) => h("a", { href: address("gallery", { subject }) }, name(subject))),
    h("span.score", bits(score)),
    fingers,
    may("enrol") &&
      button("Merge", () => merge(subjects[1], subjects[0], update), { kind: "link" }),
  ];
  const update = async () => {
    const { job, pairs, next } = await call("list-duplicates", { limit: MAX_LISTED });
    isRunning = job.state === "running";
    fill(summary, progress(job));
    const label = job.state === "paused" ? "Resume" : "Find duplicates";
    fill(controls, may("add") && (isRunning ? steer("Pause", "pause") : steer(label, "run")));
    const headings = ["Subject", "Subject", ["Bits", "number"], ["Fingers shared", "number"], ""];
    fill(
      list,
      job.trouble && notice("warning", sentence(`the job is held up: ${job.trouble}`)),
      pairs.length > 0
        ? table(headings, pairs.map(row))
        : empty(job.state === "finished" ? "No duplicates" : "No pairs so far"),
      next &&
        h(
          "p.muted",
          "These are the best pairs. ",
          h("code", "ridgeline duplicates --list"),
          " gives them all.",
        ),
    );
  };
  await update();
  repeat(LOOK_MILLISECONDS, signal, () => isRunning && update().catch(() => {}));
  return h(".page", h("header", h("div", h("h1", "Duplicates"), summary), controls), list);
}
