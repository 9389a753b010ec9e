//! The first step: gives every print its index score, or an estimate of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use rayon::prelude::*;
use ridgeline_consensus::{Claim, Data, StateMachine, View};
use ridgeline_fingerprint::reduction::Histogram;
use ridgeline_fingerprint::template::Encoded;
use ridgeline_fingerprint::{Bits, Calibration, IndexChoice, IndexScores, Probe};
use ridgeline_index::Query;
use ridgeline_proto::peer::{FailedShard, ScoreRequest, ScoreResponse, ScoredIndex, ScoredShard};
use ridgeline_proto::{Code, Result};

use super::filter::{Filter, met_conditions};
use super::pool::Cancelled;
use super::scores::{ScoredPart, Scores};
use crate::attributes::TagTable;
use crate::index::{Index, Part, votes_from_disk};
use crate::stored::{Row, subject_hash};
use crate::{Generation, Shard};

/// One shard's part in a scan.
struct Scanned {
    data: Data,
    index: Arc<Index>,
    tags: Arc<TagTable>,
    /// The rows up to this one are left out.
    after: u64,
}

/// `views` has each shard of the request after its read barrier. The handle is left to the caller.
pub fn score(
    request: ScoreRequest,
    calibration: Arc<Calibration>,
    views: Vec<ridgeline_consensus::Result<View<Shard>>>,
    claim: Claim,
    cancelled: &Cancelled,
) -> Result<(Scores, ScoreResponse)> {
    let mut response = ScoreResponse::default();
    let mut indexes = Vec::new();
    for (&shard, view) in request.shards.iter().zip(views) {
        let after = request.after_rows.get(&shard).copied().unwrap_or(0);
        match view.map_err(Into::into).and_then(|view| whole_index(view, request.generation, after))
        {
            Ok(scanned) => {
                response.scored.push(ScoredShard { shard, prints: scanned.index.prints() });
                indexes.push(scanned);
            }
            Err(error) => response.failed.push(FailedShard { shard, cause: error.message }),
        }
    }
    let probe = Probe::decode(&request.probe).map_err(|error| Code::Invalid.because(error))?;
    let choice = match request.index() {
        ScoredIndex::Fused => IndexChoice::Fused,
        ScoredIndex::Patch => IndexChoice::Patch,
        ScoredIndex::Mcc => IndexChoice::Mcc,
        ScoredIndex::Descriptor => IndexChoice::Descriptor,
    };
    let mut scores = Scores {
        query: Query::new(&probe, calibration.index_settings(choice)),
        generation: request.generation,
        reported: hashes(&request.report_subjects),
        parts: Vec::new(),
        compared: Default::default(),
        probe,
        calibration,
        choice,
        claim,
    };
    let excluded: Vec<Vec<Bits>>;
    (scores.parts, excluded) = estimate(&scores, &Filter::of(&request), &indexes, cancelled)?;
    let excluded: Histogram = excluded.into_iter().flatten().collect();
    response.excluded = (excluded.total() > 0).then(|| excluded.encode().into());
    let tags = Vec::from_iter(indexes.iter().map(|scanned| &*scanned.tags));
    response.met_conditions = met_conditions(&request.conditions, &tags);
    response.estimated = scores.query.reads_patches();
    if response.estimated && !request.estimate {
        scores.rescore(0, cancelled)?;
        response.estimated = false;
    }
    (response.histogram, response.reported) = (scores.histogram(), scores.reported()?);
    Ok((scores, response))
}

/// Fails unless every print of the shard is in the generation's index.
fn whole_index(view: View<Shard>, generation: Generation, after: u64) -> Result<Scanned> {
    view.data.check()?;
    let contents = view.machine.contents();
    view.machine.fits()?;
    let index = contents.indexes.get(&generation).cloned().unwrap_or_default();
    let (indexed, prints) = (index.prints(), contents.totals.prints);
    if indexed != prints {
        let cause =
            format!("only {indexed} of its {prints} prints have a template of these models");
        return Err(Code::Refused.because(cause));
    }
    Ok(Scanned { tags: view.machine.tags.clone(), data: view.data, index, after })
}

/// Also gives the scores of the prints that only the conditions kept out.
fn estimate(
    Scores { probe, calibration, generation, choice, query, .. }: &Scores,
    filter: &Filter,
    indexes: &[Scanned],
    cancelled: &Cancelled,
) -> Result<(Vec<ScoredPart>, Vec<Vec<Bits>>)> {
    let to_bits = calibration.index_bits(probe, *choice);
    let parts: Vec<_> = indexes
        .iter()
        .flat_map(|scanned| scanned.index.parts.iter().map(move |part| (scanned, part)))
        .collect();
    let score_part = |(Scanned { data, index, tags, after }, part): (&Scanned, &Arc<Part>)| {
        cancelled.check()?;
        let is_wanted = |row: &Row| row.number > *after && filter.passes(row) && index.is_live(row);
        let mut wanted = Vec::from_iter(part.rows.iter().map(is_wanted));
        let excluded = filter.excluded(&part.rows, tags);
        excluded.iter().for_each(|&at| wanted[at] &= filter.scores_excluded);
        if excluded.len() == part.rows.len() || !wanted.contains(&true) {
            return Ok(None);
        }
        let (mut patches, mut votes) = (Vec::new(), Vec::new());
        for segment in part.segments(query) {
            patches.extend(segment.estimate_patches(query));
            votes.extend(if query.reads_postings() && segment.postings.is_none() {
                votes_from_disk(data, *generation, &part.rows, segment, query)?
            } else {
                segment.wanted_votes(query, None, &wanted[votes.len()..])
            });
        }
        let scores =
            patches.iter().zip(&votes).map(|(&patch, &votes)| IndexScores::new(patch, votes));
        let mut bits =
            Vec::from_iter(scores.zip(wanted).map(|(it, wanted)| wanted.then(|| to_bits(it))));
        let excluded = Vec::from_iter(excluded.into_iter().filter_map(|at| bits[at].take()));
        let scored = ScoredPart {
            data: data.clone(),
            part: part.clone(),
            votes,
            bits,
            screen_scores: Vec::new(),
        };
        Ok(Some((scored, excluded)))
    };
    parts.into_par_iter().with_max_len(1).map(score_part).filter_map(Result::transpose).collect()
}

fn hashes(subjects: &[String]) -> Vec<u64> {
    Vec::from_iter(BTreeSet::from_iter(subjects.iter().map(|subject| subject_hash(subject))))
}
