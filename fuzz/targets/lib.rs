//! What the targets do with their input: all that the coordinator and a worker would.

use ridgeline_formats::{Content, Document, Entry, Overrides, Source, resolution};

/// Reads a file that begins with one of `signatures`. Others are left to their own target.
pub fn read_file(bytes: &[u8], signatures: &[&[u8]]) {
    if !signatures.iter().any(|signature| bytes.starts_with(signature)) {
        return;
    }
    let Ok(document) = Document::read(bytes) else { return };
    let plain = Overrides::default();
    let marked = Overrides { minutiae_only: true, ..plain };
    for selection in [document.for_enrolment(&plain), document.for_search(&plain)] {
        assert!(!selection.is_ok_and(|entries| entries.is_empty()));
    }
    let entries = [plain, marked].map(|overrides| document.for_inspection(&overrides));
    for entry in entries.into_iter().flatten().flatten() {
        if let Entry::Print(record) = entry {
            assert!(record.finger <= 10);
            assert_eq!(Source::from_bytes(&record.source.to_bytes()).as_ref(), Ok(&record.source));
            for (other, _) in record.source.alternatives() {
                check(&other.decode().expect("every convention reads the same lines"));
            }
            if let Ok(content) = record.source.decode() {
                check(&content);
                // Ridges take long to measure, and have no syntax to get wrong.
                if record.source.is_minutiae() {
                    let _ = resolution::settle(&content, record.resolution);
                }
            }
        }
    }
}

fn check(content: &Content) {
    match content {
        Content::Image(image) => assert!(!image.is_empty()),
        Content::Minutiae(minutiae) => assert!(
            minutiae.iter().all(|found| (found.position.length() + found.direction.0).is_finite())
        ),
    }
}
