//! Finger positions and impression types, by their ANSI/NIST-ITL codes.

use crate::error::{FormatError, Result};

pub const UNKNOWN: u8 = 0;
/// The position of an image that shows a whole finger, a lower joint or a tip.
pub(crate) const JOINT: u8 = 19;

const NAMES: [&str; 11] = [
    "unknown",
    "right thumb",
    "right index",
    "right middle",
    "right ring",
    "right little",
    "left thumb",
    "left index",
    "left middle",
    "left ring",
    "left little",
];

/// Such as "right index".
pub fn name(finger: u8) -> &'static str {
    NAMES.get(usize::from(finger)).unwrap_or(&NAMES[0])
}

/// Reads a code such as `2`, `02` or `2.0`, or a name such as `Right Index`, `r_thumb`, `RI`, `L3`
/// or `left little finger`. The result is from 0 to 10.
pub fn parse(text: &str) -> Result<u8> {
    single(parse_position(text)?).map_err(|what| bad_finger(text, &format!("is {what}")))
}

/// Reads a finger as [`parse`] does, or a slap: a code such as `13`, `right slap` or `thumbs`.
pub fn parse_position(text: &str) -> Result<u8> {
    let code = whole_number(text.trim()).or_else(|| by_name(text)).ok_or_else(|| {
        bad_finger(text, "is neither a code from 0 to 15 nor a name such as \"right index\"")
    })?;
    match single(code) {
        Err(_) if is_slap(code) => Ok(code),
        finger => finger.map_err(|what| bad_finger(text, &format!("is {what}"))),
    }
}

fn bad_finger(text: &str, why: &str) -> FormatError {
    FormatError::BadValue(format!("finger {:?} {why}", text.trim()))
}

/// The fingers that an image at this position shows, from left to right. Empty unless it is a slap.
pub fn in_slap(position: u8) -> &'static [u8] {
    match position {
        13 => &[2, 3, 4, 5],
        14 => &[10, 9, 8, 7],
        15 => &[6, 1],
        40 => &[2, 3],
        41 => &[3, 4],
        42 => &[4, 5],
        43 => &[8, 7],
        44 => &[9, 8],
        45 => &[10, 9],
        46 => &[7, 2],
        47 => &[2, 3, 4],
        48 => &[3, 4, 5],
        49 => &[9, 8, 7],
        50 => &[10, 9, 8],
        _ => &[],
    }
}

pub fn is_slap(position: u8) -> bool {
    !in_slap(position).is_empty()
}

/// A spreadsheet may have written it with decimals, or with an exponent.
fn whole_number(text: &str) -> Option<u8> {
    let number: f64 = text.replace(',', ".").parse().ok()?;
    Some(number as u8).filter(|&whole| f64::from(whole) == number)
}

fn by_name(text: &str) -> Option<u8> {
    let text = text.to_lowercase();
    let words: Vec<_> = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !["", "finger", "hand", "plain", "rolled"].contains(word))
        .collect();
    match words[..] {
        ["unknown"] => Some(UNKNOWN),
        ["thumbs"] | ["two" | "both", "thumbs"] => Some(15),
        [side, "slap"] | [side, "four", "fingers"] => Some(13 + hand(side)? / 5),
        [short] => {
            let (side, digit) = short.split_at_checked(1)?;
            on_hand(hand(side)?, digit)
        }
        [a, b] => hand(a).and_then(|hand| on_hand(hand, b)).or_else(|| on_hand(hand(b)?, a)),
        _ => None,
    }
}

/// What a hand adds to a finger's number within it.
fn hand(word: &str) -> Option<u8> {
    match word {
        "right" | "r" | "rh" => Some(0),
        "left" | "l" | "lh" => Some(5),
        _ => None,
    }
}

/// `digit` is a name, its initial, a number from 1 to 5, or a code of that hand.
fn on_hand(hand: u8, digit: &str) -> Option<u8> {
    let number = match digit {
        "thumb" | "t" => 1,
        "index" | "fore" | "forefinger" | "i" => 2,
        "middle" | "m" => 3,
        "ring" | "r" => 4,
        "little" | "pinky" | "pinkie" | "small" | "l" | "p" => 5,
        _ => whole_number(digit)?,
    };
    if (1..=5).contains(&number) {
        Some(hand + number)
    } else {
        is_on(hand, number).then_some(number)
    }
}

fn is_on(hand: u8, position: u8) -> bool {
    let on_hand = |finger: &u8| (hand + 1..=hand + 5).contains(finger);
    single(position).map_or(is_slap(position) && in_slap(position).iter().all(on_hand), |finger| {
        on_hand(&finger)
    })
}

/// Reads a finger whose hand is given apart from it, as in a manifest with a column for each.
pub(crate) fn parse_on_hand(side: &str, text: &str) -> Result<u8> {
    let lower = side.to_lowercase();
    let hand = hand(lower.trim_end_matches("hand").trim_end())
        .ok_or_else(|| FormatError::BadValue(format!("hand {side:?} is neither left nor right")))?;
    if let Some(position) = on_hand(hand, text.to_lowercase().trim_end_matches("finger").trim_end())
    {
        return Ok(single(position).unwrap_or(position));
    }
    match parse_position(text)? {
        position if position == UNKNOWN || is_on(hand, position) => Ok(position),
        _ => Err(FormatError::BadValue(format!("finger {text:?} is not on hand {side:?}"))),
    }
}

/// Reads a finger whose hand should have been given apart from it, and was not.
pub(crate) fn parse_without_hand(text: &str) -> Result<u8> {
    if matches!(whole_number(text), Some(1..=5)) {
        return Err(FormatError::BadValue(format!("the row gives no hand for finger {text:?}")));
    }
    parse_position(text)
}

/// The position of a print that may have any of those listed. One finger among them is enough to
/// search it as a finger.
pub(crate) fn likeliest(positions: &[u8]) -> u8 {
    match positions {
        [first, others @ ..] if others.iter().all(|other| other == first) => *first,
        [first, ..] if positions.iter().all(|&code| single(code).is_err()) => *first,
        _ => UNKNOWN,
    }
}

/// The finger from 0 to 10 that a position code stands for, or else what the code shows.
pub(crate) fn single(position: u8) -> std::result::Result<u8, &'static str> {
    match position {
        0..=10 => Ok(position),
        11 => Ok(1),
        12 => Ok(6),
        // Extra digits, and unknown friction ridge.
        16..=18 => Ok(UNKNOWN),
        13..=15 | 40..=54 => Err("a slap of several fingers, not one finger"),
        JOINT => Err("a whole finger or a lower joint, not a fingertip"),
        20..=38 | 81..=86 => Err("a palm, not a finger"),
        60..=79 => Err("a foot, not a finger"),
        _ => Err("an undefined position, not a finger"),
    }
}

/// What an impression type shows, if it is no finger.
pub(crate) fn other_skin(impression: u8) -> Option<&'static str> {
    match impression {
        10..=15 => Some("a palm, not a finger"),
        30..=35 => Some("a foot, not a finger"),
        _ => None,
    }
}

pub(crate) fn is_latent(impression: u8) -> bool {
    matches!(impression, 4..=7 | 12..=15 | 32..=39)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fingers_go_by_code_or_name() {
        assert_eq!(["1.0E+01", "10,00"].map(parse), [Ok(10), Ok(10)]);
        for finger in 0..=10 {
            assert_eq!(parse(name(finger)), Ok(finger));
        }
        let spellings = [" 02", "2,0", "R_Index", "Index finger (right)", "11", "plain left thumb"];
        assert_eq!(spellings.map(|text| parse(text).unwrap()), [2, 2, 2, 2, 1, 6]);
    }

    #[test]
    fn short_names_give_the_hand_and_then_the_finger() {
        let spellings = ["R1", "RT", "ri", "RR", "RL", "LR", "LL", "L3", "L-3", "left 7"];
        assert_eq!(spellings.map(|text| parse(text).unwrap()), [1, 1, 2, 4, 5, 9, 10, 8, 8, 7]);
        assert!(["R7", "L0", "RX", "R", "é"].iter().all(|text| parse(text).is_err()));
    }

    #[test]
    fn what_is_not_one_finger_is_refused() {
        for text in ["13", "20", "-1", "2.5", "300", "index", "right left", "ring thumb", ""] {
            assert!(parse(text).is_err(), "{text}");
        }
        assert!(parse("13").unwrap_err().to_string().contains("slap"));
        let slaps = ["13", "Left slap", "right four fingers", "two thumbs", "11"];
        assert_eq!(slaps.map(|text| parse_position(text).unwrap()), [13, 14, 13, 15, 1]);
    }
}
