// The audit trail, and the check that it has not been altered.

import { callCluster, readAudit } from "../api.js";
import { fill, h, name } from "../dom.js";
import { button, chip, empty, facts, filtered, notice, select, table } from "../widgets.js";
import { count, sentence } from "../words.js";

const RECORDS_A_PAGE = 200;
const PERIODS = [
  ["1h", "Last hour"],
  ["24h", "Last 24 hours"],
  ["30days", "Last 30 days"],
  ["", "All time"],
];
const ACTIONS = [
  ["", "All actions"],
  ["refuse", "Refusals"],
  ["sign-in", "Sign-ins"],
  ["search", "Searches"],
  ["enroll", "Enrolments"],
  ["delete", "Deletes"],
  ["correct", "Corrections"],
  ["record-verdict", "Conclusions"],
  ["export", "Exports"],
];

function plain(value) {
  if (value === null || typeof value !== "object") return String(value ?? "");
  if (Array.isArray(value)) return value.map(plain).join("; ");
  const said = Object.entries(value).filter(([, it]) => plain(it));
  return said.map(([key, it]) => `${key} ${plain(it)}`).join(", ");
}

function row(record) {
  const [settings, result] = [record.settings, record.result].map((text) => JSON.parse(text));
  const outcome = result === null ? "begun, outcome not recorded" : plain(result);
  const details = facts([
    ["Request", record.request_id],
    ["File", record.file_hash],
    ["Record", record.id],
  ]);
  return [
    new Date(record.time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" }),
    name(record.who),
    chip(record.action, result?.error ? "bad" : "plain"),
    name(record.gallery),
    h(
      "details",
      h("summary", name(plain(settings)), plain(settings) && " → ", name(outcome)),
      details,
    ),
  ];
}

async function records(filter) {
  const [place, rows] = [h("section.trail"), []];
  const more = async (after) => {
    const page = await readAudit({ ...filter, after, limit: RECORDS_A_PAGE });
    rows.push(...page.map(row));
    const headings = [
      "Time",
      "Who",
      "Action",
      "Gallery",
      ["What was asked, and the outcome", "wide"],
    ];
    const later = button("Show later records", () => more(page.at(-1).id));
    return fill(
      place,
      rows.length > 0 ? table(headings, rows) : empty("No record matches"),
      page.length === RECORDS_A_PAGE && h(".row", later),
    );
  };
  return more("");
}

function verdict({ records, fault_count, faults, checkpoint }) {
  if (fault_count > 0)
    return notice(
      "error",
      h("strong", `The trail has been altered: ${count(fault_count, "fault")}.`),
      faults.map((fault) => h("div", sentence(fault))),
    );
  return notice(
    "info",
    h("strong", `The trail is intact: ${count(records, "record")}.`),
    h("div", "Keep this checkpoint elsewhere: ", h("code.secret", checkpoint)),
  );
}

export async function auditPage(parameters) {
  const search = (label, value = "") =>
    h("input", { type: "search", placeholder: label, ariaLabel: label, value });
  const controls = {
    since: select(PERIODS, parameters.who ? "30days" : "24h", { ariaLabel: "Period" }),
    action: select(ACTIONS, "", { ariaLabel: "Action" }),
    who: search("Who", parameters.who),
    subject: search("Subject"),
    case: search("Case"),
  };
  const draw = () =>
    records(
      Object.fromEntries(Object.entries(controls).map(([key, it]) => [key, it.value.trim()])),
    );
  const checked = h("div");
  const verify = async () => fill(checked, verdict(await callCluster("verify-audit")));
  return h(
    ".page",
    h("header", h("h1", "Audit trail"), button("Verify", verify, { kind: "primary" })),
    checked,
    h(".row.wrapped", Object.values(controls)),
    await filtered(Object.values(controls), draw),
  );
}
