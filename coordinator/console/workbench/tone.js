// Inversion, brightness, contrast and turning. They change what is seen, never what is searched.

import { h, onKeys } from "../dom.js";
import { toggle } from "../widgets.js";

/** By probe, so that both tabs show a latent alike. */
const tones = new WeakMap();

export function toneControls(probe, viewer, signal) {
  const tone = tones.get(probe) ?? { invert: 0, brightness: 1, contrast: 1 };
  tones.set(probe, tone);
  const apply = (change) => {
    const filters = Object.entries(Object.assign(tone, change)).map(
      ([filter, value]) => `${filter}(${value})`,
    );
    viewer.element.style.setProperty("--tone", filters.join(" "));
  };
  const slider = (label, filter) => {
    const input = h("input", {
      type: "range",
      min: -1.5,
      max: 1.5,
      step: 0.05,
      value: Math.log2(tone[filter]),
    });
    input.oninput = () => apply({ [filter]: 2 ** input.value });
    input.ondblclick = () => {
      input.value = 0;
      input.oninput();
    };
    input.onpointerup = () => input.blur();
    return h("label.slider", { title: "Double-click to reset" }, label, input);
  };
  const invert = toggle(
    "Invert",
    tone.invert === 1,
    (isOn) => apply({ invert: Number(isOn) }),
    "N",
  );
  onKeys(signal, { N: () => invert.click() });
  apply();
  return [invert, slider("Brightness", "brightness"), slider("Contrast", "contrast")];
}

/** Turns the view of the latent. `turned` is given the degrees, clockwise. */
export function turnControl(turned, signal) {
  const input = h("input", { type: "range", min: -180, max: 180, value: 0 });
  const set = (degrees) => {
    input.value = ((degrees + 540) % 360) - 180;
    input.oninput();
  };
  input.oninput = () => turned(input.valueAsNumber);
  input.ondblclick = () => set(0);
  input.onpointerup = () => input.blur();
  const step = (degrees) => () => set(input.valueAsNumber + degrees);
  onKeys(signal, { "[": step(-5), "]": step(5) });
  const control = h(
    "label.slider",
    { title: "Keys [ and ]. Double-click to reset" },
    "Turn",
    input,
  );
  return Object.assign(control, { set });
}
