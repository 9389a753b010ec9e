// How the API's values read to an examiner.

const DIGITS = ["thumb", "index", "middle", "ring", "little"];

/** By position code. */
export const FINGERS = [
  "Finger unknown",
  ...DIGITS.map((digit) => `Right ${digit}`),
  ...DIGITS.map((digit) => `Left ${digit}`),
];

export const CONCLUSIONS = {
  CONCLUSION_IDENTIFICATION: { label: "Identification", tone: "good", key: "I" },
  CONCLUSION_EXCLUSION: { label: "Exclusion", tone: "bad", key: "E" },
  CONCLUSION_INCONCLUSIVE: { label: "Inconclusive", tone: "warning", key: "U" },
};

export const SUITABILITIES = {
  SUITABILITY_OF_VALUE: { label: "Of value", tone: "info" },
  SUITABILITY_NO_VALUE: { label: "No value", tone: "plain" },
};

export const STAGES = {
  STAGE_AWAITS_VERIFICATION: { label: "Awaits verification", tone: "warning" },
  STAGE_VERIFIED: { label: "Verified", tone: "good" },
  STAGE_CONFLICT: { label: "Conflict", tone: "bad" },
  STAGE_REVIEWED: { label: "Reviewed", tone: "info" },
};

export const PATTERNS = {
  PATTERN_UNSPECIFIED: "Not classified",
  PATTERN_ARCH: "Arch",
  PATTERN_TENTED_ARCH: "Tented arch",
  PATTERN_LEFT_LOOP: "Left loop",
  PATTERN_RIGHT_LOOP: "Right loop",
  PATTERN_WHORL: "Whorl",
};

export const PPI_ORIGINS = {
  PPI_ORIGIN_GIVEN: "set by the examiner",
  PPI_ORIGIN_FILE: "stated by the file",
  PPI_ORIGIN_RIDGES: "judged from the ridges",
  PPI_ORIGIN_ASSUMED: "assumed",
};

export const MIRRORS = { MIRROR_NO: "No", MIRROR_YES: "Yes", MIRROR_MAYBE: "Maybe" };

export const number = (value) => value.toLocaleString("en");

export const count = (value, thing, things = `${thing}s`) =>
  `${number(value)} ${value === 1 ? thing : things}`;

export const bits = (score) => score.toFixed(1);

/** The server's one line, as a sentence. */
export const sentence = (text) =>
  text.charAt(0).toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? "" : ".");

export const time = (text) =>
  new Date(text).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** Two significant digits, down to a bound past which the calibration says little. */
export const expectation = (expected) =>
  expected < 1e-6 ? "< 0.000001" : expected.toLocaleString("en", { maximumSignificantDigits: 2 });

/** IQ is a prediction from the latent alone, and a mate can fall far short of it. So it grades, and gives no odds. */
export function quality(iq) {
  const [grade, tone, meaning] =
    iq >= 16
      ? ["Strong", "good", "It seems to hold much detail, but its mate can still score low."]
      : iq >= 8
        ? ["Fair", "warning", "A region and a direction may help."]
        : ["Weak", "bad", "The mate may be missed: mark the region, the direction and minutiae."];
  return { grade, tone, meaning };
}

/** Each way in which a search saw less than the whole gallery, with how grave it is. */
export function limits({ result, options, named_subjects, deleted_candidates }) {
  const { complete, shards, missing_shards } = result.coverage;
  const fingers = result.fingers.map((finger) => FINGERS[finger].toLowerCase()).join(", ");
  return [
    !complete && [
      "error",
      `Incomplete: ${missing_shards.length} of ${shards} shards did not answer, and the mate may be there.`,
    ],
    result.truncated && ["warning", "The shortlist was cut, and the mate may lie below the cut."],
    fingers && ["info", `Only these fingers, and unknown ones, were searched: ${fingers}.`],
    named_subjects && ["info", `It was limited to ${count(named_subjects, "named subject")}.`],
    options?.where?.length > 0 && [
      "info",
      `Subjects whose attributes differ were left out: ${options.where.join(", ")}.`,
    ],
    ...result.notes.map((note) => ["warning", sentence(note)]),
    result.minutiae_only && ["info", "Minutiae only: no image was used."],
    deleted_candidates && [
      "info",
      `${count(deleted_candidates, "candidate has", "candidates have")} since left the gallery.`,
    ],
  ].filter(Boolean);
}
