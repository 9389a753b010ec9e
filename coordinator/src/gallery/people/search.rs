//! A search for a person: each finger through the index, and then all of them against the subjects
//! that lead.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use futures::stream::{self, StreamExt, TryStreamExt};
use ridgeline_fingerprint::{Bits, Calibration};
use ridgeline_node::blocking;
use ridgeline_proto::peer::{Verified, VerifyRequest};
use ridgeline_proto::v1::{
    CardFile, Coverage, PersonCandidate, SearchPersonRequest, SearchPersonResponse,
};
use ridgeline_proto::{Context, Result, invalid};
use ridgeline_search::person::{Impression, Nominee, nominees, rank, same_person, suspects};
use ridgeline_search::{Outcome, Plan, search};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::People;
use super::card::{self, Card, Probes};
use crate::access::audit::{Action, AuditEntry};
use crate::access::caller::Caller;
use crate::cluster::CALL_TIMEOUT;
use crate::cluster::shards::{GalleryShards, Shards};
use crate::gallery::intake;
use crate::gallery::search::{Searcher, audited_settings, checked_plan};
use crate::metastore::blobs::sha256;
use crate::metastore::gallery::Gallery;
use crate::metastore::store::to_json;

const MAX_TOP: u32 = 200;
const FINGERS_AT_ONCE: usize = 4;
const SUBJECTS_AT_ONCE: usize = 8;
/// One hand leaves no more than five latents, so this many clear fingers are a card.
const MIN_CARD: usize = 6;

/// What the searches of one request or one step of a job share.
pub struct PersonSearch<'a> {
    pub searcher: &'a Searcher,
    pub gallery: &'a Gallery,
    pub calibration: Calibration,
}

/// Whom a search verifies.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// The best, however poor.
    Candidates,
    /// Only those that could be duplicates of this subject.
    DuplicatesOf(&'a str),
}

pub struct Found {
    pub candidates: Vec<PersonCandidate>,
    pub coverage: Coverage,
    pub truncated: bool,
    /// How many subjects were searched, at most.
    pub subjects: u64,
    pub notes: Vec<String>,
}

impl Found {
    /// The candidates that are taken to be the same person.
    pub fn duplicates(&self) -> impl Iterator<Item = &PersonCandidate> {
        self.candidates.iter().filter(|it| Bits(it.score) >= same_person(self.subjects))
    }
}

impl People {
    pub async fn search_person(
        &self,
        caller: &Caller,
        request: SearchPersonRequest,
    ) -> Result<SearchPersonResponse> {
        let Searcher { admission, catalog, audit, workers, .. } = &self.searcher;
        let _place = admission.search()?;
        let (plan, markup) =
            (checked_plan(request.options)?, intake::checked_markup(request.markup)?);
        if plan.top > MAX_TOP {
            return Err(invalid(format!("a search for a person has up to {MAX_TOP} candidates")));
        }
        let first = request.file.map(|file| CardFile { file: Some(file), finger: None });
        let files = Vec::from_iter(first.into_iter().chain(request.files));
        let hashes = hashes(&files).await?;
        let gallery = catalog.gallery(&request.gallery).await?;

        let mut settings = audited_settings(&plan, &markup, None);
        (settings["files"], settings["latent"]) = (json!(hashes), json!(request.latent));
        let entry = AuditEntry::new(caller, Action::SearchPerson, settings)
            .of(&gallery)
            .with_file(&hashes[0]);
        let search = async {
            let card = card::read(workers, files, markup).await?;
            PersonSearch::new(&self.searcher, &gallery)
                .await?
                .with_card(&card, &plan, request.latent)
                .await
        };
        audit.record(entry, Context::within(CALL_TIMEOUT, Box::pin(search)).await, audited).await
    }
}

impl<'a> PersonSearch<'a> {
    pub async fn new(searcher: &'a Searcher, gallery: &'a Gallery) -> Result<Self> {
        let calibration = gallery.generation.read_calibration(&searcher.metadata).await?;
        Ok(Self { searcher, gallery, calibration })
    }

    /// Bare images do not say whether they are latents. The quick reading is trusted only if it
    /// finds the person, or if it shows a clear card.
    async fn with_card(
        &self,
        card: &Card,
        plan: &Plan,
        latent: bool,
    ) -> Result<SearchPersonResponse> {
        let (workers, generation) = (&self.searcher.workers, &self.gallery.generation);
        if !latent && !card.is_marked() {
            let probes = card.as_exemplars(workers, generation).await?;
            let is_card = probes.clear >= MIN_CARD
                || card.fingers.iter().all(|it| !it.record.label.is_empty());
            if !probes.impressions.is_empty() {
                let (is_found, response) = self.answer(card, probes, plan).await?;
                if is_found || is_card {
                    return Ok(response);
                }
            }
        }
        let probes = card.as_latents(workers, generation).await?;
        if probes.impressions.is_empty() {
            return Err(invalid([&card.notes[..], &probes.notes].concat().join("; ")));
        }
        Ok(self.answer(card, probes, plan).await?.1)
    }

    /// Also says whether the first candidate is beyond doubt.
    async fn answer(
        &self,
        card: &Card,
        mut probes: Probes,
        plan: &Plan,
    ) -> Result<(bool, SearchPersonResponse)> {
        let began = Instant::now();
        let found = self.find(&probes.impressions, plan, Wanted::Candidates).await?;
        let is_found = found.duplicates().next().is_some();
        probes.impressions.dedup_by_key(|impression| impression.number);
        let response = SearchPersonResponse {
            candidates: found.candidates,
            coverage: Some(found.coverage),
            fingers: probes.impressions.into_iter().map(|impression| impression.finger).collect(),
            notes: [card.notes.clone(), probes.notes, found.notes].concat(),
            truncated: found.truncated,
            generation: self.gallery.generation.hash.clone(),
            request_id: Context::current().request_id.to_string(),
            search_seconds: began.elapsed().as_secs_f32(),
        };
        Ok((is_found, response))
    }

    /// `card` has at least one impression.
    pub async fn find(
        &self,
        card: &[Impression],
        plan: &Plan,
        wanted: Wanted<'_>,
    ) -> Result<Found> {
        self.searcher.steadily(self.gallery, plan, || self.find_once(card, plan, wanted)).await
    }

    async fn find_once(
        &self,
        card: &[Impression],
        plan: &Plan,
        wanted: Wanted<'_>,
    ) -> Result<Found> {
        let (shards, gallery): (&Shards, _) = (&self.searcher.shards, self.gallery);

        // 1. Each finger lists its best prints.
        let searches = card.iter().map(|impression| async move {
            let (query, plan) = impression.search(plan)?;
            search(&GalleryShards(shards, gallery), query, &plan, &self.calibration).await
        });
        let outcomes: Vec<Outcome> =
            stream::iter(Vec::from_iter(searches)).buffered(FINGERS_AT_ONCE).try_collect().await?;
        let missing =
            BTreeSet::from_iter(outcomes.iter().flat_map(|it| it.missing.iter().copied()));
        let searched = outcomes.iter().map(|it| it.scores.total()).min().unwrap_or(0);
        let answering = gallery.shard_numbers().filter(|shard| !missing.contains(shard));
        let counts =
            try_join_all(Vec::from_iter(answering.map(|shard| shards.count(gallery, shard))))
                .await?;
        let subjects = counts.iter().map(|count| count.subjects).sum::<u64>().min(searched);

        // 2. The subjects that the lists favour are compared with the fingers, one to one.
        let lists = Vec::from_iter(outcomes.iter().map(|it| &it.candidates[..]));
        let mut nominees = nominees(card, &lists, plan.top);
        if let Wanted::DuplicatesOf(own) = wanted {
            nominees = suspects(nominees, own, searched);
        }
        let verified = self.verify(card, nominees).await?;

        // 3. The fingers' scores are joined into one for each subject.
        Ok(Found {
            candidates: rank(card, verified, plan, subjects),
            coverage: Coverage {
                searched,
                complete: missing.is_empty(),
                shards: gallery.shard_numbers().end,
                missing_shards: Vec::from_iter(missing),
            },
            truncated: outcomes.iter().any(|it| it.shortlist.truncated),
            subjects,
            notes: outcomes[0].notes.clone(),
        })
    }

    async fn verify(&self, card: &[Impression], nominees: Vec<Nominee>) -> Result<Vec<Verified>> {
        let (gallery, calibration) = (self.gallery, &to_json(&self.calibration));
        let calls = nominees.into_iter().map(|Nominee { subject, impressions, .. }| async move {
            let shard = gallery.shard_of(&subject);
            let request = &VerifyRequest {
                shard: gallery.group(shard),
                generation: gallery.generation_number(),
                calibration: calibration.clone(),
                fingers: impressions.iter().map(|&place| card[place].verification()).collect(),
                subjects: vec![subject],
            };
            let call = self.searcher.shards.call(gallery, shard, |mut client| async move {
                Ok(client.verify(request.clone()).await?.into_inner().best)
            });
            let in_card =
                |it: Verified| Verified { finger: impressions[it.finger as usize] as u32, ..it };
            Ok(Vec::from_iter(call.await?.into_iter().map(in_card)))
        });
        stream::iter(Vec::from_iter(calls)).buffered(SUBJECTS_AT_ONCE).try_concat().await
    }
}

/// The SHA-256 of each file. It fails if there is none.
pub(super) async fn hashes(files: &[CardFile]) -> Result<Vec<String>> {
    let contents =
        Vec::from_iter(files.iter().filter_map(|it| Some(it.file.as_ref()?.content.clone())));
    if contents.is_empty() {
        return Err(invalid("the request has no file"));
    }
    blocking(move || {
        Ok(contents.iter().take(card::MAX_FINGERS).map(|content| sha256(content)).collect())
    })
    .await
}

fn audited(response: &SearchPersonResponse) -> Value {
    let candidate = |candidate: &PersonCandidate| json!({ "subject": candidate.subject, "score": (f64::from(candidate.score) * 100.0).round() / 100.0 });
    let Coverage { searched, complete, .. } = response.coverage.clone().unwrap_or_default();
    let candidates = Vec::from_iter(response.candidates.iter().map(candidate));
    json!({ "searched": searched, "complete": complete, "candidates": candidates })
}
