//! Who is in the gallery, or should be, and so which candidates are mates.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use ridgeline_evaluation::{Candidate, Search, Source, Trial, Truth};
use ridgeline_fingerprint::Bits;
use ridgeline_fingerprint::reduction::{Histogram, Level};
use ridgeline_formats::stem;
use ridgeline_proto::v1::enrolment::Status;
use ridgeline_proto::v1::{Enrolment, Print, SearchResult};

use super::Manifest;
use crate::connection::Client;
use crate::enroll::batch::{self, Settings};
use crate::inputs::Input;
use crate::output::complain;
use crate::search::batch::Searched;

#[derive(Default)]
pub struct Roster {
    pub sources: Vec<Source>,
    /// Each subject's fingers, with those that could not be enrolled.
    fingers: HashMap<String, Vec<u32>>,
    /// By print id, the first manifest that lists it.
    source_of: HashMap<String, usize>,
}

pub fn subject_of(input: &Input) -> String {
    input.subject.clone().unwrap_or_else(|| stem(&input.name()).to_owned())
}

fn finger_of(input: &Input) -> u32 {
    input.finger.unwrap_or(0).into()
}

impl Roster {
    pub(super) async fn enrol(
        client: &Client,
        gallery: &str,
        manifests: &[Manifest],
    ) -> anyhow::Result<Self> {
        let settings = Settings { gallery: gallery.to_owned(), ..Settings::default() };
        let mut roster = Self::default();
        for Manifest { name, inputs } in manifests {
            roster.sources.push(Source { manifest: name.clone(), prints: 0, failed: 0 });
            batch::enroll(client, inputs, &settings, |input, enrolments| {
                enrolments.iter().for_each(|enrolment| roster.add(input, enrolment));
                Ok(())
            })
            .await?;
        }
        Ok(roster)
    }

    fn add(&mut self, input: &Input, enrolment: &Enrolment) {
        if enrolment.status() == Status::Skipped {
            return;
        }
        let listed = || Print { finger: finger_of(input), ..Print::default() };
        let print = enrolment.print.clone().unwrap_or_else(listed);
        self.fingers.entry(subject_of(input)).or_default().push(print.finger);
        let source = self.sources.len() - 1;
        if let Some(failure) = &enrolment.failure {
            complain(&input.name(), &enrolment.record, &failure.message);
            self.sources[source].failed += 1;
        } else if let Entry::Vacant(unlisted) = self.source_of.entry(print.id) {
            unlisted.insert(source);
            self.sources[source].prints += 1;
        }
    }

    pub fn to_trial(&self, input: &Input, probe: Searched) -> Trial {
        let mut truth = Truth {
            probe: input.name(),
            record: probe.record,
            subject: subject_of(input),
            finger: finger_of(input),
            mated: false,
        };
        let fingers = self.fingers.get(&truth.subject).map_or(&[][..], Vec::as_slice);
        truth.mated = fingers.iter().any(|&finger| truth.is_mate(&truth.subject, finger));
        match probe.outcome {
            Err(cause) => Trial::failed(truth, cause),
            Ok(result) => {
                let search = self.search(&truth, &result);
                // A kept gallery may hold a mate that no manifest lists.
                truth.mated |= !search.mates.is_empty();
                Trial::searched(truth, &search)
            }
        }
    }

    fn search(&self, truth: &Truth, result: &SearchResult) -> Search {
        let is_mate = |print: &Option<Print>| {
            print.as_ref().is_some_and(|print| truth.is_mate(&print.subject, print.finger))
        };
        let bins = result.histogram.iter().map(|bin| (Level::of(Bits(bin.score)), bin.prints));
        let mates = result.reported.iter().filter(|reported| is_mate(&reported.print));
        let candidates = result.candidates.iter().map(|row| Candidate {
            score: Bits(row.score),
            is_mate: is_mate(&row.print),
            source: row.print.as_ref().and_then(|print| self.source_of.get(&print.id).copied()),
        });
        Search {
            iq: Bits(result.iq),
            iq_margin: Bits(result.iq_margin),
            index_scores: Histogram::from_bins(bins),
            mates: mates.map(|mate| Bits(mate.index_score)).collect(),
            shortlist: result.shortlist,
            candidates: candidates.collect(),
        }
    }
}
