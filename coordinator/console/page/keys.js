// The dialog that lists the keyboard shortcuts.

import { show } from "../dialogs.js";
import { h } from "../dom.js";
import { facts } from "../widgets.js";
import { CONCLUSIONS } from "../words.js";
import { TOOLS } from "../workbench/tools.js";

export function showKeys() {
  const groups = {
    "On a latent": [
      ["S", "Search"],
      ["T", "Switch tab"],
      ["+ -", "Zoom"],
      ["F", "Fit"],
      ["[ ]", "Turn the latent"],
      ["M", "Show minutiae or pairs"],
      ["N", "Invert"],
    ],
    "Mark up": [
      ...TOOLS.map(({ key, label }) => [key, label]),
      ["Ctrl+Z", "Undo"],
      ["Ctrl+Y", "Redo"],
    ],
    Review: [
      ["↓ ↑", "Next, previous"],
      ...Object.values(CONCLUSIONS).map(({ key, label }) => [key, label]),
      ["P", "Chart points"],
      ["C", "Subject's card"],
      ["A", "Align"],
      ["W", "Enhanced latent"],
      ["H", "Hide scores"],
    ],
  };
  const row = ([keys, action]) => [keys.split(" ").map((key) => h("kbd", key)), action];
  const group = ([heading, keys]) => h("section", h("h3", heading), facts(keys.map(row)));
  show("Keyboard", h(".keys", Object.entries(groups).map(group)), "fitted");
}
