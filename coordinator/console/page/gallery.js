// The gallery: who is enrolled, one subject's card, enrolling, correcting and deleting.

import { call, change, listPrints } from "../api.js";
import { attributeLine } from "../attributes.js";
import { ask, tell } from "../dialogs.js";
import { address, fill, h, name, refresh } from "../dom.js";
import { may } from "../session.js";
import { button, empty, facts, table } from "../widgets.js";
import { FINGERS, count } from "../words.js";
import { card } from "./card.js";
import { editAttributes, merge, movePrint, rename, undoMerge } from "./corrections.js";
import { enrolPanel } from "./enrol.js";

const MOST_LISTED = 500;

function lookUp(value = "") {
  const input = h("input", {
    type: "search",
    placeholder: "Part of a subject or name",
    ariaLabel: "Subject to look up",
    required: true,
    value,
  });
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = address("gallery", { find: input.value.trim() });
  };
  return h("form.row", { onsubmit }, input, h("button", "Look up"));
}

/** A subject that is typed in full is shown at once. */
async function foundPage(text) {
  if ((await listPrints([text])).length > 0) return subjectPage(text);
  const { people, next } = await call("list-people", { text, limit: MOST_LISTED });
  const row = ({ subject, attributes, prints }) => [
    h("a", { href: address("gallery", { subject }) }, name(subject)),
    attributeLine(attributes),
    prints,
  ];
  return h(
    ".page",
    h("header", h("h1", "Look-up"), lookUp(text)),
    people.length > 0
      ? h("section", table(["Subject", "Attributes", ["Prints", "number"]], people.map(row)))
      : empty("Nobody was found", "Each word must be part of a subject or of an attribute."),
    next && h("p.muted", "These are the first in order of subject. Type more to find others."),
  );
}

function record(person) {
  const { subject, attributes, merged } = person;
  const origin = (from) =>
    h(
      "div",
      name(from),
      " ",
      may("enrol") && button("Undo merge", () => undoMerge(from, subject), { kind: "link" }),
    );
  const known = Object.entries(attributes).sort();
  return [
    known.length > 0 &&
      h(".attributes", facts(known.map(([key, value]) => [name(key), name(value)]))),
    merged.length > 0 && facts([["Merged from", merged.map(origin)]]),
    may("add") &&
      h(
        ".row",
        button("Attributes", () => editAttributes(person)),
        may("enrol") && [
          button("Rename", () => rename(subject)),
          button("Merge", () => merge(subject)),
        ],
      ),
  ];
}

async function subjectPage(subject) {
  const [prints, { people }] = await Promise.all([
    listPrints([subject]),
    call("list-people", { subject }),
  ]);
  const remove = (title, what, target) => () => {
    const effect = h(
      "p",
      `${what} of `,
      h("strong", name(subject)),
      " will leave the gallery and every case, and a later import will skip it. This cannot be undone.",
    );
    // It is offered only once the server has named the identifications that are at stake.
    const force = h("input", { type: "checkbox" });
    const override = h(
      "label.toggle",
      { hidden: true },
      force,
      "Delete it although it is identified",
    );
    const submit = async () => {
      const { deleted } = await change("delete", { ...target, force: force.checked }).catch(
        (error) => {
          if (!error.message.includes("give --force")) throw error;
          override.hidden = false;
          throw new Error(error.message.replace("give --force", "tick the box"));
        },
      );
      tell(`Deleted ${count(deleted.length, "print")}.`);
      if (deleted.length < prints.length) refresh();
      else location.hash = address("gallery");
    };
    return ask(title, [effect, override], "Delete", submit, "danger");
  };
  const action = (print) =>
    h(
      ".row",
      may("search") &&
        button("Compare", () => (location.hash = address("compare", { print: print.id })), {
          kind: "link",
        }),
      may("enrol") && button("Move", () => movePrint(print), { kind: "link" }),
      may("delete") &&
        button("Delete", remove("Delete the print?", "This print", { print: print.id }), {
          kind: "link",
        }),
    );
  return h(
    ".page",
    h(
      "header",
      h("div", h("h1", name(subject)), h("p.muted", count(prints.length, "print"))),
      lookUp(),
      prints.length > 0 &&
        may("delete") &&
        button("Delete subject", remove("Delete the subject?", "Every print", { subject })),
    ),
    people.map(record),
    prints.length > 0
      ? card(prints, action)
      : empty("Not enrolled", "A subject is found by its whole name, with the same capitals."),
  );
}

function subjectTable(prints) {
  const subjects = [...Map.groupBy(prints, ({ subject }) => subject)];
  const isCut = prints.length > MOST_LISTED;
  const row = ([subject, own]) => {
    const fingers = [...new Set(own.map(({ finger }) => finger))].sort((a, b) => a - b);
    const which =
      fingers.length > 3
        ? count(fingers.length, "finger")
        : fingers.map((finger) => FINGERS[finger]).join(", ");
    return [h("a", { href: address("gallery", { subject }) }, name(subject)), which, own.length];
  };
  return [
    table(
      ["Subject", "Fingers", ["Prints", "number"]],
      subjects.slice(0, isCut ? -1 : undefined).map(row),
    ),
    isCut && h("p.muted", "These are the first subjects in order of name. Look up any other."),
  ];
}

export async function galleryPage({ subject, find }) {
  if (subject) return subjectPage(subject);
  if (find) return foundPage(find);
  const [summary, list] = [h("p.muted"), h("section")];
  const update = async () => {
    const status = await call("status").catch((error) =>
      error.status === 404 ? null : Promise.reject(error),
    );
    if (!status?.prints)
      return fill(
        list,
        empty(
          "Nothing is enrolled yet",
          h(
            "p",
            "Drop prints here, or run ",
            h("code", "ridgeline enroll"),
            " for a whole collection.",
          ),
        ),
      );
    const { prints, subjects, gallery } = status;
    fill(
      summary,
      `${count(prints, "print")} of ${count(subjects, "subject")} on ${count(gallery.shards, "shard")} · generation ${gallery.generation}`,
    );
    fill(list, subjectTable(await listPrints([], MOST_LISTED)));
  };
  await update();
  return h(
    ".page",
    h(
      "header",
      h("div", h("h1", "Gallery"), summary),
      lookUp(),
      h("a.button", { href: address("duplicates") }, "Duplicates"),
    ),
    h(".columns", list, may("add") && enrolPanel(update)),
  );
}
