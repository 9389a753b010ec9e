//! The index scores of a search, as they are kept between its steps.

use std::collections::HashSet;
use std::sync::Arc;

use rayon::prelude::*;
use ridgeline_consensus::Data;
use ridgeline_fingerprint::reduction::{Histogram, Level};
use ridgeline_fingerprint::template::Encoded;
use ridgeline_fingerprint::{Bits, Calibration, IndexChoice, IndexScores, Probe, Votes};
use ridgeline_index::Query;
use ridgeline_proto::peer::ScoredPrint;
use ridgeline_proto::{Bytes, Result};

use super::pool::Cancelled;
use super::rerank::Compared;
use crate::Generation;
use crate::index::Part;
use crate::stored::Row;

pub struct Scores {
    pub probe: Probe,
    pub calibration: Arc<Calibration>,
    pub generation: Generation,
    pub choice: IndexChoice,
    pub query: Query,
    /// The hashes of the subjects whose scores were asked for.
    pub reported: HashSet<u64>,
    pub parts: Vec<ScoredPart>,
}

pub struct ScoredPart {
    pub data: Data,
    pub part: Arc<Part>,
    pub votes: Vec<Votes>,
    /// `None` for a row that is deleted or filtered out.
    pub bits: Vec<Option<Bits>>,
}

/// A print that was scored.
#[derive(Clone, Copy)]
pub struct Hit<'a> {
    pub data: &'a Data,
    pub row: &'a Row,
    pub bits: Bits,
}

impl Hit<'_> {
    pub fn level(&self) -> u32 {
        Level::of(self.bits).0.into()
    }
}

impl Scores {
    pub fn hits(&self) -> impl ParallelIterator<Item = Hit<'_>> {
        self.parts.par_iter().flat_map_iter(|ScoredPart { data, part, bits, .. }| {
            part.rows
                .iter()
                .zip(bits)
                .filter_map(move |(row, bits)| Some(Hit { data, row, bits: (*bits)? }))
        })
    }

    /// Replaces the estimates that reach a level by exact scores.
    pub fn rescore(&mut self, level: u32, cancelled: &Cancelled) -> Result<()> {
        let to_bits = self.calibration.index_bits(&self.probe, self.choice);
        let reaches = |bits: Bits| u32::from(Level::of(bits).0) >= level;
        self.parts.par_iter_mut().try_for_each(|ScoredPart { part, votes, bits, .. }| {
            cancelled.check()?;
            let mut first = 0;
            for segment in part.segments() {
                let mut positions = Vec::from_iter(0..segment.len());
                positions.retain(|position| bits[first + position].is_some_and(reaches));
                for (position, patch) in
                    positions.iter().zip(segment.score_patches(&self.query, &positions))
                {
                    let row = first + position;
                    bits[row] = Some(to_bits(IndexScores::new(patch, votes[row])));
                }
                first += segment.len();
            }
            Ok(())
        })
    }

    /// Encoded.
    pub fn histogram(&self) -> Bytes {
        let bits = self.parts.iter().flat_map(|part| &part.bits).flatten();
        bits.copied().collect::<Histogram>().encode().into()
    }

    pub fn reported(&self) -> Result<Vec<ScoredPrint>> {
        if self.reported.is_empty() {
            return Ok(Vec::new());
        }
        let hits = self.hits().filter(|hit| self.reported.contains(&hit.row.subject));
        hits.filter_map(|hit| Compared::by_index(hit).describe().transpose()).collect()
    }
}
