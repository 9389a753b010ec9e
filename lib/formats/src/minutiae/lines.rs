//! The lines of a text file of minutiae, whichever system saved it.

/// Those that are not blank, trimmed and with their numbers. A carriage return alone ends one too.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    (1..).zip(lines.map(str::trim)).filter(|(_, line)| !line.is_empty())
}
