//! Seals full tails, merges small segments and drops deleted prints, away from the Raft thread.

use std::ops::Range;
use std::sync::Arc;

use prost::Message;
use ridgeline_consensus::{Result, View};
use ridgeline_index::{FULL_PRINTS, SEAL_PRINTS};

use crate::index::{Body, Index, Part, build_segment, postings_key};
use crate::stored::{self, Row, StoredSegment};
use crate::{Generation, Shard};

/// A segment of up to this many prints is merged with its neighbours, once they make a full one.
const SMALL_PRINTS: usize = FULL_PRINTS / 4;

/// What planning needs to know of a part.
#[derive(Clone, Copy)]
struct Shape {
    sealed: bool,
    rows: usize,
    removed: usize,
}

/// Rewrites some parts if that is due, and says whether it was. A segment is due once more than
/// the share `tolerated` of it is deleted.
pub fn step(view: &View<Shard>, tolerated: f32) -> Result<bool> {
    let _turn = view.machine.upkeep.lock().unwrap();
    for (generation, index) in view.machine.contents().indexes {
        if let Some(parts) = plan(&shapes(&index), tolerated) {
            return rewrite(view, generation, &index, parts).map(|()| true);
        }
    }
    Ok(false)
}

fn shapes(index: &Index) -> Vec<Shape> {
    let mut shapes: Vec<_> = (index.parts.iter())
        .map(|part| Shape {
            sealed: matches!(part.body, Body::Sealed(_)),
            rows: part.rows.len(),
            removed: 0,
        })
        .collect();
    for &row in index.removed.iter() {
        let after = index.parts.partition_point(|part| part.rows[0].number <= row);
        shapes[after.saturating_sub(1)].removed += 1;
    }
    shapes
}

/// The parts to make one segment of next.
fn plan(parts: &[Shape], tolerated: f32) -> Option<Range<usize>> {
    let is_due = |part: &Shape| match part.sealed {
        false => part.rows >= SEAL_PRINTS,
        true => part.removed as f32 > tolerated * part.rows as f32,
    };
    if let Some(part) = parts.iter().position(is_due) {
        return Some(part..part + 1);
    }
    let (mut first, mut rows) = (0, 0);
    for (number, part) in parts.iter().enumerate() {
        rows += part.rows;
        if !part.sealed || part.rows > SMALL_PRINTS {
            (first, rows) = (number + 1, 0);
        } else if rows > FULL_PRINTS - SEAL_PRINTS {
            return Some(first..number + 1);
        }
    }
    None
}

/// The parts are sealed or full, so none of them changes meanwhile, and new ones only follow.
fn rewrite(
    view: &View<Shard>,
    generation: Generation,
    index: &Index,
    range: Range<usize>,
) -> Result<()> {
    let parts = &index.parts[range.clone()];
    let (rows, dropped): (Vec<Row>, Vec<Row>) =
        parts.iter().flat_map(|part| &part.rows).partition(|row| index.is_live(row));
    let (mut segment, is_compact) = build_segment(&view.data, generation, &rows)?;
    let postings = segment.postings.take_if(|_| is_compact);

    view.data.write_derived(|changes| {
        for part in parts {
            changes.delete(stored::segment_key(generation, part.rows[0].number));
            changes.delete(postings_key(generation, &part.rows));
        }
        let Some(first) = rows.first() else { return };
        let numbers = rows.iter().map(|row| row.number).collect();
        let value = StoredSegment { rows: numbers, segment: segment.to_bytes() }.encode_to_vec();
        changes.put(stored::segment_key(generation, first.number), value);
        if let Some(postings) = postings {
            changes.put(postings_key(generation, &rows), postings.to_bytes());
        }
    })?;

    let body = Body::Sealed(Arc::new(segment));
    let part = (!rows.is_empty()).then(|| Arc::new(Part { rows, body }));
    view.machine.change(None, |contents| {
        let index = contents.index_mut(generation);
        index.parts.splice(range, part);
        for row in dropped {
            Arc::make_mut(&mut index.removed).remove(&row.number);
        }
    });
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sealed(rows: usize) -> Shape {
        Shape { sealed: true, rows, removed: 0 }
    }

    #[test]
    fn a_growing_shard_ends_in_full_segments_and_few_small_ones() {
        let mut parts = Vec::new();
        for _ in 0..39 {
            parts.push(Shape { sealed: false, ..sealed(SEAL_PRINTS) });
            while let Some(range) = plan(&parts, 0.25) {
                let rows = parts[range.clone()].iter().map(|part| part.rows).sum();
                parts.splice(range, [sealed(rows)]);
            }
        }
        let rows: Vec<_> = parts.iter().map(|part| part.rows).collect();
        assert_eq!(rows, [[8192; 2].as_slice(), &[512; 7]].concat());
    }

    #[test]
    fn a_segment_is_rewritten_once_too_much_of_it_is_deleted() {
        let parts = [sealed(8192), Shape { removed: 1, ..sealed(8192) }];
        assert_eq!(plan(&parts, 0.25), None);
        assert_eq!(plan(&parts, 0.0), Some(1..2));
    }

    #[test]
    fn a_tail_that_is_still_growing_is_left_alone() {
        let growing = Shape { sealed: false, rows: 100, removed: 100 };
        assert_eq!(plan(&[sealed(512), sealed(512), sealed(512), growing], 0.0), None);
    }
}
