//! Manifests: lists of files as spreadsheets save them.

mod cells;
mod header;
mod tables;

use crate::error::{FormatError, Result};
use crate::{finger, resolution};
pub use cells::{DATE, NO_SUBJECT, guarded};
use header::Header;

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

#[derive(Clone, Debug)]
pub struct Manifest {
    pub lines: Vec<Line>,
    /// The names of the columns that are not read.
    pub unused_columns: Vec<String>,
    /// For each line, its cells in those columns. A missing value is empty.
    pub unused_cells: Vec<Vec<String>>,
}

impl Manifest {
    /// Reads delimited text in UTF-8 or UTF-16, or an Excel workbook.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let (names, rows) = tables::read(bytes)?;
        let header = Header::new(&names)?;
        let rows = rows.into_iter().filter(|(_, cells)| *cells != names);
        let others = |all: &[String]| {
            header.others(all).map(|cell| cells::value(cell).unwrap_or_default().into()).collect()
        };
        let (lines, unused_cells): (Vec<Line>, _) =
            rows.map(|(line, cells)| ((line, row(&header, &cells)), others(&cells))).unzip();
        if lines.is_empty() {
            return Err(FormatError::BadValue("the manifest lists no files".into()));
        }
        Ok(Self { lines, unused_columns: header.unused, unused_cells })
    }
}

fn row(header: &Header, all: &[String]) -> std::result::Result<Row, BadRow> {
    let written = header.pick(all);
    let [path, subject, finger, ppi, hand] = written.map(cells::value);
    let bad = |why: &str| FormatError::BadValue(why.into());
    let parsed = || {
        if all.iter().skip(header.width).any(|cell| !cell.is_empty()) {
            return Err(bad(
                "the row has more cells than the header; quote a value that holds the delimiter",
            ));
        }
        if written.iter().any(|cell| cell.contains('\n')) {
            return Err(bad("a cell runs over several lines; a closing quote may be missing"));
        }
        subject.map(cells::check_subject).transpose()?;
        let finger = finger.map(|text| match hand {
            Some(hand) => finger::parse_on_hand(hand, text),
            None if header.has_hand() => finger::parse_without_hand(text),
            None => finger::parse_position(text),
        });
        Ok(Row {
            path: path.ok_or_else(|| bad("the row has no path"))?.into(),
            subject: subject.map(Into::into),
            finger: finger.transpose()?,
            ppi: ppi.map(resolution::parse_ppi).transpose()?,
        })
    };
    parsed().map_err(|cause| {
        // A list of rejects has no column for the hand, so the finger's cell keeps it.
        let [path, subject, finger, ppi, hand] = written;
        let finger = if finger.is_empty() { String::new() } else { format!("{hand} {finger}") };
        BadRow { cells: Box::new([path, subject, finger.trim(), ppi].map(Into::into)), cause }
    })
}
