// The review queue, and the file of unsolved latents behind it.

import { call, change, events } from "../api.js";
import { address, fill, h, name, repeat } from "../dom.js";
import { hideScores, may, scoresAreHidden } from "../session.js";
import { button, chip, empty, filtered, notice, pagedTable, toggle } from "../widgets.js";
import { FINGERS, bits, count, expectation, number, sentence, time } from "../words.js";

const REFRESH_MILLISECONDS = 4000;
const PAUSE_SECONDS = 24 * 3600;

const toCase = (lift) => h("a", { href: address("case", { name: lift.case }) }, name(lift.case));

/** What the search of new prints is doing, as a tone and a sentence. */
export function backlogState({ filed, waiting, faulty, paused_until }) {
  const behind = `${number(waiting)} of ${count(filed, "filed latent")} ${waiting === 1 ? "has" : "have"} yet to meet some prints.`;
  if (paused_until)
    return ["warning", `Paused until ${time(paused_until)}. ${waiting > 0 ? behind : ""}`];
  if (faulty > 0)
    return [
      "error",
      `${count(faulty, "filed latent")} cannot be searched. ${waiting > 0 ? behind : ""}`,
    ];
  if (waiting > 0) return ["info", `Searching: ${behind}`];
  return ["good", filed > 0 ? "Every filed latent has met every print." : "No latent is filed."];
}

function queueTable(filter) {
  const row = ({ lift, lead: { candidate, found } }) => [
    toCase(lift),
    name(lift.name),
    h("strong", name(candidate.print.subject)),
    FINGERS[candidate.print.finger],
    bits(candidate.score),
    expectation(candidate.expected_false_matches),
    time(found),
    h(
      "a.button.small.primary",
      { href: address("lift", { id: lift.id, print: candidate.print.id }) },
      "Review",
    ),
  ];
  const headings = [
    "Case",
    "Lift",
    "Subject",
    "Finger",
    ["Bits", "number score"],
    ["False matches expected", "number score"],
    "Found",
    ["", "number"],
  ];
  const load = async (page) => {
    const answer = await call("list-leads", { ...filter, ...page });
    return { ...answer, rows: answer.leads.map(row) };
  };
  const none = empty(
    "No pair waits for review",
    "A print that scores strongly against a filed latent appears here.",
  );
  return pagedTable(headings, load, none);
}

function fileTable(filter) {
  const row = (lift) => [
    toCase(lift),
    h("a", { href: address("lift", { id: lift.id }) }, name(lift.name)),
    time(lift.filing.filed),
    name(lift.filing.filed_by),
    lift.filing.fault && chip(lift.filing.fault, "bad"),
  ];
  const load = async (page) => {
    const answer = await call("list-unsolved", { ...filter, ...page });
    return { ...answer, rows: answer.lifts.map(row) };
  };
  const none = empty(
    "No latent is listed",
    "Open a latent that found nobody, and choose “File as unsolved”.",
  );
  return pagedTable(["Case", "Lift", "Filed", "By", ""], load, none);
}

export async function unsolvedPage(_, signal) {
  const [state, counted] = [h("div"), h("span.muted")];
  const text = h("input", { type: "search", placeholder: "Filter by case", ariaLabel: "Filter" });
  let [shown, queue] = [];
  // The queue is drawn afresh only when its length changes, so that further pages stay open.
  const update = async () => {
    const { total, backlog } = await call("list-leads", { limit: 1 });
    if (shown !== undefined && shown !== total) {
      events.dispatchEvent(new Event("changed"));
      await queue.redraw();
    }
    shown = total;
    const pause = (seconds) => () => change("pause-unsolved", { seconds }).then(update);
    const control = backlog.paused_until
      ? button("Resume", pause(0), { kind: "small" })
      : button("Pause for a day", pause(PAUSE_SECONDS), { kind: "small" });
    const [tone, words] = backlogState(backlog);
    fill(
      state,
      (backlog.filed > 0 || backlog.paused_until) &&
        notice(tone, h(".row.spread", words, may("add") && control)),
    );
    fill(counted, number(total));
  };
  await update();
  queue = await filtered([text], () => queueTable({ case: text.value }));
  const filed = await filtered([text], () => fileTable({ case: text.value }));
  repeat(REFRESH_MILLISECONDS, signal, () =>
    update().catch((error) =>
      fill(state, notice("error", `The queue may be out of date. ${sentence(error.message)}`)),
    ),
  );
  return h(
    ".page",
    h(
      "header",
      h("h1", "Unsolved latents"),
      toggle("Hide scores", scoresAreHidden(), hideScores),
      text,
    ),
    state,
    h("section", h("h2", "Review queue ", counted), queue),
    h("section", h("h2", "Filed"), filed),
  );
}
