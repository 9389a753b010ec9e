// A person's attributes, as they are shown and as they are typed.

import { call } from "./api.js";
import { fill, h, name } from "./dom.js";
import { attributesAreHidden, hideAttributes } from "./session.js";
import { toggle } from "./widgets.js";

const sorted = (attributes) => Object.entries(attributes).sort(([a], [b]) => a.localeCompare(b));

const parts = (attributes) =>
  sorted(attributes).map(([key, value], index) => [
    index > 0 && ", ",
    name(key),
    ": ",
    name(value),
  ]);

export const attributeLine = (attributes) => h("span.attributes", parts(attributes));

/** A case keeps no attributes, so they are fetched. A blind verifier is given none. */
export function attributesOf(subject) {
  const line = attributeLine({});
  if (subject && !attributesAreHidden())
    call("list-people", { subject }).then(
      ({ people }) => fill(line, parts(people[0]?.attributes ?? {})),
      () => {},
    );
  return line;
}

export const attributeToggle = (changed = () => {}) =>
  toggle("Hide attributes", attributesAreHidden(), (hidden) => {
    hideAttributes(hidden);
    changed();
  });

export const lines = (text) => text.split("\n").filter((line) => line.trim());

export const asText = (attributes) =>
  sorted(attributes)
    .map(([key, value]) => `${key}=${value}`)
    .join("\n");

/** From one NAME=VALUE a line. */
export function fromText(text) {
  const pair = (line) => {
    const [, key, value] = line.match(/^([^=]+)=(.*)$/) ?? [];
    if (!key) throw new Error(`“${line}” is not NAME=VALUE, such as sex=F`);
    return [key.trim().toLowerCase(), value.trim()];
  };
  return Object.fromEntries(lines(text).map(pair));
}
