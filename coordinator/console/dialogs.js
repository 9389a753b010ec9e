// Dialogs, and the messages that appear over a page.

import { h } from "./dom.js";
import { sentence } from "./words.js";

const SHOWN_MILLISECONDS = 4000;

export const messages = h(".messages");

/** An error stays until it is dismissed, or another takes its place. */
export function tell(text, tone = "info") {
  const dismiss = h("button.quiet", { onclick: () => message.remove(), ariaLabel: "Dismiss" }, "×");
  const role = tone === "error" ? "alert" : "status";
  const message = h(`.message.${tone}`, { role }, h("span", text), dismiss);
  messages.replaceChildren(message);
  if (tone !== "error") setTimeout(() => message.remove(), SHOWN_MILLISECONDS);
}

/** For when the user has moved on from what failed. */
export const dismissError = () => messages.querySelector(".error")?.remove();

/** Runs what the user asked for, and tells them if it fails. */
export async function attempt(action) {
  try {
    return await action();
  } catch (error) {
    tell(sentence(error.message), "error");
  }
}

/** Shows a dialog, which leaves the page when it is closed. */
export function show(title, body, kind = "narrow") {
  const close = h("button.quiet", { onclick: () => dialog.close(), ariaLabel: "Close" }, "×");
  const dialog = h(`dialog.${kind}`, h("header", h("h2", title), close), body);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Asks for the named controls in `body`, and hands their values to `submit`. If that fails, the
 * dialog stays open with what was typed. Resolves to whether it was done.
 */
export function ask(title, body, verb, submit, kind = "primary", refusal = "Cancel") {
  const fault = h(".notice.error", { role: "alert", hidden: true });
  const confirm = h(`button.${kind}`, verb);
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, refusal);
  const form = h("form", body, fault, h("footer", cancel, confirm));
  const dialog = show(title, form);
  (form.querySelector("input, textarea") ?? (kind === "danger" ? cancel : confirm)).focus();
  form.onsubmit = async (event) => {
    event.preventDefault();
    Object.assign(confirm, { disabled: true, ariaBusy: "true" });
    try {
      await submit(Object.fromEntries(new FormData(form)));
      dialog.close("done");
    } catch (error) {
      Object.assign(fault, { textContent: sentence(error.message), hidden: false });
      Object.assign(confirm, { disabled: false, ariaBusy: null });
    }
  };
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "done"));
  });
}
