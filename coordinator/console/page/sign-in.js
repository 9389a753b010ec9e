// The page that asks for a token, or leads to the identity provider.

import { goToProvider, hasProvider, signIn } from "../api.js";
import { fill, h } from "../dom.js";
import { button, field, notice } from "../widgets.js";
import { sentence } from "../words.js";

export function signInPage(signedIn, fault) {
  const token = h("input", {
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "current-password",
  });
  const faults = h("div");
  const complain = (text) => fill(faults, text && notice("error", sentence(text)));
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(token.value.trim()).then(
      () => signedIn(),
      (error) => complain(error.message),
    );
  };
  const [provider, submit] = [h("div"), h("button.primary", "Sign in")];
  const offerProvider = () => {
    const leave = () => goToProvider().catch((error) => complain(error.message));
    fill(provider, button("Use your agency account", leave, { kind: "primary" }));
    submit.classList.remove("primary");
  };
  hasProvider().then(
    (isSet) => isSet && offerProvider(),
    () => {},
  );
  complain(fault);
  return h(
    "form.sign-in",
    { onsubmit },
    h("h1.brand", h("img", { src: "console/icon.svg", alt: "" }), "Ridgeline"),
    faults,
    provider,
    field("Token", token),
    submit,
    h(
      "p.muted",
      "An admin makes one with ",
      h("code", "ridgeline token create"),
      ". The first is in the file ",
      h("code", "admin.token"),
      " in the server's data folder.",
    ),
  );
}
