//! Standard output, and how a command ends.

use std::fmt::Display;
use std::io::{self, Write};

use ridgeline_proto::text::{invisible, one_line};
pub use ridgeline_server::WrongCall;
use serde::Serialize;

/// Whether the reader of standard output is a program or a person.
#[derive(Clone, Copy, Debug)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints one JSON object on a line, at once.
    pub fn line(self, value: &impl Serialize) -> io::Result<()> {
        self.text(one_line(serde_json::to_string(value)?))
    }

    /// `--json` may come before the subcommand, where clap does not see a conflict with its `--csv`.
    pub fn allow_csv(self, csv: bool) -> Result<(), WrongCall> {
        if csv && self.json {
            Err(WrongCall("give --csv or --json, not both".into()))
        } else {
            Ok(())
        }
    }

    /// Prints text and a line end. Unlike `println!`, it does not panic when the reader has left.
    pub fn text(self, text: impl Display) -> io::Result<()> {
        let mut stdout = io::stdout().lock();
        writeln!(stdout, "{text}")?;
        stdout.flush()
    }
}

/// How a command that ran to its end fared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Exit status 0.
    Done,
    /// Exit status 1: some inputs failed, and the others are done.
    SomeFailed,
}

impl Outcome {
    pub fn of_failures(failures: usize) -> Self {
        if failures == 0 { Self::Done } else { Self::SomeFailed }
    }
}

/// Text from a user or a file, with whatever is hidden or would steer a terminal written as an escape.
pub fn printable(text: &str) -> String {
    let mut hidden = invisible(text).peekable();
    text.char_indices()
        .map(|(at, c)| match hidden.next_if_eq(&(at, c)).is_some() || c.is_control() {
            true => c.escape_default().to_string(),
            false => c.into(),
        })
        .collect()
}

/// Says on standard error why a file, or one record of it, was not handled.
pub fn complain(file: &str, record: &str, cause: &str) {
    remark(&format!("error: {}: {cause}", crate::words::place(file, record)));
}

/// Says on standard error what was not used of a file, or needs a look.
pub fn annotate(file: &str, record: &str, notes: &[String]) {
    for note in notes {
        remark(&format!("note: {}: {note}", crate::words::place(file, record)));
    }
}

/// One line on standard error.
pub fn remark(text: &str) {
    // There is nowhere left to report that standard error is closed.
    let _ = writeln!(io::stderr(), "{}", printable(text));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_controls_are_shown_and_other_scripts_are_kept() {
        assert_eq!(printable("a\u{1b}[2J\n\u{202e}指紋"), "a\\u{1b}[2J\\n\\u{202e}指紋");
    }
}
