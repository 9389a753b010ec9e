//! The postings that stay on the disk: those of compact templates, which only `--index mcc` reads.

use ridgeline_consensus::{Data, Result};
use ridgeline_fingerprint::Votes;
use ridgeline_index::{PostingLists, Query, Segment};

use super::build_segment;
use crate::Generation;
use crate::stored::Row;

/// Begins their keys.
pub const POSTINGS: u8 = b'm';

/// A segment is rewritten only to gain or lose rows, so no later one has its key.
pub fn postings_key(generation: Generation, rows: &[Row]) -> Vec<u8> {
    let (first, last) = (rows[0].number, rows[rows.len() - 1].number);
    let numbers = [generation, first, last, rows.len() as u64].map(u64::to_be_bytes);
    [&[POSTINGS], numbers.as_flattened()].concat()
}

/// The votes of a segment that has these rows, and whose postings are not in memory.
pub fn votes_from_disk(
    data: &Data,
    generation: Generation,
    rows: &[Row],
    segment: &Segment,
    query: &Query,
) -> Result<Vec<Votes>> {
    let mut postings = None;
    data.scan_unchecked(&postings_key(generation, rows), |_, bytes| {
        postings = PostingLists::from_bytes(bytes, query).ok();
        Ok(false)
    })?;
    Ok(match postings {
        Some(postings) => segment.votes(query, Some(&postings)),
        // They are damaged, or a merge has replaced them since the search began.
        None => build_segment(data, generation, rows)?.0.votes(query, None),
    })
}
