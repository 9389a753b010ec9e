//! Enrolment: a stream of files (`batch`), one file (`file`), and one print of it (`print`).

mod batch;
mod file;
mod print;

use ridgeline_formats::Entry as FileEntry;
use ridgeline_node::Metrics;
use ridgeline_proto::v1::Enrolment;
use ridgeline_proto::v1::enrolment::Status;
use tokio_util::sync::CancellationToken;

use crate::access::audit::AuditTrail;
use crate::access::caller::Caller;
use crate::access::tokens::Tokens;
use crate::cluster::shards::Shards;
use crate::cluster::workers::Workers;
use crate::gallery::admission::Admission;
use crate::gallery::creation::Galleries;
use crate::gallery::deleted::DeletedPrints;
use crate::metastore::catalog::Catalog;
use crate::metastore::gallery::Gallery;

/// One file, read.
struct Submission {
    name: String,
    hash: String,
    subject: String,
    subject_from_name: bool,
    entries: Vec<FileEntry>,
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
    pub tokens: Tokens,
    pub galleries: Galleries,
    pub deleted: DeletedPrints,
}
