//! Does what a transaction asks, and has its reply written.

use std::collections::HashSet;

use futures::stream::{self, StreamExt, TryStreamExt};
use ridgeline_formats::Entry as FileEntry;
use ridgeline_node::blocking;
use ridgeline_proto::v1::probe_result::Outcome;
use ridgeline_proto::v1::{
    AddLiftRequest, AnswerTransactionRequest, AnswerTransactionResponse, CardCandidate, File,
    LiftRequest, Markup, PersonCandidate, ProbeResult, SearchOptions, SearchPersonRequest,
    SearchRequest,
};
use ridgeline_proto::{Code, Context, Error, Result, invalid};
use ridgeline_search::person::same_person;
use ridgeline_transactions::{Candidate, Findings, Request, Task, reply};
use serde_json::json;

use super::writer::{CONCURRENCY, NAME_ATTRIBUTE, Writer, audited_print};
use crate::access::audit::{Action, AuditEntry};
use crate::access::caller::Caller;
use crate::casework::cases::Cases;
use crate::casework::unsolved::UnsolvedFile;
use crate::cluster::CALL_TIMEOUT;
use crate::gallery::admission::Admission;
use crate::gallery::intake;
use crate::gallery::people::People;
use crate::gallery::search::Searcher;
use crate::metastore::blobs::sha256;
use crate::metastore::catalog::Catalog;
use crate::metastore::gallery::Gallery;

/// A request, and what the caller added to it.
struct Asked<'a> {
    caller: &'a Caller,
    gallery: &'a Gallery,
    request: &'a Request,
    file: File,
    markup: Markup,
    options: SearchOptions,
}

/// A candidate, and the id of the print to send with it.
type Listed = (Candidate, String);

#[derive(Clone)]
pub struct Answerer {
    pub admission: Admission,
    pub catalog: Catalog,
    pub searcher: Searcher,
    pub people: People,
    pub cases: Cases,
    pub unsolved: UnsolvedFile,
    pub writer: Writer,
}

impl Answerer {
    pub async fn answer_transaction(
        &self,
        caller: &Caller,
        call: AnswerTransactionRequest,
    ) -> Result<AnswerTransactionResponse> {
        let (file, markup) = (intake::required(call.file)?, intake::checked_markup(call.markup)?);
        let options = call.options.unwrap_or_default();
        if options.allow_partial {
            return Err(invalid("a reply cannot say that its search was partial"));
        }
        let (gallery, content) = (self.catalog.gallery(&call.gallery).await?, file.content.clone());
        let read = move || Ok((Request::read(&content).map_err(invalid)?, sha256(&content)));
        let (request, file_hash) = blocking(read).await?;

        let mut response = AnswerTransactionResponse {
            notes: request.notes(),
            request_id: Context::current().request_id.to_string(),
            ..Default::default()
        };
        let asked = Asked { caller, gallery: &gallery, request: &request, file, markup, options };
        let listed = match request.task {
            Task::SearchLatent | Task::FileLatent => {
                self.search_latents(asked, &mut response).await
            }
            Task::Identify | Task::SearchCard => self.search_card(asked, &mut response).await,
            Task::Unsupported => Err(invalid(reply::unsupported(&request))),
        };
        let listed = match listed {
            Err(error) if is_final(&error) => {
                response.failure = Some(error.into());
                Vec::new()
            }
            listed => listed?,
        };

        let _place = self.admission.search()?;
        let fetch = self.with_prints(&gallery, listed, request.images());
        let listed = Context::within(CALL_TIMEOUT, fetch).await?;
        let sent = listed.iter().filter(|(candidate, _)| candidate.print.is_some());
        let sent = sent.map(|(candidate, id)| audited_print(&candidate.subject, id)).collect();
        let findings = Findings {
            candidates: listed.into_iter().map(|(candidate, _)| candidate).collect(),
            notes: [probe_notes(&response.probes), response.notes.clone()].concat(),
            filed: response.filed.first().cloned(),
        };
        let settings = json!({ "answers": request.kind, "control_number": request.control_number });
        let entry =
            AuditEntry::new(caller, Action::Export, settings).of(&gallery).with_file(&file_hash);
        let failure = response.failure.clone();
        let write = move || match failure {
            Some(failure) => vec![reply::error(&request, &failure.message)],
            None => reply::results(&request, &findings),
        };
        response.replies = self.writer.write(entry, sent, write).await?;
        Ok(response)
    }

    /// Each latent has its share of the one list, so a clear one cannot crowd out a poor one.
    async fn search_latents(
        &self,
        mut asked: Asked<'_>,
        response: &mut AnswerTransactionResponse,
    ) -> Result<Vec<Listed>> {
        let request = asked.request;
        let entries = intake::probes(asked.file.clone(), &asked.markup).await?;
        // Field 9.302 is about one latent, so it says more than the transaction's own list.
        let names_fingers = |entry: &FileEntry| matches!(entry, FileEntry::Print(it) if !it.markup.fingers.is_empty());
        if asked.options.fingers.is_empty() && !entries.iter().any(names_fingers) {
            asked.options.fingers = request.fingers().into_iter().map(u32::from).collect();
        }
        if request.task == Task::FileLatent {
            self.file_latents(&asked, response).await?;
            return Ok(Vec::new());
        }

        let search = SearchRequest {
            gallery: asked.gallery.name.clone(),
            file: Some(asked.file.clone()),
            markup: Some(asked.markup.clone()),
            options: Some(limited(&asked)),
        };
        response.probes = self.searcher.search(asked.caller, search).await?.probes;
        if request.files_latent() {
            match self.file_latents(&asked, response).await {
                Err(error) if is_final(&error) => {
                    response.notes.insert(0, format!("Not put in the unsolved file: {error}."))
                }
                outcome => outcome?,
            }
        }

        let (probes, mut listed) = (&response.probes, Vec::new());
        for probe in probes {
            let Some(Outcome::Result(result)) = &probe.outcome else { continue };
            let share = (request.max_candidates() / probes.len()).max(1);
            listed.extend(result.candidates.iter().take(share).filter_map(|found| {
                let print = found.print.clone()?;
                let candidate = Candidate {
                    subject: print.subject,
                    name: found.attributes.get(NAME_ATTRIBUTE).cloned().unwrap_or_default(),
                    finger: print.finger as u8,
                    score: found.score,
                    record: if probes.len() > 1 { probe.record.clone() } else { String::new() },
                    ..Candidate::default()
                };
                Some((candidate, print.id))
            }));
        }
        listed.sort_by(|(a, _), (b, _)| b.score.total_cmp(&a.score));
        let mut seen = HashSet::new();
        listed.retain(|(_, print)| seen.insert(print.clone()));
        listed.truncate(request.max_candidates());
        Ok(listed)
    }

    /// The same transaction makes the same lifts, so answering it again files nothing twice. One
    /// latent that cannot be filed does not keep the others out.
    async fn file_latents(
        &self,
        asked: &Asked<'_>,
        response: &mut AnswerTransactionResponse,
    ) -> Result<()> {
        let Asked { caller, gallery, request, .. } = asked;
        let add = AddLiftRequest {
            gallery: gallery.name.clone(),
            case: request.case(),
            file: Some(asked.file.clone()),
            lift_name: if request.control_number.is_empty() {
                &request.kind
            } else {
                &request.control_number
            }
            .clone(),
            markup: Some(asked.markup.clone()),
            fingers: asked.options.fingers.clone(),
        };
        let mut outcome = Ok(());
        for lift in self.cases.add_lift(caller, add).await?.lifts {
            let file = LiftRequest {
                gallery: gallery.name.clone(),
                lift: lift.id.clone(),
                ..Default::default()
            };
            let filed = match lift.filing {
                Some(_) => Ok(()),
                None => self.unsolved.file_latent(caller, file).await.map(drop),
            };
            match filed {
                Ok(()) => response.filed.push(lift.id),
                Err(error) if is_final(&error) => {
                    outcome = Err(error.code.because(format!("{}: {error}", lift.name)))
                }
                Err(error) => return Err(error),
            }
        }
        outcome
    }

    /// A subject is a hit by the rule that finds duplicates. It is given the number of prints for
    /// that of subjects, which only makes it stricter.
    async fn search_card(
        &self,
        asked: Asked<'_>,
        response: &mut AnswerTransactionResponse,
    ) -> Result<Vec<Listed>> {
        // The search would take the latent in place of the card, and the reply would name its source.
        let entries = intake::probes(asked.file.clone(), &asked.markup).await?;
        if entries.iter().any(|entry| matches!(entry, FileEntry::Print(it) if it.latent)) {
            return Err(invalid(
                "the search of a card holds a latent; send that in a latent search",
            ));
        }
        let search = SearchPersonRequest {
            gallery: asked.gallery.name.clone(),
            options: Some(limited(&asked)),
            file: Some(asked.file),
            markup: Some(asked.markup),
            ..Default::default()
        };
        let found = self.people.search_person(asked.caller, search).await?;
        let bar = same_person(found.coverage.unwrap_or_default().searched);
        response.notes.extend(found.notes);
        let mut listed = Vec::new();
        for PersonCandidate { subject, score, fingers, mut attributes, .. } in found.candidates {
            let Some(print) = fingers.into_iter().find_map(|pair| pair.print) else { continue };
            let (is_hit, finger) = (score >= bar.0, print.finger as u8);
            response.candidates.push(CardCandidate {
                subject: subject.clone(),
                score,
                hit: is_hit,
            });
            // The replies of an identification carry no print of anybody else.
            if is_hit || asked.request.task == Task::SearchCard || asked.request.images() == 0 {
                let name = attributes.remove(NAME_ATTRIBUTE).unwrap_or_default();
                let candidate =
                    Candidate { subject, name, finger, score, is_hit, ..Candidate::default() };
                listed.push((candidate, print.id));
            }
        }
        Ok(listed)
    }

    /// Gives the first `count` their prints. A print that was deleted since the search is left out.
    async fn with_prints(
        &self,
        gallery: &Gallery,
        listed: Vec<Listed>,
        count: usize,
    ) -> Result<Vec<Listed>> {
        let fetches = listed.into_iter().enumerate().map(|(rank, (candidate, id))| async move {
            if rank >= count {
                return Ok(Some((candidate, id)));
            }
            match self.writer.gallery_print(gallery, &id).await {
                Ok(print) => Ok(Some((Candidate { print: Some(print), ..candidate }, id))),
                Err(error) if error.code == Code::NotFound => Ok(None),
                Err(error) => Err(error),
            }
        });
        let fetched: Vec<_> =
            stream::iter(Vec::from_iter(fetches)).buffered(CONCURRENCY).try_collect().await?;
        Ok(fetched.into_iter().flatten().collect())
    }
}

/// Whether asking again would fail in the same way, so that the sender must be told.
fn is_final(error: &Error) -> bool {
    matches!(error.code, Code::Invalid | Code::Refused)
}

/// The caller's options, with as many candidates as were asked for and the reply can hold.
fn limited(asked: &Asked) -> SearchOptions {
    let top = asked.options.top.unwrap_or(asked.request.candidates() as u32);
    SearchOptions {
        top: Some(top.min(asked.request.max_candidates() as u32)),
        ..asked.options.clone()
    }
}

/// The latents that were not searched come first, since a reply has little room for text.
fn probe_notes(probes: &[ProbeResult]) -> Vec<String> {
    let (mut failures, mut notes) = (Vec::new(), Vec::new());
    for ProbeResult { record, outcome } in probes {
        match outcome {
            Some(Outcome::Failure(failure)) => {
                failures.push(format!("Not searched: {record}: {}.", failure.message))
            }
            Some(Outcome::Result(result)) => {
                notes.extend(result.notes.iter().map(|note| format!("Note on {record}: {note}.")))
            }
            None => {}
        }
    }
    [failures, notes].concat()
}
