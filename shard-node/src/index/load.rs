//! Reads a shard's indexes from its segments, rows and newest templates.

use std::collections::BTreeMap;
use std::sync::Arc;

use prost::Message;
use ridgeline_consensus::{Claim, Data, Error, Result};
use ridgeline_index::Segment;

use super::{BYTES_A_PRINT, Body, DERIVED_KEYS, Index, Part};
use crate::stored::{self, Row, StoredSegment};
use crate::{Generation, catalogue};

type Indexes = BTreeMap<Generation, Arc<Index>>;

/// Gives `None` as soon as they outgrow what can be claimed.
pub fn load(data: &Data, claim: &mut Claim) -> Result<Option<Indexes>> {
    match load_stored(data, claim) {
        // Segments are derived, so even a shard's only replica can do without them. If the damage
        // is elsewhere, the second try meets it again.
        Err(damage @ Error::Damaged(_)) => {
            data.write_derived(|changes| {
                DERIVED_KEYS.into_iter().for_each(|kind| changes.delete_range([kind], [kind + 1]));
            })?;
            tracing::warn!(%damage, "building a shard's segments again from its templates");
            load_stored(data, claim)
        }
        loaded => loaded,
    }
}

fn load_stored(data: &Data, claim: &mut Claim) -> Result<Option<Indexes>> {
    let mut live: BTreeMap<(Generation, u64), Row> = BTreeMap::new();
    data.scan(stored::ROWS, b"", |key, value| {
        let row = Row::decode(value)?;
        live.insert((stored::generation_of(key)?, row.number), row);
        Ok(true)
    })?;

    let mut indexes: BTreeMap<Generation, Index> = BTreeMap::new();
    let (mut bytes, mut fits) = (0, true);
    // A segment has its own checksum. Its row numbers have none, and are checked against the rows.
    data.scan_unchecked(stored::SEGMENTS, |key, value| {
        let generation = stored::generation_of(key)?;
        let index = indexes.entry(generation).or_default();
        let (numbers, segment) = decode_segment(value)?;
        check_order(index, &numbers)?;
        let mut rows = Vec::with_capacity(numbers.len());
        for number in numbers {
            rows.push(live.remove(&(generation, number)).unwrap_or_else(|| {
                index.remove(number);
                Row { number, ..Row::default() }
            }));
        }
        let part = Part { rows, body: Body::Sealed(Arc::new(segment)) };
        bytes += part.resident_bytes() as u64;
        index.parts.push(Arc::new(part));
        fits = claim.resize(bytes);
        Ok(fits)
    })?;

    if !fits || !claim.resize(bytes + live.len() as u64 * BYTES_A_PRINT) {
        return Ok(None);
    }
    for ((generation, _), row) in live {
        let template = catalogue::template(data, generation, row.print)?;
        let template = template.ok_or_else(|| Error::damaged("a template is missing"))?;
        let index = indexes.entry(generation).or_default();
        check_order(index, &[row.number])?;
        index.push(row, template.entry);
    }
    Ok(Some(indexes.into_iter().map(|(generation, index)| (generation, Arc::new(index))).collect()))
}

fn decode_segment(value: &[u8]) -> Result<(Vec<u64>, Segment)> {
    let (rows, bytes) = StoredSegment::split(value)?;
    let segment = Segment::from_bytes(bytes).map_err(Error::damaged)?;
    if segment.is_empty() || segment.len() != rows.len() {
        return Err(Error::damaged("a segment does not match its rows"));
    }
    Ok((rows, segment))
}

/// Row numbers rise through the segments and on through the tail. A damaged one breaks that order, or
/// leaves its row to a tail that begins too early.
fn check_order(index: &Index, next: &[u64]) -> Result<()> {
    let last = index.parts.last().and_then(|part| part.rows.last()).map(|row| &row.number);
    if !last.into_iter().chain(next).is_sorted_by(|a, b| a < b) {
        return Err(Error::damaged("the rows of a segment are out of order"));
    }
    Ok(())
}
