//! Enrols one card after another, and holds back those that are there under another subject.

use ridgeline_proto::v1::enrolment::Status;
use ridgeline_proto::v1::{CardFile, CheckDuplicatesRequest, Enrolment, Print};
use ridgeline_proto::{Code, Error, retry};

use super::batch::{Batch, failed};
use crate::connection::PeopleClient;
use crate::inputs::Input;

/// As many files as a server checks at once. They are enough to know a person by.
const MAX_CHECKED: usize = 64;

/// The inputs of one subject must stand together. A card waits for the one before it, so that two
/// cards of one person in one batch meet.
pub async fn enroll(
    batch: &Batch<'_>,
    people: &PeopleClient,
    mut answered: impl FnMut(&Input, &[Enrolment]) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut first = 0;
    for card in batch.inputs.chunk_by(|a, b| a.subject.is_some() && a.subject == b.subject) {
        let files = first..first + card.len();
        first = files.end;
        // The server checks a single file itself, and finds its subject in it if need be.
        let is_single = card.len() == 1;
        let verdict =
            if is_single { None } else { check(people, &batch.settings.gallery, card).await? };
        let Some(verdict) = verdict else {
            batch.enroll(files, is_single, &mut answered).await?;
            continue;
        };
        for input in card {
            let (subject, finger) =
                (input.subject.clone().unwrap_or_default(), input.finger.unwrap_or(0).into());
            let print = Some(Print { subject, finger, name: input.name(), ..Print::default() });
            let enrolment =
                input.load().await.map_or_else(failed, |_| Enrolment { print, ..verdict.clone() });
            batch.bar.suspend(|| answered(input, &[enrolment]))?;
            batch.bar.inc(1);
        }
    }
    Ok(())
}

/// What is to be said of each file, unless the card may be enrolled.
async fn check(
    people: &PeopleClient,
    gallery: &str,
    card: &[Input],
) -> Result<Option<Enrolment>, Error> {
    let mut files = Vec::new();
    for input in card.iter().take(MAX_CHECKED) {
        let finger = input.finger.map(u32::from);
        files.extend(input.load().await.ok().map(|file| CardFile { file: Some(file), finger }));
    }
    if files.is_empty() {
        return Ok(None);
    }
    let subject = card[0].subject.clone().unwrap_or_default();
    let request = CheckDuplicatesRequest { gallery: gallery.into(), subject, files };
    match retry(|| async { people.clone().check_duplicates(request.clone()).await })
        .await
        .map_err(Error::from)
    {
        Err(error) if error.code == Code::Invalid => Ok(Some(failed(error.message))),
        Err(error) => Err(error),
        Ok(found) => {
            Ok(Some(found.into_inner()).filter(|it| !it.duplicate_of.is_empty()).map(|found| {
                Enrolment {
                    status: Status::Held.into(),
                    duplicate_of: found.duplicate_of,
                    duplicate_score: found.score,
                    ..Enrolment::default()
                }
            }))
        }
    }
}
