//! Saved searches and leads, which are stored with the ids of their prints only.

use std::collections::BTreeSet;

use ridgeline_proto::v1::{Candidate, Lead, LiftHistory, Print, QueuedLead, SavedSearch};

/// A record that names gallery prints.
pub trait NamesPrints {
    /// Shows each print to `keep`, which may change it, and drops those that it refuses. Says
    /// whether anything of the record is left.
    fn sift(&mut self, keep: &mut dyn FnMut(&mut Print) -> bool) -> bool;
}

impl NamesPrints for Candidate {
    fn sift(&mut self, keep: &mut dyn FnMut(&mut Print) -> bool) -> bool {
        // A stored record must not outlast the erasure of the person.
        self.attributes.clear();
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

/// Without pairs, histograms, charts and past markings, which are most of its size.
pub fn brief(mut history: LiftHistory) -> LiftHistory {
    for result in history.searches.iter_mut().filter_map(|search| search.result.as_mut()) {
        result.histogram = Vec::new();
        result.candidates.iter_mut().for_each(|candidate| candidate.pairs = Vec::new());
    }
    for entry in &mut history.entries {
        (entry.marking, entry.chart) = (None, None);
    }
    for candidate in history.leads.iter_mut().filter_map(|lead| lead.candidate.as_mut()) {
        candidate.pairs = Vec::new();
    }
    history
}

impl NamesPrints for QueuedLead {
    fn sift(&mut self, keep: &mut dyn FnMut(&mut Print) -> bool) -> bool {
        self.lead.as_mut().is_some_and(|lead| lead.sift(keep))
    }
}
