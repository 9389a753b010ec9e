//! Reads the work done on a lift, and puts the gallery's prints in place of their ids.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use ridgeline_proto::Result;
use ridgeline_proto::v1::{Candidate, Lead, LiftHistory, Print, SavedSearch, Verdict};

use super::keys::{Finding, Keys};
use super::{Cabinet, lifts, under};
use crate::store::Records;
use crate::{Coordinator, names};

const IDS_AT_ONCE: usize = 1000;

/// The prints that are still enrolled, by id.
pub type Enrolled = BTreeMap<String, Print>;

/// A record that names gallery prints.
pub trait NamesPrints {
    /// Shows each print to `keep`, which may change it, and drops those that it refuses. Says
    /// whether anything of the record is left.
    fn sift(&mut self, keep: &mut dyn FnMut(&mut Print) -> bool) -> bool;
}

impl NamesPrints for Candidate {
    fn sift(&mut self, keep: &mut dyn FnMut(&mut Print) -> bool) -> bool {
        self.print.as_mut().is_some_and(keep)
    }
}

impl NamesPrints for Verdict {
    fn sift(&mut self, keep: &mut dyn FnMut(&mut Print) -> bool) -> bool {
        self.print.as_mut().is_some_and(keep)
    }
}

impl NamesPrints for Lead {
    fn sift(&mut self, keep: &mut dyn FnMut(&mut Print) -> bool) -> bool {
        self.candidate.as_mut().is_some_and(|candidate| candidate.sift(keep))
    }
}

impl NamesPrints for SavedSearch {
    fn sift(&mut self, keep: &mut dyn FnMut(&mut Print) -> bool) -> bool {
        let candidates = &mut self.result.get_or_insert_default().candidates;
        let before = candidates.len();
        candidates.retain_mut(|candidate| candidate.sift(keep));
        self.deleted_candidates += (before - candidates.len()) as u32;
        true
    }
}

impl NamesPrints for LiftHistory {
    fn sift(&mut self, keep: &mut dyn FnMut(&mut Print) -> bool) -> bool {
        self.searches.retain_mut(|search| search.sift(keep));
        self.verdicts.retain_mut(|verdict| verdict.sift(keep));
        self.leads.retain_mut(|lead| lead.sift(keep));
        true
    }
}

/// The form in which a record is stored.
pub fn with_ids_only<R: NamesPrints>(mut record: R) -> R {
    record.sift(&mut |print| {
        *print = Print { id: std::mem::take(&mut print.id), ..Print::default() };
        true
    });
    record
}

pub fn print_ids<'a, R: NamesPrints + 'a>(
    records: impl IntoIterator<Item = &'a mut R>,
) -> BTreeSet<String> {
    let mut ids = BTreeSet::new();
    for record in records {
        record.sift(&mut |print| {
            ids.insert(print.id.clone());
            true
        });
    }
    ids
}

pub fn lead_score(lead: &Lead) -> f32 {
    lead.candidate.as_ref().map_or(0.0, |candidate| candidate.score)
}

/// As stored, with ids only.
pub fn read(records: &mut Records, keys: &Keys, id: &str) -> Result<LiftHistory> {
    let mut history = LiftHistory {
        lift: Some(lifts::find_with_filing(records, keys, id)?),
        searches: under(records, &keys.findings(Finding::Search, id))?,
        verdicts: under(records, &keys.findings(Finding::Verdict, id))?,
        leads: under(records, &keys.findings(Finding::Lead, id))?,
    };
    history.searches.reverse();
    history.leads.sort_by(|a, b| lead_score(b).total_cmp(&lead_score(a)));
    Ok(history)
}

/// Without pairs and histograms, which are most of its size.
pub fn brief(mut history: LiftHistory) -> LiftHistory {
    for result in history.searches.iter_mut().filter_map(|search| search.result.as_mut()) {
        result.histogram = Vec::new();
        result.candidates.iter_mut().for_each(|candidate| candidate.pairs = Vec::new());
    }
    for candidate in history.leads.iter_mut().filter_map(|lead| lead.candidate.as_mut()) {
        candidate.pairs = Vec::new();
    }
    history
}

impl Coordinator {
    /// Fills in the prints that stored records name, and drops what has been deleted.
    pub(super) async fn name_prints<R: NamesPrints>(
        &self,
        cabinet: &Cabinet,
        records: &mut Vec<R>,
    ) -> Result<()> {
        let enrolled = self.enrolled(cabinet, print_ids(&mut *records)).await?;
        let mut name = |print: &mut Print| {
            enrolled.get(&print.id).map(|found| *print = found.clone()).is_some()
        };
        records.retain_mut(|record| record.sift(&mut name));
        Ok(())
    }

    /// An id does not tell its shard, so a print is gone only if every shard says so.
    pub(super) async fn enrolled(
        &self,
        cabinet: &Cabinet,
        ids: BTreeSet<String>,
    ) -> Result<Enrolled> {
        let mut enrolled = Enrolled::new();
        let Some(gallery) = &cabinet.gallery else { return Ok(enrolled) };
        let ids: Vec<_> = ids.iter().map(|id| names::parse_print_id(id)).collect::<Result<_>>()?;
        for ids in ids.chunks(IDS_AT_ONCE) {
            let lookups =
                gallery.shard_numbers().map(|shard| self.shards.lookup(gallery, shard, ids));
            let found = try_join_all(lookups).await?.into_iter().flat_map(|found| found.prints);
            enrolled.extend(found.map(Print::from).map(|print| (print.id.clone(), print)));
        }
        Ok(enrolled)
    }
}
