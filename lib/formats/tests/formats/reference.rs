//! The public reference files in `../shared/formats`. `make test` runs these where it is there.

use std::path::{Path, PathBuf};

use ridgeline_fingerprint::Point;
use ridgeline_formats::resolution::settle;
use ridgeline_formats::{Claim, Document, Entry, Overrides};
use serde_json::Value;

use crate::samples::*;

fn shared(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/formats").join(name)
}

fn read(path: PathBuf) -> Vec<u8> {
    std::fs::read(path).unwrap()
}

fn entries(bytes: &[u8]) -> Vec<Entry> {
    Document::read(bytes).unwrap().for_inspection(&Overrides::default()).unwrap()
}

#[test]
#[ignore = "needs ../shared"]
fn wsq_files_decode_within_one_grey_level() {
    let folder = shared("wsq");
    for (name, bytes) in files_in(&folder).into_iter().filter(|(name, _)| name.ends_with(".wsq")) {
        let answer = pixels(&read(folder.join(&name).with_extension("png")));
        assert!(difference(&pixels(&bytes), &answer).1 <= 1, "{name}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn minutiae_records_match_their_json() {
    let folder = shared("minutiae");
    for (name, bytes) in files_in(&folder).into_iter().filter(|(name, _)| !name.ends_with(".json"))
    {
        let records = prints(entries(&bytes));
        assert_eq!(
            [0, 1].map(|view| (records[view].finger, minutiae(&records[view]).len())),
            [(7, 27), (2, 22)]
        );
        if name.starts_with("fmr.") {
            continue;
        }
        let answer: Value =
            serde_json::from_slice(&read(folder.join(&name).with_extension("json"))).unwrap();
        let unit = if name.starts_with("iso") { 360.0 / 256.0 } else { 2.0 };
        for (record, view) in records.iter().zip(answer["fingerprints"].as_array().unwrap()) {
            let listed = view["minutiae"].as_array().unwrap().iter().map(|listed| {
                let [x, y, angle] = ["positionX", "positionY", "angle"]
                    .map(|key| listed[key].as_f64().unwrap() as f32);
                minutia(x, y, angle * unit)
            });
            assert_same(&minutiae(record), &listed.collect::<Vec<_>>(), Point::default());
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn images_have_their_size_and_resolution() {
    let folder = shared("images");
    for (name, size, ppi) in [
        ("1000ppi.jp2", (908, 1007), 1000.0),
        ("no-resolution.tif", (640, 480), 500.0),
        ("palette.tif", (504, 480), 500.0),
        ("twofingers.fir", (250, 250), 500.0),
    ] {
        let bytes = read(folder.join(name));
        let (image, claim) =
            (pixels(&bytes), probe(&bytes, Overrides::default()).unwrap().resolution);
        assert_eq!(
            (image.dimensions(), claim == Claim::Unknown),
            (size, name == "no-resolution.tif")
        );
        assert_eq!(
            settle(&ridgeline_formats::Content::Image(image), claim).unwrap().ppi,
            ppi,
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs ../shared"]
fn transactions_give_their_fingers_and_skip_the_rest() {
    let folder = shared("ansi-nist");
    let card = &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 0, 6, 1, 0];
    let answers: [(&str, &[u8], usize); 17] = [
        ("type-13-14-latent-match.an2", &[8, 8], 0),
        ("type-13-tip-eji-wsq.an2", &[7, 7, 0, 0, 0], 0),
        ("type-14-amp-nqm-utf8.an2", &[0; 3], 0),
        ("type-14-tpcard-nqm.an2", card, 0),
        ("type-3.an2", &[], 1),
        ("type-4-14-slaps.an2", &[0; 3], 0),
        ("type-4-tpcard.an2", card, 0),
        ("type-7-latent.an2", &[8], 0),
        ("type-9-13-9-14-m1.an2", &[8, 8], 0),
        ("type-9-13-std.an2", &[8], 0),
        ("type9-13.an2k", &[0], 0),
        ("type9-efs.an2k", &[8, 5, 3, 10, 9, 7, 2, 4], 0),
        ("type9.an2k", &[0], 0),
        ("valid1.1.an2", &[10], 0),
        ("valid1.14.an2", &[1, 10], 0),
        ("valid1.15.an2", &[], 1),
        ("valid1.8.an2", &[0; 3], 0),
    ];
    for (name, fingers, skipped) in answers {
        let entries = entries(&read(folder.join(name)));
        assert_eq!(
            entries.iter().filter(|entry| matches!(entry, Entry::Skipped(_))).count(),
            skipped,
            "{name}"
        );
        let records = prints(entries);
        assert_eq!(
            records.iter().map(|record| record.finger).collect::<Vec<_>>(),
            fingers,
            "{name}"
        );
        assert!(records.iter().all(|record| record.source.decode().is_ok()), "{name}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_real_latent_has_the_same_minutiae_in_both_codings_and_is_measured_at_500_ppi() {
    let folder = shared("ansi-nist");
    let [standard, incits] = ["type-9-13-std.an2", "type-9-13-9-14-m1.an2"]
        .map(|name| probe(&read(folder.join(name)), Overrides::default()).unwrap());
    assert_eq!(standard.markup.minutiae.len(), 48);
    assert_same(&standard.markup.minutiae, &incits.markup.minutiae, Point::default());
    assert_eq!(settle(&standard.source.decode().unwrap(), Claim::Unknown).unwrap().ppi, 500.0);
}
