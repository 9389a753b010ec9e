//! Exports latents, leads and subjects.

use std::time::SystemTime;

use futures::stream::{self, StreamExt, TryStreamExt};
use ridgeline_fingerprint::{Minutia, Point, Radians};
use ridgeline_formats::{Entry as FileEntry, Markup, Mirror, Record};
use ridgeline_proto::v1::{
    self, ExportLatentRequest, ExportLeadRequest, ExportLiftRequest, ExportSubjectRequest,
    Exported, File, Lead, Lift, LiftRequest, ListPeopleRequest, Marking, PpiOrigin,
};
use ridgeline_proto::{Code, Context, Result, id_text, invalid, peer};
use ridgeline_transactions::export::{self, Address};
use ridgeline_transactions::{Candidate, Marks, Print, UnsolvedMatch, reply};
use serde_json::json;

use super::writer::{CONCURRENCY, NAME_ATTRIBUTE, Writer, audited_print};
use crate::access::audit::{Action, AuditEntry};
use crate::access::caller::Caller;
use crate::casework::cases::Cases;
use crate::casework::persons::Persons;
use crate::casework::store::{CaseScope, CaseStore};
use crate::cluster::CALL_TIMEOUT;
use crate::cluster::shards::Shards;
use crate::cluster::workers::Workers;
use crate::gallery::admission::Admission;
use crate::gallery::intake;
use crate::metastore::catalog::Catalog;
use crate::metastore::names;

/// Another system takes every minutia of an LFFS for certain, so doubtful found ones stay behind.
const MIN_QUALITY: f32 = 0.5;

#[derive(Clone)]
pub struct Exporter {
    pub shards: Shards,
    pub workers: Workers,
    pub admission: Admission,
    pub catalog: Catalog,
    pub case_store: CaseStore,
    pub cases: Cases,
    pub persons: Persons,
    pub writer: Writer,
}

impl Exporter {
    pub async fn export_latent(
        &self,
        caller: &Caller,
        request: ExportLatentRequest,
    ) -> Result<Exported> {
        let (file, markup) =
            (intake::required(request.file)?, intake::checked_markup(request.markup)?);
        let lift = Lift {
            case: optional_line("the case number", &request.case_number)?,
            marking: Some(Marking { markup: Some(markup), ppi: file.ppi, ..Marking::default() }),
            ..Lift::default()
        };
        self.searches(caller, &request.gallery, lift, file, request.address).await
    }

    pub async fn export_lift(
        &self,
        caller: &Caller,
        request: ExportLiftRequest,
    ) -> Result<Exported> {
        let (lift, _, file) = self.read_lift(caller, &request.gallery, request.lift).await?;
        self.searches(caller, &request.gallery, lift, file, request.address).await
    }

    pub async fn export_lead(
        &self,
        caller: &Caller,
        request: ExportLeadRequest,
    ) -> Result<Exported> {
        let id = id_text(names::parse_print_id(&request.print)?);
        let gallery = self.catalog.gallery(&request.gallery).await?;
        let (lift, leads, file) = self.read_lift(caller, &request.gallery, request.lift).await?;
        let parts =
            |Lead { candidate, ppi, .. }| candidate.and_then(|it| Some((it.print?, it.score, ppi)));
        let lead = leads.into_iter().filter_map(parts).find(|(print, ..)| print.id == id);
        let (print, score, ppi) = lead.ok_or_else(|| {
            Code::NotFound.because(format!("the print {id} is no lead of this lift"))
        })?;

        let _place = self.admission.search()?;
        let marking = lift.filing.as_ref().and_then(|filing| filing.marking.clone());
        let marking = marking.or(lift.marking.clone()).unwrap_or_default();
        let fetch = async {
            let latent = self.latent(&lift, &latents(&file, &marking).await?[0], ppi).await?;
            Result::<_>::Ok((latent, self.writer.gallery_print(&gallery, &id).await?))
        };
        let (latent, exemplar) = Context::within(CALL_TIMEOUT, fetch).await?;
        let settings = json!({ "case": lift.case, "lift": lift.id });
        let entry = AuditEntry::new(caller, Action::Export, settings)
            .of(&gallery)
            .with_file(&lift.file_hash);
        let sent = vec![audited_print(&print.subject, &id)];
        let (subject, finger) = (print.subject, exemplar.finger);
        let candidate =
            Candidate { subject, finger, score, print: Some(exemplar), ..Candidate::default() };
        let found = UnsolvedMatch { case: lift.case, lift: lift.id, latent, candidate };
        let write = move || vec![reply::unsolved_match(&file.content, &found)];
        Ok(Exported {
            transactions: self.writer.write(entry, sent, write).await?,
            notes: Vec::new(),
        })
    }

    pub async fn export_subject(
        &self,
        caller: &Caller,
        request: ExportSubjectRequest,
    ) -> Result<Exported> {
        let _place = self.admission.search()?;
        let (subject, address) = (names::subject(&request.subject)?, address(request.address)?);
        let gallery = self.catalog.gallery(&request.gallery).await?;
        let mut records = self.shards.prints_of(&gallery, &subject).await?;
        if records.is_empty() {
            return Err(Code::NotFound.because(format!("the subject {subject:?} is not enrolled")));
        }
        records.sort_by_key(|record| record.finger);
        let ids = Vec::from_iter(records.iter().map(|record| id_text(record.id)));
        let fetches = Vec::from_iter(ids.iter().map(|id| self.writer.gallery_print(&gallery, id)));
        let fetch = stream::iter(fetches).buffered(CONCURRENCY).try_collect::<Vec<_>>();
        let prints = Context::within(CALL_TIMEOUT, fetch).await?;

        let lookup = ListPeopleRequest {
            gallery: request.gallery,
            subject: subject.clone(),
            ..Default::default()
        };
        let mut attributes = self
            .persons
            .list_people(caller, lookup)
            .await?
            .people
            .pop()
            .unwrap_or_default()
            .attributes;
        let name = attributes.remove(NAME_ATTRIBUTE).unwrap_or_default();
        let others = Vec::from_iter(attributes.into_keys()).join(", ");
        let note = format!("a card has no field for these attributes: {others}");
        let entry =
            AuditEntry::new(caller, Action::Export, json!({ "subject": subject })).of(&gallery);
        let sent = ids.iter().map(|id| audited_print(&subject, id)).collect();
        let write = move || export::card(&subject, &name, &prints, &address);
        let transactions = self.writer.write(entry, sent, write).await?;
        Ok(Exported { transactions, notes: Vec::from_iter((!others.is_empty()).then_some(note)) })
    }

    /// As the caller may see it, with its leads and its file.
    async fn read_lift(
        &self,
        caller: &Caller,
        gallery: &str,
        lift: String,
    ) -> Result<(Lift, Vec<Lead>, File)> {
        let request = LiftRequest { gallery: gallery.into(), lift, ..Default::default() };
        let read = self.cases.read_lift(caller, request).await?;
        let history = read.history.unwrap_or_default();
        Ok((
            history.lift.unwrap_or_default(),
            history.leads,
            File { content: read.content, ..File::default() },
        ))
    }

    /// An LFFS for each probe of the lift's file.
    async fn searches(
        &self,
        caller: &Caller,
        gallery: &str,
        lift: Lift,
        file: File,
        to: Option<v1::Address>,
    ) -> Result<Exported> {
        let _place = self.admission.search()?;
        let (scope, address) = (self.case_store.scope(gallery).await?, address(to)?);
        let (mut marked, mut notes) = (Vec::new(), Vec::new());
        for record in latents(&file, &lift.marking.clone().unwrap_or_default()).await? {
            let latent = self.marked_latent(&scope, &lift, record, &mut notes);
            marked.push(Context::within(CALL_TIMEOUT, latent).await?);
        }
        let entry =
            scope.entry(caller, Action::Export, json!({ "case": lift.case, "lift": lift.id }));
        let write = move || {
            marked
                .iter()
                .map(|it| export::latent(it, &file.content, &lift.case, &address))
                .collect()
        };
        Ok(Exported { transactions: self.writer.write(entry, Vec::new(), write).await?, notes })
    }

    /// Its image, with no marks.
    async fn latent(&self, lift: &Lift, record: &Record, ppi: f32) -> Result<Print> {
        Ok(Print {
            finger: record.finger,
            impression: record.impression,
            ppi,
            has_guessed_scale: false,
            received: humantime::parse_rfc3339(&lift.added).unwrap_or_else(|_| SystemTime::now()),
            image: self.writer.image(record.source.clone()).await?,
            marks: None,
            comment: "The date is that on which Ridgeline received it.".into(),
        })
    }

    /// With the marks that a search would use. Minutiae that the file's examiner marked go out
    /// alone, and any others with those that the models find.
    async fn marked_latent(
        &self,
        scope: &CaseScope,
        lift: &Lift,
        record: Record,
        notes: &mut Vec<String>,
    ) -> Result<Print> {
        let (marking, generation) = (lift.marking.clone().unwrap_or_default(), scope.generation());
        let print =
            intake::extract_request(&generation, &record, &marking.markup.unwrap_or_default());
        let markup = print.markup.clone().unwrap_or_default();
        let request = peer::InspectRequest { print: Some(print), ..Default::default() };
        let found = self.workers.inspect(&generation, &request).await?;
        if let Some(failure) = found.failure {
            return Err(invalid(failure.message));
        }

        let is_automatic = record.markup.minutiae.is_empty() && !markup.minutiae_only;
        let minutiae =
            if record.markup.minutiae.is_empty() { &found.minutiae } else { &markup.added };
        let minutiae = minutiae.iter().filter(|it| !is_automatic || it.quality >= MIN_QUALITY);
        let minutia = |it: &v1::Minutia| Minutia {
            position: Point::new(it.x, it.y),
            direction: Radians::from_bearing(it.direction),
            quality: it.quality,
        };
        let points =
            |points: &[v1::Point]| points.iter().map(|it| Point::new(it.x, it.y)).collect();
        let tip = Radians::from_bearing(markup.direction());
        let fingers = Vec::from_iter(marking.fingers.iter().map(|&finger| finger as u8));
        let marks = Marks {
            markup: Markup {
                region: points(&markup.region),
                direction: markup.rotation.map(|degrees| (tip, Radians(degrees.to_radians()))),
                mirror: match markup.mirror() {
                    v1::Mirror::Yes => Some(Mirror::Yes),
                    v1::Mirror::Maybe => Some(Mirror::Maybe),
                    v1::Mirror::No | v1::Mirror::Unspecified => None,
                },
                fingers: if fingers.is_empty() { record.markup.fingers.clone() } else { fingers },
                minutiae: minutiae.map(minutia).collect(),
                ..record.markup.clone()
            },
            cores: points(&marking.cores),
            deltas: points(&marking.deltas),
            comment: if is_automatic { "It has minutiae that Ridgeline found." } else { "" }.into(),
        };

        let (ppi, has_guessed_scale) = (found.ppi(), found.ppi_origin() == PpiOrigin::Ridges);
        if has_guessed_scale {
            notes.push(format!("the export states {ppi} ppi, a guess from the ridges; give the resolution if you know it"));
        }
        if !record.source.alternatives().is_empty() {
            notes.push(
                "the file does not say how its axes run, so the export takes the likeliest".into(),
            );
        }
        if record.markup != Markup::default() {
            notes.push(
                "of the file's Type-9 fields, only those that a search uses are exported".into(),
            );
        }
        let latent = self.latent(lift, &record, ppi).await?;
        let image = latent.image.clone().filter(|_| !markup.minutiae_only);
        Ok(Print { image, marks: Some(marks), has_guessed_scale, ..latent })
    }
}

/// The probes of a file, of which there is at least one. An export leaves none out.
async fn latents(file: &File, marking: &Marking) -> Result<Vec<Record>> {
    let (file, markup) = (File { ppi: marking.ppi, ..file.clone() }, marking.markup.clone());
    let record = |entry| match entry {
        FileEntry::Print(record) => Ok(record),
        FileEntry::Skipped(skipped) => Err(invalid(skipped.reason)),
        FileEntry::Refused { cause, .. } => Err(invalid(cause)),
    };
    intake::probes(file, &markup.unwrap_or_default()).await?.into_iter().map(record).collect()
}

fn address(given: Option<v1::Address>) -> Result<Address> {
    let given = given.unwrap_or_default();
    Ok(Address {
        origin: optional_line("the origin", &given.origin)?,
        destination: optional_line("the destination", &given.destination)?,
        attention: optional_line("the attention line", &given.attention)?,
    })
}

fn optional_line(what: &str, text: &str) -> Result<String> {
    if text.is_empty() { Ok(String::new()) } else { names::line(what, text) }
}
