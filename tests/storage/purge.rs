//! `ridgeline purge`.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use super::files_under;
use crate::fixtures::prints::{plain, rolled, subject};
use crate::fixtures::program::{Run, ridgeline};

/// Whether any file holds a stretch from the middle of the image.
fn holds(folder: &Path, image: &Path) -> bool {
    let needle = &fs::read(image).unwrap()[20_000..][..24];
    let mut contents = files_under(folder).into_iter().map(|path| fs::read(path).unwrap());
    contents.any(|bytes| memchr::memmem::find(&bytes, needle).is_some())
}

#[test]
fn a_deleted_image_is_in_the_files_before_a_purge_and_in_none_after_it() {
    let folder = TempDir::new().unwrap();
    let data = folder.path();
    ridgeline!["enroll", "--data", data, rolled(0), rolled(1)].exits(0);
    ridgeline!["delete", "--data", data, subject(0)].exits(0);
    assert!(holds(data, &rolled(0)));

    assert_eq!(ridgeline!["purge", "--json", "--data", data].exits(0).json()[0]["purged"], true);
    assert!(!holds(data, &rolled(0)));
    let found =
        ridgeline!["search", "--json", "--rotation=30", "--data", data, plain(1)].exits(0).json();
    assert_eq!(
        (&found[0]["searched"], &found[0]["candidates"][0]["subject"]),
        (&1.into(), &subject(1).into())
    );
    let trail = ridgeline!["audit", "--action=purge", "--data", data].exits(0).stdout;
    assert!(trail.matches("purged").count() == 1 && !trail.contains("failed"), "{trail}");
}
