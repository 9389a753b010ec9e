// The dialogs that correct a subject or a print, and that change a person's attributes.

import { change } from "../api.js";
import { asText, fromText } from "../attributes.js";
import { ask, tell } from "../dialogs.js";
import { address, h, name, refresh } from "../dom.js";
import { field, select } from "../widgets.js";
import { FINGERS, count, sentence } from "../words.js";

const line = (label, key, value = "") =>
  field(label, h("input", { name: key, value, required: true, autocomplete: "off" }));

/** Asks for the controls in `body` and a reason. `then` is given the prints' new subject. */
function correct(title, body, verb, method, request, then) {
  const submit = async ({ reason, ...values }) => {
    const { prints, notes } = await change(method, { reason, ...request(values) });
    tell(
      [`Corrected ${count(prints.length, "print")}.`, ...notes.map(sentence)].join(" "),
      notes.length > 0 ? "error" : "info",
    );
    then(prints[0].subject);
  };
  return ask(title, [body, line("Reason", "reason")], verb, submit);
}

const goTo = (subject) => {
  history.pushState(null, "", address("gallery", { subject }));
  refresh();
};

export const rename = (subject) =>
  correct(
    "Rename the subject",
    line("New subject", "into", subject),
    "Rename",
    "rename-subject",
    ({ into }) => ({ subject, into }),
    goTo,
  );

/** `into` is a suggestion. */
export function merge(subject, into, then = goTo) {
  const effect = h(
    "p",
    "Every print of ",
    h("strong", name(subject)),
    " goes to the other subject. This can be undone.",
  );
  const request = ({ into }) => ({ subject, into });
  return correct(
    "Merge the subject",
    [effect, line("Into the subject", "into", into)],
    "Merge",
    "merge-subjects",
    request,
    then,
  );
}

export function undoMerge(subject, into) {
  const effect = h(
    "p",
    "The prints that came from ",
    h("strong", name(subject)),
    " go back to that subject.",
  );
  return correct(
    "Undo the merge",
    effect,
    "Undo",
    "undo-merge",
    () => ({ subject, into }),
    refresh,
  );
}

export function movePrint(print) {
  const fingers = select(
    FINGERS.map((label, code) => [code, label]),
    print.finger,
    { name: "finger" },
  );
  const body = [line("Subject", "subject", print.subject), field("Finger", fingers)];
  return correct(
    "Move the print",
    body,
    "Move",
    "move-print",
    (values) => ({ print: print.id, ...values }),
    goTo,
  );
}

export function editAttributes({ subject, attributes }) {
  const text = h("textarea", {
    name: "text",
    rows: 6,
    value: asText(attributes),
    placeholder: "name=Ada Quill",
  });
  const submit = async ({ text }) => {
    const removed = Object.fromEntries(Object.keys(attributes).map((key) => [key, ""]));
    await change("set-attributes", { subject, attributes: { ...removed, ...fromText(text) } });
    refresh();
  };
  return ask("Attributes", field("One NAME=VALUE a line", text), "Save", submit);
}
