// The panel beside the latent: how good it is, and what the examiner says of it.

import { lines } from "../attributes.js";
import { h } from "../dom.js";
import { button, chip, field, notice, select, toggle } from "../widgets.js";
import { FINGERS, MIRRORS, PPI_ORIGINS, bits, count, quality, sentence } from "../words.js";
import { analysisSection } from "./analysis.js";
import { PPI, foundMinutiae } from "./tools.js";

const TOLERANCES = [15, 30, 45, 90, 180];

const section = (heading, aside, ...body) =>
  h("section", h("header", h("h3", heading), aside), body);

const clear = (probe, what, edit) =>
  button("Clear", () => probe.mark(edit), { kind: "link", ariaLabel: `Clear ${what}` });

/** An empty box gives undefined. */
function numberBox(properties, change) {
  const onchange = ({ target }) =>
    target.reportValidity() && change(target.value === "" ? undefined : Number(target.value));
  return h("input", {
    type: "number",
    step: "any",
    onchange,
    ...properties,
    value: properties.value ?? "",
  });
}

function qualitySection({ inspection: { iq, failure }, isInspecting }) {
  const busy = isInspecting && h(".spinner", { role: "status", ariaLabel: "Extracting" });
  if (failure) return section("Quality", busy, notice("error", sentence(failure.message)));
  const { grade, tone, meaning } = quality(iq);
  return section(
    "Quality",
    busy,
    h(".quality", chip(grade, tone), h("strong", `IQ ${bits(iq)} bits`)),
    h("p.muted", meaning),
  );
}

function scaleSection(probe) {
  const { marking, inspection } = probe;
  const placeholder = inspection.ppi === undefined ? "?" : Math.round(inspection.ppi);
  const box = numberBox(
    { id: "ppi", ...PPI, value: marking.ppi, placeholder, ariaLabel: "Pixels an inch" },
    (ppi) => probe.mark((marking) => (marking.ppi = ppi)),
  );
  return section(
    "Scale",
    marking.ppi && clear(probe, "scale", (marking) => delete marking.ppi),
    h(
      ".row",
      box,
      h("span.muted", `ppi, ${PPI_ORIGINS[inspection.ppi_origin] ?? "to be measured"}`),
    ),
  );
}

function directionSection(probe) {
  const { direction, rotation, mirror, record } = probe.marking.markup;
  const set = (change) => probe.mark(({ markup }) => Object.assign(markup, change));
  const box = numberBox(
    { id: "direction", min: -360, max: 360, value: direction, placeholder: "any" },
    (degrees) =>
      set({ direction: degrees, rotation: degrees === undefined ? undefined : (rotation ?? 30) }),
  );
  const tolerances = [...new Set([...TOLERANCES, rotation ?? 180])].map((degrees) => [
    degrees,
    degrees === 180 ? "Any" : `± ${degrees}°`,
  ]);
  const onchange = ({ target }) =>
    set({ direction: direction ?? 0, rotation: Number(target.value) });
  const mirrorButton = ([value, label]) =>
    h(
      "button",
      {
        id: value,
        ariaPressed: value === (record ? mirror : mirror.replace("UNSPECIFIED", "NO")),
        onclick: () => set({ mirror: value }),
      },
      label,
    );
  return section(
    "Orientation",
    (direction ?? rotation) !== undefined &&
      clear(probe, "direction", ({ markup }) =>
        Object.assign(markup, { direction: undefined, rotation: undefined }),
      ),
    h(
      ".row",
      field("Tip, ° left of up", box),
      field("Tolerance", select(tolerances, rotation ?? 180, { id: "rotation", onchange })),
    ),
    h(
      ".row",
      h("span.muted", "Mirrored"),
      h(
        ".segments",
        { role: "group", ariaLabel: "Mirrored" },
        Object.entries(MIRRORS).map(mirrorButton),
      ),
    ),
  );
}

function fingersSection(probe) {
  const { fingers, markup } = probe.marking;
  const fingerButton = (code) => {
    const isOn = fingers.includes(code);
    const toggled = isOn
      ? fingers.filter((other) => other !== code)
      : [...fingers, code].sort((a, b) => a - b);
    const onclick = () => probe.mark((marking) => (marking.fingers = toggled));
    return h(
      "button",
      {
        id: `finger-${code}`,
        title: FINGERS[code],
        ariaLabel: FINGERS[code],
        ariaPressed: isOn,
        onclick,
      },
      "TIMRL"[(code - 1) % 5],
    );
  };
  const hand = (label, thumb) =>
    h(
      ".row",
      h("span.muted", label),
      h(
        ".segments",
        [0, 1, 2, 3, 4].map((digit) => fingerButton(thumb + digit)),
      ),
    );
  const aside =
    fingers.length > 0
      ? clear(probe, "fingers", (marking) => (marking.fingers = []))
      : h("span.muted", markup.record ? "as in the file" : "any");
  return section("Possible fingers", aside, hand("Right", 1), hand("Left", 6));
}

function marksSection(probe) {
  const { region, added, removed, minutiae_only } = probe.marking.markup;
  const line = (text, what, isSet) =>
    h(
      ".row.spread",
      h("span", text),
      isSet && clear(probe, what, ({ markup }) => (markup[what] = [])),
    );
  const setOnly = (isOn) => probe.mark(({ markup }) => (markup.minutiae_only = isOn));
  return section(
    "Markup",
    null,
    line(region.length > 0 ? "Region drawn" : "No region drawn", "region", region.length > 0),
    line(`${count(foundMinutiae(probe).length, "minutia", "minutiae")} found`),
    added.length > 0 && line(`${added.length} added`, "added", true),
    removed.length > 0 && line(`${removed.length} rejected`, "removed", true),
    toggle("Use marked minutiae only", minutiae_only, setOnly),
  );
}

function searchSection({ options }) {
  const tops = [10, 20, 50, 100].map((top) => [top, top]);
  const top = select(tops, options.top, {
    ariaLabel: "Candidates",
    onchange: () => (options.top = Number(top.value)),
  });
  const list = (key, placeholder) =>
    h("textarea", {
      rows: 1,
      placeholder,
      value: options[key].join("\n"),
      oninput: ({ target }) => (options[key] = lines(target.value)),
    });
  return section(
    "Search",
    null,
    h(".row", h("span.muted", "Candidates"), top),
    field("Only these subjects, one a line", list("subjects", "Everyone")),
    field("Only with, one NAME=VALUE a line", list("where", "Any attributes")),
    toggle(
      "Answer if a shard is down",
      options.allow_partial,
      (isOn) => (options.allow_partial = isOn),
    ),
  );
}

export function settingsPanel(probe, signal, keep) {
  const { record } = probe.marking.markup;
  const ofFile = "Where you set nothing, any markup in the record itself applies.";
  const analysis = () => section("Analysis", null, analysisSection(probe, keep));
  const parts = [
    analysis,
    qualitySection,
    scaleSection,
    directionSection,
    fingersSection,
    marksSection,
  ];
  const sections = parts.map((part) => part(probe));
  // An inspection may arrive while a number is being typed, and must not wipe it.
  const draw = () =>
    parts.forEach((part, index) => {
      const { activeElement } = document;
      const hasFocus = sections[index].contains(activeElement);
      if (hasFocus && activeElement.type === "number" && !probe.isInspecting) return;
      const drawn = part(probe);
      sections[index].replaceWith(drawn);
      sections[index] = drawn;
      if (hasFocus && activeElement.matches("button"))
        document.getElementById(activeElement.id)?.focus();
    });
  // Later than the event, since a box that is replaced while it loses the focus changes twice.
  for (const event of ["marked", "found"])
    probe.addEventListener(event, () => setTimeout(draw), { signal });
  return h("aside.panel", record && h("section.muted", ofFile), sections, searchSection(probe));
}
