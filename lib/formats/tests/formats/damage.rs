//! Damaged files give a print or a one-line error, and never a panic.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;
use ridgeline_formats::manifest::Manifest;
use ridgeline_formats::{Document, Entry, FormatError, Overrides};

use crate::samples::{files_in, sample};

/// The formats whose parsers are ours.
static FILES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let named = [
        "card.eft",
        "lossy/grey.wsq",
        "lossy/type-7.an2",
        "lossy/restarts.jpg",
        "lossless/untagged-predictor-4.jpg",
        "lossy/iso-2005.fir",
        "lossy/iso-2011.fir",
    ];
    let others = ["marked", "minutiae"].into_iter().flat_map(files_in).map(|(_, bytes)| bytes);
    let list = b"Title\r\npath;subject;finger;ppi\r\n\"a;b.png\";007;left thumb;1.000\r\n".to_vec();
    named.into_iter().map(sample).chain(others).chain([list]).collect()
});

fn faults(bytes: &[u8], minutiae_only: bool) -> Vec<FormatError> {
    let overrides = Overrides { minutiae_only, ..Overrides::default() };
    let fault = |entry| match entry {
        Entry::Print(record) => record.source.decode().err(),
        Entry::Refused { cause, .. } => Some(cause),
        Entry::Skipped(_) => None,
    };
    let entries = Document::read(bytes).and_then(|document| document.for_inspection(&overrides));
    let mut faults = entries.map_or_else(
        |cause| vec![cause],
        |entries| entries.into_iter().filter_map(fault).collect(),
    );
    faults.extend(
        Manifest::read(bytes)
            .into_iter()
            .flat_map(|manifest| manifest.lines)
            .filter_map(|(_, row)| Some(row.err()?.cause)),
    );
    faults
}

proptest! {
    #![proptest_config(crate::seeded(1500))]

    #[test]
    fn changed_bytes_are_survived(file: Index, changes in prop::collection::vec(any::<(Index, u8)>(), 1..4), minutiae_only: bool) {
        let mut bytes = file.get(&FILES).clone();
        // The headers and tables lie in the first kilobyte.
        let reach = bytes.len().min(1024);
        changes.iter().for_each(|(place, value)| bytes[place.index(reach)] = *value);
        for fault in faults(&bytes, minutiae_only) {
            prop_assert!(!fault.to_string().contains(char::is_control), "{fault:?}");
        }
    }

    #[test]
    fn a_cut_binary_file_never_passes_for_whole(file: Index, kept: Index) {
        let bytes = file.get(&FILES);
        if bytes.contains(&0) {
            // A WSQ end marker, or the length of an empty extension, can go without loss.
            prop_assert!(!faults(&bytes[..kept.index(bytes.len() - 3)], false).is_empty());
        }
    }
}
