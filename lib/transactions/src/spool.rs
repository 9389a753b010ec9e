//! A watched folder that loses and repeats nothing across a crash.
//!
//! Every step is one rename within the folder, so a file is in exactly one place at any moment:
//!
//! 1. A request moves from `in/` to `.state/jobs/N/request/`.
//! 2. Its replies are written beside it, and their folder is renamed to `replies`. Until then a
//!    restart answers the request again, and nobody has seen the first answer.
//! 3. Each reply moves to `out/`. A restart moves those that are left, so it makes no difference
//!    whether a workstation has taken the others away.
//! 4. The request moves to `done/` or `failed/`.
//!
//! A notice of a match takes steps 2 and 3 in `.state/notices/`, where its empty folder then
//! records that it was sent.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const INBOX: &str = "in";
const OUTBOX: &str = "out";
const DONE: &str = "done";
const FAILED: &str = "failed";
const JOBS: &str = ".state/jobs";
const NOTICES: &str = ".state/notices";
const LIFTS: &str = ".state/lifts";
/// Where files are written before their folder is renamed into place.
const DRAFT: &str = ".state/draft";
/// Programs give a file one of these until it is whole.
const UNFINISHED_EXTENSIONS: [&str; 4] = ["tmp", "part", "partial", "filepart"];
/// Leaves room for a number and an extension within the 255 bytes of a name.
const MAX_STEM_BYTES: usize = 200;

/// One process at a time holds a folder.
pub struct Spool {
    root: PathBuf,
    _lock: File,
}

/// A request that has left the inbox.
#[derive(Debug)]
pub struct Job {
    folder: PathBuf,
    pub request: PathBuf,
}

/// The extension and the content of a file to be written.
pub type Output<'a> = (&'a str, &'a [u8]);

impl Spool {
    pub fn open(root: &Path) -> io::Result<Self> {
        for folder in [INBOX, OUTBOX, DONE, FAILED, JOBS, NOTICES, LIFTS] {
            fs::create_dir_all(root.join(folder))?;
        }
        [root.join(".state"), root.into()].iter().try_for_each(|folder| sync(folder))?;
        let lock = File::create(root.join(".state/lock"))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other("another process is watching it"),
            TryLockError::Error(error) => error,
        })?;
        Ok(Self { root: root.into(), _lock: lock })
    }

    /// The files in the inbox, by name, but for hidden ones and those named as unfinished.
    pub fn arrivals(&self) -> io::Result<Vec<PathBuf>> {
        let is_unfinished =
            |own: &OsStr| UNFINISHED_EXTENSIONS.iter().any(|it| own.eq_ignore_ascii_case(it));
        let mut files = entries(&self.root.join(INBOX))?;
        // A link could have a file read that its sender has no right to.
        files.retain(|file| {
            file.symlink_metadata().is_ok_and(|metadata| metadata.is_file())
                && !name(file).as_encoded_bytes().starts_with(b".")
                && !file.extension().is_some_and(is_unfinished)
        });
        Ok(files)
    }

    /// Takes a file of the inbox. It is among the [`Self::jobs`] until it is finished.
    pub fn claim(&self, arrival: &Path) -> io::Result<()> {
        let jobs = self.root.join(JOBS);
        let last = entries(&jobs)?.pop().and_then(|job| name(&job).to_str()?.parse::<u64>().ok());
        let job = jobs.join(format!("{:012}", last.unwrap_or(0) + 1));
        fs::create_dir_all(job.join("request"))?;
        [&job, &jobs].into_iter().try_for_each(|folder| sync(folder))?;
        rename(arrival, &job.join("request").join(name(arrival)))
    }

    /// The unfinished jobs, oldest first. Folders that a crash left without a request are removed.
    pub fn jobs(&self) -> io::Result<Vec<Job>> {
        let mut jobs = Vec::new();
        for folder in entries(&self.root.join(JOBS))? {
            match entries(&folder.join("request"))?.pop() {
                Some(request) => jobs.push(Job { folder, request }),
                None => fs::remove_dir_all(folder)?,
            }
        }
        Ok(jobs)
    }

    /// Keeps a job's replies, and the ids of the lifts that it put in the unsolved file.
    pub fn answer(&self, job: &Job, replies: &[Output], lifts: &[String]) -> io::Result<()> {
        for lift in lifts {
            File::create(self.root.join(LIFTS).join(plain(lift)))?;
        }
        sync(&self.root.join(LIFTS))?;
        self.keep(replies, &job.folder.join("replies"))
    }

    /// Keeps the reason for which a job can get no reply.
    pub fn reject(&self, job: &Job, cause: &str) -> io::Result<()> {
        self.keep(&[("txt", format!("{cause}\n").as_bytes())], &job.folder.join("rejection"))
    }

    /// Moves out what was kept for a job, and then its request. It returns where the former went.
    pub fn finish(&self, job: Job) -> io::Result<Vec<PathBuf>> {
        let (kept, outputs, archive) = match job.folder.join("rejection").try_exists()? {
            true => ("rejection", FAILED, FAILED),
            false => ("replies", OUTBOX, DONE),
        };
        let stem = job.request.file_stem().unwrap_or_default();
        let delivered = self.deliver(&job.folder.join(kept), stem, outputs)?;
        let archived = free_name(&self.root.join(archive), stem, job.request.extension())?;
        rename(&job.request, &archived)?;
        fs::remove_dir_all(&job.folder)?;
        Ok(delivered)
    }

    /// Whether a request of this folder put the lift in the unsolved file.
    pub fn has_filed(&self, lift: &str) -> bool {
        self.root.join(LIFTS).join(plain(lift)).exists()
    }

    /// Whether the notice of this name has been kept, and so must not be made again.
    pub fn has_notice(&self, name: &str) -> io::Result<bool> {
        self.root.join(NOTICES).join(plain(name)).try_exists()
    }

    pub fn keep_notice(&self, name: &str, files: &[Output]) -> io::Result<()> {
        self.keep(files, &self.root.join(NOTICES).join(plain(name)))
    }

    /// Moves the kept notices to the outbox, and returns where they went.
    pub fn deliver_notices(&self) -> io::Result<Vec<PathBuf>> {
        let mut delivered = Vec::new();
        for notice in entries(&self.root.join(NOTICES))? {
            delivered.extend(self.deliver(&notice, name(&notice), OUTBOX)?);
        }
        Ok(delivered)
    }

    /// Makes the folder `to` with all of the files, or not at all.
    fn keep(&self, files: &[Output], to: &Path) -> io::Result<()> {
        let draft = self.root.join(DRAFT);
        if draft.exists() {
            fs::remove_dir_all(&draft)?;
        }
        fs::create_dir(&draft)?;
        for (number, (extension, content)) in files.iter().enumerate() {
            let name = format!("{number:03}.{}", plain(extension).to_lowercase());
            let mut file = File::create(draft.join(name))?;
            file.write_all(content)?;
            file.sync_all()?;
        }
        sync(&draft)?;
        rename(&draft, to)
    }

    fn deliver(&self, kept: &Path, stem: &OsStr, to: &str) -> io::Result<Vec<PathBuf>> {
        let deliver = |file: PathBuf| {
            let target = free_name(&self.root.join(to), stem, file.extension())?;
            rename(&file, &target).map(|()| target)
        };
        entries(kept)?.into_iter().map(deliver).collect()
    }
}

impl Job {
    /// Whether only [`Spool::finish`] is left to do.
    pub fn is_settled(&self) -> io::Result<bool> {
        Ok(self.folder.join("replies").try_exists()?
            || self.folder.join("rejection").try_exists()?)
    }
}

/// `STEM.EXTENSION`, or else the first of `STEM-2.EXTENSION` and so on that the folder lacks.
fn free_name(folder: &Path, stem: &OsStr, extension: Option<&OsStr>) -> io::Result<PathBuf> {
    let shortened = |part: &OsStr, most: usize| -> OsString {
        let text = part.to_string_lossy();
        if part.len() <= most { part.into() } else { text[..text.floor_char_boundary(most)].into() }
    };
    for number in 1_u64.. {
        let mut name = shortened(stem, MAX_STEM_BYTES);
        name.extend((number > 1).then(|| OsString::from(format!("-{number}"))));
        name.extend(extension.into_iter().flat_map(|it| [".".into(), shortened(it, 20)]));
        if !folder.join(&name).try_exists()? {
            return Ok(folder.join(name));
        }
    }
    unreachable!("a folder holds fewer files")
}

/// In order of name. A folder that does not exist has none.
fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        listing => listing?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?,
    };
    paths.sort();
    Ok(paths)
}

fn name(path: &Path) -> &OsStr {
    path.file_name().unwrap_or_default()
}

/// Text from a server, as one harmless part of a path.
fn plain(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_alphanumeric(), "-")
}

/// It lasts through a power cut once both folders are written.
fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)?;
    [to, from].iter().filter_map(|path| path.parent()).try_for_each(sync)
}

fn sync(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}
