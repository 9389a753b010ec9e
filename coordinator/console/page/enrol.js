// Enrols the files that are dropped on it, and says what became of each print.

import { upload } from "../api.js";
import { fromText } from "../attributes.js";
import { address, fill, h, name } from "../dom.js";
import { chip, dropZone, field, select } from "../widgets.js";
import { FINGERS, count } from "../words.js";
import { PPI } from "../workbench/tools.js";

const TONES = {
  added: "good",
  updated: "good",
  unchanged: "plain",
  skipped: "warning",
  held: "warning",
  failed: "bad",
};

function outcomeRow(file, { status, record, print, reason, failure, duplicate_of }) {
  const word = status.replace("STATUS_", "").toLowerCase();
  const toSubject = () => [
    h("a", { href: address("gallery", { subject: print.subject }) }, name(print.subject)),
    `, ${FINGERS[print.finger].toLowerCase()}`,
  ];
  const duplicate = duplicate_of && [
    "Already enrolled as ",
    h("a", { href: address("gallery", { subject: duplicate_of }) }, name(duplicate_of)),
  ];
  const detail =
    failure?.message ??
    (duplicate || reason.replace("give --undelete", "tick “Undelete”") || toSubject());
  return h(
    "li",
    chip(word, TONES[word]),
    h("div", h("span.clipped", name(file.name), record && `, ${record}`), h(".muted", detail)),
  );
}

/** `enrolled` is called after each batch. */
export function enrolPanel(enrolled) {
  const subject = h("input", { placeholder: "From each file's name", autocomplete: "off" });
  const finger = select(
    FINGERS.map((label, code) => [code, code === 0 ? "From the file" : label]),
    0,
  );
  const ppi = h("input", { type: "number", ...PPI, step: "any", placeholder: "From the file" });
  const undelete = h("input", { type: "checkbox" });
  const check = h("input", { type: "checkbox" });
  const attributes = h("textarea", { rows: 2, placeholder: "name=Ada Quill" });
  const [progress, outcomes] = [h("p.muted", { role: "status" }), h("ul.outcomes")];

  // One at a time, so that the server sees a clash between two files' names. Failures stay on top.
  const take = async (files) => {
    if (!ppi.reportValidity()) return;
    const fields = {
      subject: subject.value.trim(),
      finger: Number(finger.value) || null,
      ppi: ppi.value || null,
      undelete: undelete.checked,
      check_duplicates: check.checked,
      attributes: fromText(attributes.value),
    };
    // The next files are likely somebody else's.
    subject.value = "";
    attributes.value = "";
    finger.value = 0;
    undelete.checked = false;
    let failures = 0;
    fill(outcomes);
    for (const [index, file] of files.entries()) {
      fill(progress, `Enrolling ${index + 1} of ${files.length}…`);
      const refused = (failure) => ({ enrolments: [{ status: "STATUS_FAILED", failure }] });
      for (const enrolment of (await upload("enroll", file, fields).catch(refused)).enrolments) {
        outcomes[enrolment.failure ? "prepend" : "append"](outcomeRow(file, enrolment));
        failures += Number(Boolean(enrolment.failure));
      }
    }
    fill(
      progress,
      `${count(files.length, "file")} read${failures > 0 ? `, with ${count(failures, "failure")}` : ""}.`,
    );
    await enrolled();
  };
  return h(
    "aside.enrol",
    h("h2", "Enrol"),
    field("Subject", subject),
    h(".row", field("Finger", finger), field("Pixels an inch", ppi)),
    field("Attributes, one NAME=VALUE a line", attributes),
    h("label.toggle", check, "Hold back duplicates"),
    h("label.toggle", undelete, "Undelete prints that were deleted"),
    dropZone(
      "Drop prints or cards here",
      "Fill in the boxes first, or leave them to the files",
      take,
      { multiple: true },
    ),
    progress,
    outcomes,
  );
}
