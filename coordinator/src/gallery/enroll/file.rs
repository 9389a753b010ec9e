//! Enrols files: reads each, settles its subject, and answers for every record in it.

use futures::stream::{self, StreamExt};
use ridgeline_formats::{Entry as FileEntry, Overrides, SubjectField, stem};
use ridgeline_node::{Metric, blocking};
use ridgeline_proto::peer::PrintRecord;
use ridgeline_proto::v1::enrolment::Status;
use ridgeline_proto::v1::{self, EnrollRequest, EnrollResponse, Enrolment};
use ridgeline_proto::{Context, Error, Result, invalid};

use super::{Destination, Enroller, Submission, status_name, with_status};
use crate::access::caller::Caller;
use crate::cluster::CALL_TIMEOUT;
use crate::gallery::intake;
use crate::metastore::blobs::sha256;
use crate::metastore::gallery::Gallery;
use crate::metastore::names;

const ENROLMENTS: Metric =
    Metric("ridgeline_enrolments_total", "Prints offered for enrolment, by status.");
/// The records of one card that are in progress at once.
const RECORDS_AT_ONCE: usize = 4;

impl Enroller {
    /// A fault in the file is part of the answer. An error concerns the caller or the gallery.
    pub async fn enroll_file(
        &self,
        caller: &Caller,
        request: EnrollRequest,
    ) -> Result<EnrollResponse> {
        self.tokens.check_not_revoked(caller).await?;
        let name = request.file.as_ref().map(|file| file.name.clone()).unwrap_or_default();
        let (gallery, dry_run) =
            (names::gallery_name(&request.gallery)?.to_owned(), request.dry_run);
        let undelete = request.undelete;
        let file = match blocking(move || read_submission(request)).await {
            Ok(file) => file,
            Err(error) => return Ok(EnrollResponse { name, enrolments: vec![failed(error)] }),
        };
        let gallery = match dry_run {
            true => self.catalog.find_gallery(&gallery).await?,
            false => Some(self.galleries.find_or_create(caller, &gallery, None, None).await?),
        };
        if let Some(gallery) = gallery.as_ref().filter(|_| file.subject_from_name)
            && let Err(error) = self.check_no_namesake(gallery, &file).await
        {
            return Ok(EnrollResponse { name, enrolments: vec![failed(error)] });
        }
        let destination = Destination { caller, gallery, dry_run, undelete };
        let records: Vec<_> = file
            .entries
            .iter()
            .map(|entry| self.enroll_entry(&destination, &file, entry))
            .collect();
        Ok(EnrollResponse {
            name,
            enrolments: stream::iter(records).buffered(RECORDS_AT_ONCE).collect().await,
        })
    }

    /// `case-1/a.png` today and `case-2/a.png` tomorrow must not become one person. The same print
    /// in a file that has moved is no namesake.
    async fn check_no_namesake(&self, gallery: &Gallery, file: &Submission) -> Result<()> {
        let stored = self.shards.prints_of(gallery, &file.subject).await?;
        let is_namesake =
            |print: &&PrintRecord| names::subject(stem(&print.name)).as_ref() == Ok(&file.subject);
        let Some(namesake) = stored.iter().find(is_namesake) else { return Ok(()) };
        for entry in &file.entries {
            if let FileEntry::Print(record) = entry {
                let (_, source_hash) =
                    intake::hashed_request(gallery.generation.clone(), record.clone()).await?;
                let id = |finger: u32| names::print_id(&file.subject, finger as u8, &source_hash);
                if stored.iter().any(|print| print.id == id(print.finger)) {
                    return Ok(());
                }
            }
        }
        Err(invalid(format!(
            "the subject {:?} is already enrolled from {}; give a subject to add this file",
            file.subject, namesake.name
        )))
    }

    async fn enroll_entry(
        &self,
        to: &Destination<'_>,
        file: &Submission,
        entry: &FileEntry,
    ) -> Enrolment {
        let (label, finger, mut enrolment) = match entry {
            FileEntry::Print(record) => {
                let outcome =
                    Context::within(CALL_TIMEOUT, self.enroll_fenced(to, file, record)).await;
                (&record.label, record.finger, outcome.unwrap_or_else(failed))
            }
            FileEntry::Skipped(skipped) => {
                let reason = skipped.reason.clone();
                (
                    &skipped.label,
                    skipped.position,
                    Enrolment { reason, ..with_status(Status::Skipped) },
                )
            }
            FileEntry::Refused { label, cause } => (label, 0, failed(invalid(cause))),
        };
        if !to.dry_run {
            self.metrics.count(ENROLMENTS, &[("status", &status_name(enrolment.status()))]);
        }
        enrolment.print.get_or_insert_with(|| v1::Print {
            subject: file.subject.clone(),
            finger: finger.into(),
            name: file.name.clone(),
            ..Default::default()
        });
        Enrolment { record: label.clone(), subject_from_name: file.subject_from_name, ..enrolment }
    }
}

fn read_submission(request: EnrollRequest) -> Result<Submission> {
    let file = intake::required(request.file)?;
    let document = intake::read(&file)?;
    let subject_from_name = request.subject.is_empty() && request.subject_field.is_empty();
    let subject = if subject_from_name {
        stem(&file.name).to_owned()
    } else if request.subject.is_empty() {
        let field: SubjectField = request.subject_field.parse().map_err(invalid)?;
        let missing =
            || invalid(format!("the file has no subject in field {}", request.subject_field));
        document.subject(&field).ok_or_else(missing)?
    } else {
        request.subject
    };
    let overrides = Overrides {
        finger: request.finger.map(|finger| intake::code("finger", finger)).transpose()?,
        impression: request.impression.map(|kind| intake::code("impression", kind)).transpose()?,
        ppi: file.ppi,
        minutiae_only: false,
    };
    Ok(Submission {
        entries: document.for_enrolment(&overrides).map_err(invalid)?,
        subject: names::subject(&subject)?,
        subject_from_name,
        hash: sha256(&file.content),
        name: file.name,
    })
}

fn failed(error: Error) -> Enrolment {
    Enrolment { failure: Some(error.into()), ..with_status(Status::Failed) }
}
