//! Manifests: lists of files as spreadsheets save them.

use crate::{FormatError, Result, finger, resolution};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How many rows of titles and notes may lie above the header.
const MAX_TITLE_ROWS: usize = 50;

/// One file of a manifest. An empty cell is `None`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    /// As written, so perhaps with backslashes.
    pub path: String,
    pub subject: Option<String>,
    pub finger: Option<u8>,
    pub ppi: Option<f32>,
}

/// A row that cannot be used. The rows around it are unaffected.
#[derive(Clone, Debug, PartialEq)]
pub struct BadRow {
    /// Path, subject, finger and ppi, as written.
    pub cells: Box<[String; 4]>,
    pub cause: FormatError,
}

/// A row and the line that it begins on, counted from 1.
pub type Line = (u64, std::result::Result<Row, BadRow>);

/// The columns that are read. Others are passed over.
pub const COLUMNS: [&str; 4] = ["path", "subject", "finger", "ppi"];

struct Header {
    /// Where each of [`COLUMNS`] is.
    places: [Option<usize>; 4],
    width: usize,
}

pub fn read(bytes: &[u8]) -> Result<Vec<Line>> {
    let text = str::from_utf8(bytes).map_err(|error| {
        let line = 1 + bytes[..error.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
        FormatError::Unsupported(format!(
            "line {line} is not UTF-8 text; save the manifest as \"CSV UTF-8\""
        ))
    })?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    // The right delimiter finds the header, and splits it into the most cells.
    let candidates = DELIMITERS.into_iter().rev().filter_map(|delimiter| {
        let mut rows = rows(&text, delimiter);
        let is_header =
            |cells: &[String]| cells.iter().any(|cell| cell.eq_ignore_ascii_case(COLUMNS[0]));
        let (_, header) = rows.by_ref().take(MAX_TITLE_ROWS).find(|(_, cells)| is_header(cells))?;
        Some((header, rows))
    });
    let Some((names, rows)) = candidates.max_by_key(|(header, _)| header.len()) else {
        return Err(FormatError::BadValue(
            "the manifest has no header row with the column \"path\"".into(),
        ));
    };
    let header = Header::new(&names)?;
    let repeats_header = |cells: &[String]| *cells == names;
    let lines: Vec<Line> = rows
        .filter(|(_, cells)| !repeats_header(cells))
        .map(|(line, cells)| (line, header.row(&cells)))
        .collect();
    if lines.is_empty() {
        return Err(FormatError::BadValue("the manifest lists no files".into()));
    }
    Ok(lines)
}

/// The rows that are not empty, each with its line and its trimmed cells.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = (u64, Vec<String>)> {
    let mut builder = csv::ReaderBuilder::new();
    let reader =
        builder.delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    // With text in memory and rows of any length, the reader has no way to fail.
    let rows = reader.into_records().map_while(|record| record.ok()).map(|record| {
        // A record's position lies before the empty lines above it.
        let (line, byte) = record.position().map_or((1, 0), |at| (at.line(), at.byte() as usize));
        let empty_lines = text.as_bytes()[byte..].iter().take_while(|&&byte| byte == b'\n').count();
        (line + empty_lines as u64, record.iter().map(cell).collect::<Vec<_>>())
    });
    rows.filter(|(_, cells)| cells.iter().any(|cell| !cell.is_empty()))
}

fn cell(text: &str) -> String {
    let trimmed =
        text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}'));
    // After a space, the CSV reader takes quotes for part of the text.
    let unquoted = trimmed
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
        .filter(|_| text.starts_with(' '));
    let text = unquoted.unwrap_or(trimmed);
    text.strip_prefix('\'').filter(|rest| needs_guard(rest)).unwrap_or(text).to_owned()
}

/// Such as `1.23457E+11`, which many long ids share once a spreadsheet has saved them.
fn is_rounded_number(text: &str) -> bool {
    text.contains("E+") && text.replace(',', ".").parse::<f64>().is_ok()
}

/// Text for a cell that a spreadsheet will not run as a formula. [`read`] takes the guard off again.
pub fn guarded(text: &str) -> String {
    if needs_guard(text) { format!("'{text}") } else { text.to_owned() }
}

fn needs_guard(text: &str) -> bool {
    let bare = text.trim_start_matches('\'');
    bare.starts_with(['\t', '\r', '\n']) || bare.trim_start().starts_with(['=', '+', '-', '@'])
}

impl Header {
    fn new(names: &[String]) -> Result<Self> {
        let mut places = [None; 4];
        for (place, name) in names.iter().enumerate() {
            if let Some(column) =
                COLUMNS.iter().position(|column| name.eq_ignore_ascii_case(column))
                && places[column].replace(place).is_some()
            {
                return Err(FormatError::BadValue(format!(
                    "the manifest has two columns named {name:?}"
                )));
            }
        }
        // Passing over a misnamed column would silently enrol its prints under the wrong values.
        let likenesses: [&[&str]; 4] = [
            &[],
            &["subject", "subjects"],
            &["finger", "fingers", "fgp"],
            &["ppi", "dpi", "resolution"],
        ];
        for ((column, place), words) in COLUMNS.iter().zip(places).zip(likenesses) {
            let alike = |name: &&String| {
                let name = name.to_lowercase();
                name.split(|c: char| !c.is_alphabetic())
                    .any(|word| words.contains(&word.trim_end_matches("id")))
            };
            if let Some(name) = names.iter().find(alike).filter(|_| place.is_none()) {
                return Err(FormatError::BadValue(format!(
                    "the manifest has a column {name:?} and none named {column:?}; rename it to that, or remove it"
                )));
            }
        }
        Ok(Self { places, width: names.len() })
    }

    fn row(&self, all: &[String]) -> std::result::Result<Row, BadRow> {
        let cells = self
            .places
            .map(|place| place.and_then(|place| all.get(place)).cloned().unwrap_or_default());
        let bad = |why: &str| FormatError::BadValue(why.into());
        let parsed = || {
            let [path, subject, finger, ppi] =
                cells.each_ref().map(|cell| Some(cell).filter(|cell| !cell.is_empty()));
            if all.iter().skip(self.width).any(|cell| !cell.is_empty()) {
                return Err(bad(
                    "the row has more cells than the header; quote a value that holds the delimiter",
                ));
            }
            if cells.iter().any(|cell| cell.contains('\n')) {
                return Err(bad("a cell runs over several lines; a closing quote may be missing"));
            }
            if subject.is_some_and(|subject| is_rounded_number(subject)) {
                return Err(bad(
                    "a spreadsheet has rounded the subject as a number; format the column as text",
                ));
            }
            Ok(Row {
                path: path.ok_or_else(|| bad("the row has no path"))?.clone(),
                subject: subject.cloned(),
                finger: finger.map(|text| finger::parse(text)).transpose()?,
                ppi: ppi.map(|text| resolution::parse_ppi(text)).transpose()?,
            })
        };
        parsed().map_err(|cause| BadRow { cells: Box::new(cells), cause })
    }
}
