//! Tells whether a card that is to be enrolled is there already under another subject.

use ridgeline_formats::Overrides;
use ridgeline_node::blocking;
use ridgeline_proto::retry::while_overloaded;
use ridgeline_proto::v1::{CardFile, CheckDuplicatesRequest, CheckDuplicatesResponse};
use ridgeline_proto::{Code, Context, Result, invalid};
use ridgeline_search::Plan;
use serde_json::json;

use super::People;
use super::card::{Card, MAX_FINGERS};
use super::search::{PersonSearch, Wanted, hashes};
use crate::access::audit::{Action, AuditEntry};
use crate::access::caller::Caller;
use crate::cluster::CALL_TIMEOUT;
use crate::gallery::{intake, slaps};
use crate::metastore::gallery::Gallery;
use crate::metastore::names;

impl People {
    pub async fn check_duplicates(
        &self,
        caller: &Caller,
        request: CheckDuplicatesRequest,
    ) -> Result<CheckDuplicatesResponse> {
        let (subject, hashes) = (names::subject(&request.subject)?, hashes(&request.files).await?);
        if request.files.len() > MAX_FINGERS {
            return Err(invalid(format!(
                "up to {MAX_FINGERS} files of one subject are checked at once"
            )));
        }
        let Some(gallery) = self.searcher.catalog.find_gallery(&request.gallery).await? else {
            return Ok(CheckDuplicatesResponse::default());
        };
        let mut card = Card::default();
        for CardFile { file, finger } in request.files {
            let (file, finger) =
                (intake::required(file)?, finger.map(|code| intake::code("finger", code)));
            let overrides =
                Overrides { finger: finger.transpose()?, ppi: file.ppi, ..Overrides::default() };
            let name = file.name.clone();
            // A file that cannot be read cannot be enrolled either, and fails then.
            match blocking(move || intake::read(&file)?.for_enrolment(&overrides).map_err(invalid))
                .await
            {
                Ok(entries) => card.add(
                    &name,
                    slaps::cut_exemplars(&self.searcher.workers, entries).await?,
                    None,
                ),
                Err(error) if error.code == Code::Invalid => {}
                Err(error) => return Err(error),
            }
        }
        self.duplicate_of(caller, &gallery, &subject, &card, &hashes).await
    }

    /// `hashes` are those of the card's files, of which it has at least one.
    pub async fn duplicate_of(
        &self,
        caller: &Caller,
        gallery: &Gallery,
        subject: &str,
        card: &Card,
        hashes: &[String],
    ) -> Result<CheckDuplicatesResponse> {
        if self.is_enrolled(gallery, subject, card).await?
            || self.searcher.shards.prints_in(gallery).await? == 0
        {
            return Ok(CheckDuplicatesResponse::default());
        }
        let check = async {
            let probes = card.as_exemplars(&self.searcher.workers, &gallery.generation).await?;
            if probes.impressions.is_empty() {
                return Ok(CheckDuplicatesResponse::default());
            }
            let (search, plan) =
                (PersonSearch::new(&self.searcher, gallery).await?, Plan::for_fingers(&[])?);
            let found = while_overloaded(|| {
                search.find(&probes.impressions, &plan, Wanted::DuplicatesOf(subject))
            })
            .await?;
            let best = found.duplicates().next().cloned().unwrap_or_default();
            Ok(CheckDuplicatesResponse { duplicate_of: best.subject, score: best.score })
        };
        let settings = json!({ "duplicates": true, "subject": subject, "files": hashes });
        let entry = AuditEntry::new(caller, Action::SearchPerson, settings)
            .of(gallery)
            .with_file(&hashes[0]);
        let describe = |found: &CheckDuplicatesResponse| match &*found.duplicate_of {
            "" => json!({ "candidates": [] }),
            subject => json!({ "candidates": [{ "subject": subject, "score": found.score }] }),
        };
        self.searcher
            .audit
            .record(entry, Context::within(CALL_TIMEOUT, Box::pin(check)).await, describe)
            .await
    }

    /// Whether the subject has all of the card, as when somebody has decided to enrol it after all.
    async fn is_enrolled(&self, gallery: &Gallery, subject: &str, card: &Card) -> Result<bool> {
        let stored = self.searcher.shards.prints_of(gallery, subject).await?;
        for record in card.fingers.iter().map(|finger| &finger.record) {
            let (_, hash) =
                intake::hashed_request(gallery.generation.clone(), record.clone()).await?;
            let id = names::print_id(subject, record.finger, &hash);
            if !stored.iter().any(|print| print.id == id || print.alias == id) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
