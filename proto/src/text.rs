//! Characters in users' text that mislead a reader or a program.

/// The characters of a text that show nothing, break its line or change its direction, each with its
/// offset. A joiner after a letter of a script that is not Latin is spelling, and is not among them.
pub fn invisible(text: &str) -> impl Iterator<Item = (usize, char)> {
    let is_joined = |letter: Option<char>| {
        letter.is_some_and(|letter| ('\u{600}'..'\u{1e00}').contains(&letter))
    };
    text.char_indices().filter(move |&(at, character)| match character {
        '\u{200c}' | '\u{200d}' => !is_joined(text[..at].chars().next_back()),
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{180e}' | '\u{3164}'
        | '\u{feff}' | '\u{ffa0}' => true,
        '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' => true,
        '\u{fe00}'..='\u{fe0f}' => {
            text[..at].chars().next_back().is_none_or(|base| base.is_ascii())
        }
        '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e007f}' => true,
        _ => false,
    })
}

/// JSON allows three line ends to stand in a string, and programs that split lines split at them.
pub fn one_line(json: String) -> String {
    const LINE_ENDS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];
    LINE_ENDS.into_iter().fold(json, |json, end| match json.contains(end) {
        true => json.replace(end, &format!("\\u{:04x}", u32::from(end))),
        false => json,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_line_end_is_left_in_json() {
        assert_eq!(one_line("\"a\u{2028}é\u{85}\"".into()), r#""a\u2028é\u0085""#);
    }
}
