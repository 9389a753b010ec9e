// Searches with all the fingers of a card, or with several latents of one hand.

import { call, encoded } from "../api.js";
import { attributeLine, attributeToggle, lines } from "../attributes.js";
import { address, fill, h, name } from "../dom.js";
import { dropZone, empty, field, loading, notice, table } from "../widgets.js";
import { FINGERS, bits, count, expectation, sentence } from "../words.js";
import { PPI } from "../workbench/tools.js";

/** A finger with this score is named as one that fits. */
const NAMED_FROM_BITS = 14;

function fitting({ fingers }) {
  const clear = fingers.filter(({ score }) => score >= NAMED_FROM_BITS);
  const named = ({ print, probe }) =>
    FINGERS[print.finger].toLowerCase() +
    (probe.finger && print.finger && probe.finger !== print.finger
      ? ` (as ${FINGERS[probe.finger].toLowerCase()})`
      : "");
  return clear
    .sort((a, b) => a.print.finger - b.print.finger)
    .map(named)
    .join(", ");
}

function results({ candidates, coverage, fingers, notes, truncated }) {
  const row = (candidate) => [
    candidate.rank,
    h(
      "div",
      h("a", { href: address("gallery", { subject: candidate.subject }) }, name(candidate.subject)),
      h("div", attributeLine(candidate.attributes)),
    ),
    h("span.score", bits(candidate.score)),
    h("span.score", expectation(candidate.expected_false_matches)),
    fitting(candidate),
  ];
  const kind = fingers.some(({ latent }) => latent) ? "latent" : "finger";
  const headings = [
    ["Rank", "number"],
    "Subject",
    ["Bits", "number"],
    ["False matches expected", "number"],
    "Fingers that fit",
  ];
  return [
    notes.map((note) => notice("warning", sentence(note))),
    truncated && notice("warning", "A shortlist was cut, and the mate may lie below the cut."),
    h(
      "p.muted",
      `Searched ${count(coverage.searched, "print")} with ${count(fingers.length, kind)}.`,
    ),
    table(headings, candidates.map(row)),
  ];
}

export async function personPage() {
  const found = h("section", empty("No search yet", "The list has one row for each subject."));
  const where = h("textarea", { rows: 2, placeholder: "sex=F" });
  const ppi = h("input", { type: "number", ...PPI, step: "any", placeholder: "From the files" });
  const latent = h("input", { type: "checkbox" });
  const take = async (dropped) => {
    if (!ppi.reportValidity()) return;
    fill(found, loading(`Searching with ${count(dropped.length, "file")}`));
    const search = async () => {
      const files = await Promise.all(dropped.map((file) => encoded(file, ppi.value || undefined)));
      return call("search-person", {
        files: files.map((file) => ({ file })),
        options: { where: lines(where.value) },
        latent: latent.checked,
      });
    };
    fill(found, await search().then(results, (error) => notice("error", sentence(error.message))));
  };
  const panel = h(
    "aside.enrol",
    field("Only subjects with, one NAME=VALUE a line", where),
    field("Pixels an inch", ppi),
    h("label.toggle", latent, "The files are latents"),
    attributeToggle(),
    dropZone(
      "Drop one person's prints here",
      "A card, slaps, single fingers, or latents of one hand",
      take,
      {
        multiple: true,
      },
    ),
  );
  return h(".page", h("header", h("h1", "Search for a person")), h(".columns", found, panel));
}
