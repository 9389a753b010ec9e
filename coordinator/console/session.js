// Who is signed in, and what this browser remembers. It keeps a session's secret, never a token.

const remembered = (key) => JSON.parse(localStorage.getItem(`ridgeline.${key}`));
const remember = (key, value) => localStorage.setItem(`ridgeline.${key}`, JSON.stringify(value));

/** Each tab keeps to its own gallery, so that a choice in one cannot redirect the work in another. */
export const gallery = sessionStorage.getItem("gallery") ?? remembered("gallery") ?? "default";
sessionStorage.setItem("gallery", gallery);

export function chooseGallery(name) {
  sessionStorage.setItem("gallery", name);
  remember("gallery", name);
  location.hash = "#/";
  location.reload();
}

/** `{ secret, name, grants, expires }`, or null. */
export function session() {
  const kept = remembered("session");
  return kept?.grants && new Date(kept.expires) > new Date() ? kept : null;
}

export const keepSession = (value) => remember("session", value);

const INCLUDED = { review: ["search"], enrol: ["add", "delete"] };

/** Roles are held gallery by gallery, so this asks about the chosen one. */
export function may(role) {
  if (role === "enrol") return may("add") && may("delete");
  const includes = (held) => held === role || held === "admin" || INCLUDED[held]?.includes(role);
  return session()?.grants.some(
    ({ roles, galleries }) =>
      (galleries.length === 0 || galleries.includes(gallery)) && roles.some(includes),
  );
}

/** The style sheet hides whatever has the class `score`. */
export function hideScores(hidden = remembered("scores-hidden") ?? false) {
  remember("scores-hidden", hidden);
  document.body.classList.toggle("scores-hidden", hidden);
}

/** The same for the class `attributes`, for a blind comparison. */
export function hideAttributes(hidden = remembered("attributes-hidden") ?? false) {
  remember("attributes-hidden", hidden);
  document.body.classList.toggle("attributes-hidden", hidden);
}

export const attributesAreHidden = () => document.body.classList.contains("attributes-hidden");

export const scoresAreHidden = () => document.body.classList.contains("scores-hidden");
