// Who has access: the people who sign in through the identity provider, and the tokens.

import { callCluster } from "../api.js";
import { ask, show } from "../dialogs.js";
import { address, h, name } from "../dom.js";
import { button, chip, field, filtered, table } from "../widgets.js";
import { time } from "../words.js";

const ROLES = {
  search: "search, and work on cases",
  review: "also decide conflicts",
  add: "enrol prints",
  delete: "delete prints",
  admin: "everything, in every gallery",
};

const rights = ({ roles, galleries }) =>
  h(
    "div",
    roles.map((role) => role.replace("ROLE_", "").toLowerCase()).join(", "),
    h("span.muted", " in ", name(galleries.join(", ") || "all galleries")),
  );

const toTrail = (who) => h("a", { href: address("audit", { who }) }, name(who));

const text = (label, name, properties) =>
  field(label, h("input", { name, autocomplete: "off", ...properties }));

/** Asks, and then shows the secret that `submit` gives. */
async function askForSecret(title, body, verb, submit) {
  let made;
  if (!(await ask(title, body, verb, async (given) => (made = await submit(given))))) return;
  const advice = h("p", "Copy it now. It is never shown again.");
  show(`The token ${made.token.name}`, h("form", advice, h("code.secret", made.secret)));
}

function createToken() {
  const role = ([role, meaning]) =>
    h("label.toggle", h("input", { type: "checkbox", name: role }), `${role}: ${meaning}`);
  const body = [
    text("Name", "name", { required: true }),
    Object.entries(ROLES).map(role),
    text("Galleries, joined by commas", "galleries", { placeholder: "All" }),
    text("Expires after, or on", "expires", { value: "90days", placeholder: "Never" }),
  ];
  return askForSecret("New token", body, "Create", ({ name, galleries, expires, ...roles }) =>
    callCluster("create-token", {
      name,
      expires,
      roles: Object.keys(roles),
      galleries: galleries.trim() ? galleries.split(",") : [],
    }),
  );
}

function rotateToken(token) {
  const body = [
    h("p", name(token.name), " gets a new secret, and keeps its name and its rights."),
    text("The old secret works for", "grace", { placeholder: "No longer, or such as 1h" }),
  ];
  return askForSecret("Rotate the token?", body, "Rotate", ({ grace }) =>
    callCluster("rotate-token", { name: token.name, grace }),
  );
}

function revokeToken(token) {
  const effect = h("p", name(token.name), " stops working for good.");
  const revoke = () => callCluster("revoke-token", { name: token.name });
  return ask("Revoke the token?", effect, "Revoke", revoke, "danger");
}

function blockAccount(account) {
  const change = () =>
    callCluster("block-account", { name: account.name, unblock: Boolean(account.blocked) });
  if (account.blocked) return change();
  const effect = h("p", name(account.name), " is signed out, and cannot sign in again.");
  return ask("Block this person?", effect, "Block", change, "danger");
}

function tokenState({ revoked, expires }) {
  if (revoked) return chip("Revoked");
  return expires && new Date(expires) <= new Date()
    ? chip("Expired", "bad")
    : chip("Valid", "good");
}

export async function accessPage() {
  const action = (label, act, kind = "link") =>
    button(label, () => act().then(place.redraw), { kind });
  const accountRow = (account) => [
    toTrail(account.name),
    name(account.full_name),
    account.grants.length > 0 ? account.grants.map(rights) : h("span.muted", "None"),
    time(account.signed_in),
    account.blocked && chip("Blocked", "bad"),
    action(account.blocked ? "Unblock" : "Block", () => blockAccount(account)),
  ];
  const tokenRow = (token) => [
    toTrail(token.name),
    rights(token),
    time(token.created),
    token.expires ? time(token.expires) : "Never",
    tokenState(token),
    !token.revoked &&
      h(
        ".row",
        action("Rotate", () => rotateToken(token)),
        action("Revoke", () => revokeToken(token)),
      ),
  ];
  const place = await filtered([], async () => {
    const [{ accounts }, { tokens }] = await Promise.all(
      ["list-accounts", "list-tokens"].map((list) => callCluster(list)),
    );
    const people = ["Person", "Full name", "Rights", "Last signed in", "", ""];
    return h(
      "section",
      h("h2", "People"),
      accounts.length > 0
        ? table(people, accounts.map(accountRow))
        : h("p.muted", "Nobody has signed in through an identity provider."),
      h("h2", "Tokens"),
      table(["Token", "Rights", "Created", "Expires", "", ""], tokens.map(tokenRow)),
    );
  });
  return h(
    ".page",
    h("header", h("h1", "Access"), action("New token", createToken, "primary")),
    place,
  );
}
