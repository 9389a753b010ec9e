//! Turns the files, folders and manifests of a command line into a list of files.

mod folder;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use ridgeline_formats::manifest::{BadRow, Manifest, Row};
use ridgeline_formats::{Document, FormatError, MAX_FILE_BYTES, check_file_size};
use ridgeline_proto::v1;
use unicode_normalization::UnicodeNormalization;

use crate::output::remark;

const MANIFEST_EXTENSIONS: [&str; 4] = ["csv", "tsv", "txt", "xlsx"];

/// One file, and what its manifest says of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Input {
    pub path: PathBuf,
    pub subject: Option<String>,
    pub finger: Option<u8>,
    pub ppi: Option<f32>,
    /// Why it cannot be used. It keeps its place in the list, to be reported in its turn.
    pub fault: Option<String>,
    /// Such as "line 4 of prints.csv".
    pub listed_at: Option<String>,
    /// The finger and ppi cells of a row that could not be read.
    pub unread_cells: Option<[String; 2]>,
    /// Its row has no subject, and other rows have.
    pub lacks_subject: bool,
    /// Its row's cells in the columns that were asked for, by the names that were asked for.
    pub cells: BTreeMap<String, String>,
}

/// `gallery_folder` is left out of any folder that holds it.
pub fn gather(paths: &[PathBuf], gallery_folder: Option<&Path>) -> Vec<Input> {
    gather_with(paths, gallery_folder, &[])
}

/// Also keeps the cells of these columns, in the manifests that have them.
pub fn gather_with(
    paths: &[PathBuf],
    gallery_folder: Option<&Path>,
    columns: &[&str],
) -> Vec<Input> {
    let inputs = |path: &PathBuf| {
        if path.is_dir() {
            folder::inputs(path, gallery_folder)
        } else if is_document(path, &MANIFEST_EXTENSIONS) {
            listed_in(path, columns).unwrap_or_else(|fault| vec![Input::of(path).refused(fault)])
        } else {
            vec![Input::of(path)]
        }
    };
    paths.iter().flat_map(inputs).collect()
}

impl Input {
    pub fn of(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    fn refused(self, fault: impl ToString) -> Self {
        Self { fault: Some(fault.to_string()), ..self }
    }

    pub fn name(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }

    /// Reads the file. The error is the user's one line.
    pub async fn load(&self) -> Result<v1::File, String> {
        let path = self.path.clone();
        let content = match &self.fault {
            Some(fault) => Err(fault.clone()),
            None => tokio::task::spawn_blocking(move || read(&path))
                .await
                .map_err(|error| error.to_string())?,
        };
        match (content, &self.listed_at) {
            (Ok(content), _) => {
                Ok(v1::File { name: self.name(), content: content.into(), ppi: self.ppi })
            }
            (Err(cause), Some(line)) => Err(format!("{line}: {cause}")),
            (Err(cause), None) => Err(cause),
        }
    }
}

/// Brings together the inputs that share a subject, where the first of them stood.
pub fn by_subject(inputs: Vec<Input>) -> Vec<Vec<Input>> {
    let (mut cards, mut places) = (Vec::<Vec<Input>>::new(), BTreeMap::new());
    for input in inputs {
        let next = cards.len();
        match input.subject.clone().map_or(next, |subject| *places.entry(subject).or_insert(next)) {
            place if place == next => cards.push(vec![input]),
            place => cards[place].push(input),
        }
    }
    cards
}

/// A subject as a gallery spells it. An accented letter can be written in two ways, and macOS names
/// files in the other one.
pub fn spelling(subject: &str) -> String {
    subject.trim().nfc().collect()
}

/// A whole file, unless it is past the limit.
pub fn read(path: &Path) -> Result<Vec<u8>, String> {
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => "no such file".to_owned(),
        io::ErrorKind::IsADirectory => "a folder, not a file".to_owned(),
        _ => format!("cannot be read: {error}"),
    };
    let file = File::open(path).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    check_file_size(size).map_err(|error| error.to_string())?;
    let mut bytes = Vec::with_capacity(size as usize);
    // A pipe has no size until it is read.
    file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    check_file_size(bytes.len() as u64).map_err(|error| error.to_string())?;
    Ok(bytes)
}

/// Whether a file has one of these extensions, and is not a print under a wrong one.
fn is_document(path: &Path, extensions: &[&str]) -> bool {
    let named = path
        .extension()
        .is_some_and(|own| extensions.iter().any(|other| own.eq_ignore_ascii_case(other)));
    let no_print = |bytes: Vec<u8>| {
        matches!(
            Document::read(&bytes),
            Err(FormatError::Unrecognised | FormatError::Unsupported(_) | FormatError::Empty)
        )
    };
    named && (!path.is_file() || read(path).map_or(true, no_print))
}

fn listed_in(path: &Path, columns: &[&str]) -> Result<Vec<Input>, String> {
    let Manifest { lines, mut unused_columns, unused_cells } =
        Manifest::read(&read(path)?).map_err(|error| error.to_string())?;
    let is_named =
        |own: &str, asked: &str| spelling(own).to_lowercase() == spelling(asked).to_lowercase();
    let place = |asked: &str| unused_columns.iter().position(|own| is_named(own, asked));
    let places = Vec::from_iter(columns.iter().filter_map(|&asked| Some((asked, place(asked)?))));
    // A list of rejects has the column "error".
    unused_columns
        .retain(|own| own != "error" && !columns.iter().any(|asked| is_named(own, asked)));
    if !unused_columns.is_empty() {
        remark(&format!(
            "note: {}: these columns are not used: {}",
            path.display(),
            unused_columns.join(", ")
        ));
    }
    let has_subjects = lines.iter().any(|(_, row)| match row {
        Ok(row) => row.subject.is_some(),
        Err(row) => !row.cells[1].is_empty(),
    });
    let input = |((line, row), others): (_, Vec<String>)| {
        let input = match row {
            Ok(Row { path: listed, subject, finger, ppi }) => Input {
                subject: subject.as_deref().map(spelling),
                finger,
                ppi,
                ..Input::of(beside(path, &listed))
            },
            Err(BadRow { cells, cause }) => {
                let [listed, subject, finger, ppi] = *cells;
                let path = if listed.is_empty() { PathBuf::new() } else { beside(path, &listed) };
                Input {
                    subject: Some(subject).filter(|subject| !subject.is_empty()),
                    unread_cells: Some([finger, ppi]),
                    ..Input::of(path).refused(cause)
                }
            }
        };
        Input {
            listed_at: Some(format!("line {line} of {}", path.display())),
            cells: places.iter().map(|&(asked, at)| (asked.into(), others[at].clone())).collect(),
            lacks_subject: has_subjects && input.subject.is_none(),
            ..input
        }
    };
    Ok(lines.into_iter().zip(unused_cells).map(input).collect())
}

/// A backslash separates folders, unless a file really has one in its name.
fn beside(manifest: &Path, listed: &str) -> PathBuf {
    let folder = manifest.parent().unwrap_or(Path::new(""));
    let literal = folder.join(listed);
    if listed.contains('\\') && !literal.exists() {
        folder.join(listed.replace('\\', "/"))
    } else {
        literal
    }
}
