// The dialogs for the last step of ACE-V: asking for a verification, and reviewing a conflict.

import { call } from "../api.js";
import { ask, tell } from "../dialogs.js";
import { h } from "../dom.js";
import { session } from "../session.js";
import { field, select } from "../widgets.js";
import { CONCLUSIONS, SUITABILITIES } from "../words.js";

/** The controls that name a verifier of a pair, and `given()`, which reads them. */
export async function verifierControls(probe, print, nobody) {
  const { examiners } = await call("list-examiners", { lift: probe.lift.id });
  const involved = [session().name, ...probe.verdictsOn(print).map((it) => it.recorded_by)];
  const others = examiners.filter(({ name }) => !involved.includes(name));
  const choices = [["", nobody], ...others.map(({ name }) => [name, name])];
  const verifier = select(choices, probe.examinationOf(print)?.verifier, { ariaLabel: "Verifier" });
  const blind = h("input", { type: "checkbox" });
  verifier.onchange = () => {
    blind.disabled = !others.find(({ name }) => name === verifier.value)?.can_be_blind;
    blind.checked = !blind.disabled;
  };
  verifier.onchange();
  return {
    controls: [
      field("Verifier", verifier),
      h("label.toggle", blind, "Blind: hide everybody's work from the verifier"),
    ],
    given: () => ({ verifier: verifier.value, blind: blind.checked }),
  };
}

export async function askToVerify(probe, print) {
  const { controls, given } = await verifierControls(probe, print, "Nobody");
  return ask("Ask for verification", controls, "Save", async () => {
    await probe.record("request-verification", { print: print.id, ...given() });
    if (given().verifier) tell(`It is on the work list of ${given().verifier}.`);
  });
}

/** Without a print, the conflict is on the lift's suitability. */
export function askToReview(probe, print) {
  const [name, values] = print ? ["conclusion", CONCLUSIONS] : ["suitability", SUITABILITIES];
  const choices = [
    ["", "Choose"],
    ...Object.entries(values).map(([value, it]) => [value, it.label]),
  ];
  const body = [
    h("p.muted", "Your decision stands for the unit. Each examiner's own stays in the record."),
    field("Decision", select(choices, "", { name, required: true, ariaLabel: "Decision" })),
    field("Reason", h("textarea", { name: "reason", required: true })),
  ];
  return ask("Decide the conflict", body, "Record", (given) =>
    probe.record("review-conflict", { print: print?.id, ...given }),
  );
}
