//! What the re-ranker makes of the listed pairs.

use ridgeline_fingerprint::matcher::{Effort, Matcher};
use ridgeline_fingerprint::{Bits, Template};

/// A map's values are written as signed bytes, in steps of one over this.
const MAP_SCALE: f32 = 32.0;

#[derive(Clone, Copy, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    /// A row for each pair: its number and its raw score.
    Quick,
    Full,
    /// A row for each alignment: the pair's number, the rows and columns of its map, its evidence.
    /// Only an alignment that scores `bar` or more has a map, which is appended to `maps.i8`.
    Evidence {
        bar: f32,
    },
}

#[derive(Default)]
pub struct Tables {
    pub rows: Vec<f32>,
    pub maps: Vec<u8>,
}

impl Tables {
    pub fn add(
        &mut self,
        stage: Stage,
        pair: usize,
        matcher: &Matcher,
        print: &Template,
        index: Bits,
    ) {
        let Template { detail, pose, .. } = print;
        let score = |effort| [pair as f32, matcher.compare(detail, pose, index, effort).raw];
        match stage {
            Stage::Quick => self.rows.extend(score(Effort::QUICK)),
            Stage::Full => self.rows.extend(score(Effort::FULL)),
            Stage::Evidence { bar } => {
                for (evidence, map) in matcher.explain(detail, pose, index, bar) {
                    let (rows, columns) =
                        map.as_ref().map_or((0, 0), |map| (map.rows(), map.columns));
                    self.rows.extend([pair, rows, columns].map(|count| count as f32));
                    self.rows.extend(evidence.0);
                    let cells = map.into_iter().flat_map(|map| map.values);
                    let values = cells.flat_map(Option::unwrap_or_default);
                    self.maps
                        .extend(values.map(|it| ((it * MAP_SCALE).round() as i8).cast_unsigned()));
                }
            }
        }
    }
}
