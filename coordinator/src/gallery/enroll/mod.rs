//! Enrolment: a stream of files (`batch`), one file (`file`), and one print of it (`print`).

mod batch;
mod file;
mod person;
mod print;
mod sequence;

use std::collections::BTreeMap;
use std::sync::Arc;

use ridgeline_formats::Entry as FileEntry;
use ridgeline_node::Metrics;
use ridgeline_proto::Bytes;
use ridgeline_proto::v1::Enrolment;
use ridgeline_proto::v1::enrolment::Status;
use tokio_util::sync::CancellationToken;

use crate::access::audit::AuditTrail;
use crate::access::caller::Caller;
use crate::access::sessions::Sessions;
use crate::cluster::shards::Shards;
use crate::cluster::workers::Workers;
use crate::gallery::admission::Admission;
use crate::gallery::creation::Galleries;
use crate::gallery::deleted::DeletedPrints;
use crate::gallery::moves::Moves;
use crate::gallery::people::People;
use crate::metastore::catalog::Catalog;
use crate::metastore::gallery::Gallery;

/// One file, read.
struct Submission {
    name: String,
    hash: String,
    subject: String,
    subject_from_name: bool,
    entries: Vec<FileEntry>,
    /// None has an empty value.
    attributes: BTreeMap<String, String>,
    /// For a subject that comes from the file's name: the prints that it may have when one is added.
    only_with: Vec<u64>,
}

/// What became of one record.
#[derive(Clone)]
struct Enrolled {
    enrolment: Enrolment,
    /// Present if it was extracted.
    template: Option<Bytes>,
}

impl From<Enrolment> for Enrolled {
    fn from(enrolment: Enrolment) -> Self {
        Self { enrolment, template: None }
    }
}

/// Where one file's prints go.
struct Destination<'a> {
    caller: &'a Caller,
    /// `None` in a dry run for a gallery that does not exist yet.
    gallery: Option<Gallery>,
    dry_run: bool,
    undelete: bool,
}

fn with_status(status: Status) -> Enrolment {
    Enrolment { status: status.into(), ..Enrolment::default() }
}

fn status_name(status: Status) -> String {
    status.as_str_name().trim_start_matches("STATUS_").to_lowercase()
}

#[derive(Clone)]
pub struct Enroller {
    pub metrics: Metrics,
    pub shards: Shards,
    pub workers: Workers,
    pub admission: Admission,
    /// Cancelled when the coordinator is stopping.
    pub draining: CancellationToken,
    pub catalog: Catalog,
    pub audit: AuditTrail,
    pub sessions: Sessions,
    pub galleries: Galleries,
    pub deleted: DeletedPrints,
    pub moves: Moves,
    pub people: People,
    /// Held from a check for duplicates until its file is enrolled, so that two cards of one person
    /// in one batch meet.
    pub checking: Arc<tokio::sync::Mutex<()>>,
}
