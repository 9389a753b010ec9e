//! The synthetic samples, and short ways to read a file.

use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use image::{DynamicImage, GrayImage, ImageFormat};
use ridgeline_fingerprint::{Minutia, Point, Radians};
use ridgeline_formats::{Content, Document, Entry, FormatError, Overrides, Record};

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples").join(name)
}

pub fn sample(name: &str) -> Vec<u8> {
    fs::read(path(name)).unwrap()
}

/// The name and bytes of each file in a folder, which may be one of the samples'.
pub fn files_in(folder: impl AsRef<Path>) -> Vec<(String, Vec<u8>)> {
    let entries = fs::read_dir(path("").join(folder)).unwrap().map(Result::unwrap);
    let mut files: Vec<_> = entries
        .map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap()))
        .collect();
    files.sort();
    assert!(!files.is_empty());
    files
}

/// The pixels that every sample shows.
pub fn print() -> GrayImage {
    image::load_from_memory(&sample("print.png")).unwrap().into_luma8()
}

/// The minutiae that every sample marks.
pub fn true_minutiae() -> Vec<Minutia> {
    let minutia = |line: &str| {
        let numbers: Vec<f32> = line.split(',').map(|number| number.parse().unwrap()).collect();
        minutia(numbers[0], numbers[1], numbers[2])
    };
    String::from_utf8(sample("minutiae.txt")).unwrap().lines().map(minutia).collect()
}

/// `degrees` run anticlockwise from the x axis.
pub fn minutia(x: f32, y: f32, degrees: f32) -> Minutia {
    Minutia { position: Point::new(x, y), direction: Radians(-degrees.to_radians()), quality: 1.0 }
}

pub fn encoded(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    image.into().write_to(&mut file, format).unwrap();
    file.into_inner()
}

pub fn prints(entries: Vec<Entry>) -> Vec<Record> {
    let record = |entry| if let Entry::Print(record) = entry { Some(record) } else { None };
    entries.into_iter().filter_map(record).collect()
}

/// The first probe of a file.
pub fn probe(bytes: &[u8], overrides: Overrides) -> Result<Record, FormatError> {
    match Document::read(bytes)?.for_search(&overrides)?.remove(0) {
        Entry::Print(record) => Ok(record),
        Entry::Refused { cause, .. } => Err(cause),
        Entry::Skipped(skipped) => panic!("a search skips nothing, but skipped {skipped:?}"),
    }
}

pub fn content(bytes: &[u8]) -> Result<Content, FormatError> {
    probe(bytes, Overrides::default())?.source.decode()
}

#[track_caller]
pub fn pixels(bytes: &[u8]) -> GrayImage {
    match content(bytes).unwrap() {
        Content::Image(image) => image,
        Content::Minutiae(_) => panic!("the file holds minutiae"),
    }
}

#[track_caller]
pub fn minutiae(record: &Record) -> Vec<Minutia> {
    match record.source.decode().unwrap() {
        Content::Minutiae(minutiae) => minutiae,
        Content::Image(_) => panic!("the record holds an image"),
    }
}

/// The user's message for a file that cannot be decoded.
#[track_caller]
pub fn refusal(bytes: &[u8]) -> String {
    content(bytes).map(drop).unwrap_err().to_string()
}

/// The mean and the greatest difference in grey levels.
#[track_caller]
pub fn difference(a: &GrayImage, b: &GrayImage) -> (f32, u8) {
    assert_eq!(a.dimensions(), b.dimensions());
    let gaps = a.iter().zip(b.iter()).map(|(a, b)| a.abs_diff(*b));
    (gaps.clone().map(f32::from).sum::<f32>() / a.len() as f32, gaps.max().unwrap())
}

/// Equal to within a pixel and 1.5 degrees, after `found` is moved by `shift`.
pub fn is_same(found: &Minutia, expected: &Minutia, shift: Point) -> bool {
    (found.position + shift - expected.position).length() <= 1.0
        && found.direction.distance(expected.direction).to_degrees() <= 1.5
}

#[track_caller]
pub fn assert_same(found: &[Minutia], expected: &[Minutia], shift: Point) {
    assert_eq!(found.len(), expected.len());
    for (a, b) in found.iter().zip(expected) {
        assert!(is_same(a, b, shift), "{a:?} is not {b:?}");
    }
}
