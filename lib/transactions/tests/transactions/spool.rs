//! The watched folder, stopped between any two of its steps.

use std::fs;
use std::path::Path;

use ridgeline_transactions::spool::Spool;

/// Removes a folder's files, as a workstation does, and gives each one's name and text.
fn take(folder: &Path) -> Vec<String> {
    let take = |path: &Path| {
        let line = format!(
            "{} {}",
            path.file_name().unwrap().display(),
            fs::read_to_string(path).unwrap()
        );
        fs::remove_file(path).map(|()| line).unwrap()
    };
    let mut lines =
        Vec::from_iter(fs::read_dir(folder).unwrap().map(|entry| take(&entry.unwrap().path())));
    lines.sort();
    lines
}

/// Does up to `steps` steps of a watcher's work, which answers with `answer`.
fn work(root: &Path, steps: usize, answer: &str) {
    let spool = Spool::open(root).unwrap();
    for _ in 0..steps {
        match (spool.arrivals().unwrap().first(), spool.jobs().unwrap().pop()) {
            (Some(arrival), _) => spool.claim(arrival).unwrap(),
            (_, Some(job)) if job.is_settled().unwrap() => drop(spool.finish(job).unwrap()),
            (_, Some(job)) => {
                spool.answer(&job, &[("sre", answer.as_bytes()); 2], &["1f".into()]).unwrap()
            }
            _ => {}
        }
    }
}

#[test]
fn a_request_is_answered_once_wherever_the_watcher_stops() {
    for (steps, answer) in [(0, "second"), (1, "second"), (2, "first"), (3, "first")] {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        work(root, 0, "");
        fs::write(root.join("in/a.mps"), "asked").unwrap();
        work(root, steps, "first");
        let mut taken = take(&root.join("out"));
        work(root, 9, "second");
        taken.extend(take(&root.join("out")));
        assert_eq!(
            taken,
            [format!("a-2.sre {answer}"), format!("a.sre {answer}")],
            "after {steps} steps"
        );
        assert_eq!(take(&root.join("done")), ["a.mps asked"]);
        assert!(Spool::open(root).unwrap().has_filed("1f"));
    }
}

#[test]
fn a_delivery_that_broke_off_goes_on_with_the_replies_that_are_left() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    work(root, 0, "");
    fs::write(root.join("in/a.mps"), "asked").unwrap();
    work(root, 2, "first");
    // One reply went out and was taken. A later claim and a later draft broke off too.
    fs::remove_file(root.join(".state/jobs/000000000001/replies/000.sre")).unwrap();
    fs::create_dir_all(root.join(".state/jobs/000000000002/request")).unwrap();
    fs::create_dir_all(root.join(".state/draft/000.sre")).unwrap();
    fs::write(root.join("in/b.mps"), "asked").unwrap();
    work(root, 9, "second");
    assert_eq!(take(&root.join("out")), ["a.sre first", "b-2.sre second", "b.sre second"]);
}

#[test]
fn nothing_is_overwritten_or_taken_unfinished_and_a_notice_is_remembered() {
    let folder = tempfile::tempdir().unwrap();
    let (root, spool) = (folder.path(), Spool::open(folder.path()).unwrap());
    assert!(Spool::open(root).is_err());
    for name in ["in/.a", "in/a.PART", "in/a.txt", "failed/a.txt"] {
        fs::write(root.join(name), name).unwrap();
    }
    assert_eq!(spool.arrivals().unwrap(), [root.join("in/a.txt")]);
    spool.claim(&root.join("in/a.txt")).unwrap();
    let job = spool.jobs().unwrap().remove(0);
    spool.reject(&job, "junk").unwrap();
    spool.finish(job).unwrap();
    assert_eq!(
        take(&root.join("failed")),
        ["a-2.txt junk\n", "a-3.txt in/a.txt", "a.txt failed/a.txt"]
    );

    spool.keep_notice("../1f", &[("ulm", b"match")]).unwrap();
    spool.deliver_notices().unwrap();
    assert_eq!(take(&root.join("out")), ["---1f.ulm match"]);
    assert!(spool.deliver_notices().unwrap().is_empty() && spool.has_notice("../1f").unwrap());
}
