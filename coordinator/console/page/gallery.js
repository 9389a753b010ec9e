// The gallery: who is enrolled, one subject's card, enrolling and deleting.

import { call, change, listPrints } from "../api.js";
import { ask, tell } from "../dialogs.js";
import { address, fill, h, name, refresh } from "../dom.js";
import { may } from "../session.js";
import { button, empty, table } from "../widgets.js";
import { FINGERS, count } from "../words.js";
import { card } from "./card.js";
import { enrolPanel } from "./enrol.js";

const MOST_LISTED = 500;

function lookUp(value = "") {
  const input = h("input", {
    type: "search",
    placeholder: "Subject, exactly",
    ariaLabel: "Subject to look up",
    required: true,
    value,
  });
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = address("gallery", { subject: input.value.trim() });
  };
  return h("form.row", { onsubmit }, input, h("button", "Look up"));
}

async function subjectPage(subject) {
  const prints = await listPrints([subject]);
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
    may("enrol") &&
    button("Delete", remove("Delete the print?", "This print", { print: print.id }), {
      kind: "link",
    });
  return h(
    ".page",
    h(
      "header",
      h("div", h("h1", name(subject)), h("p.muted", count(prints.length, "print"))),
      lookUp(),
      prints.length > 0 &&
        may("enrol") &&
        button("Delete subject", remove("Delete the subject?", "Every print", { subject })),
    ),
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

export async function galleryPage({ subject }) {
  if (subject) return subjectPage(subject);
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
    h("header", h("div", h("h1", "Gallery"), summary), lookUp()),
    h(".columns", list, may("enrol") && enrolPanel(update)),
  );
}
