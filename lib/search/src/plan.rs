//! A search's options, checked and with their defaults filled in.

use std::collections::BTreeSet;

use ridgeline_fingerprint::calibration::Curve;
use ridgeline_fingerprint::reduction::{Bounds, Histogram, Rule, Shortlist};
use ridgeline_fingerprint::{Bits, Calibration};
use ridgeline_formats::finger;
use ridgeline_proto::peer::{Condition, RerankRequest, RescoreRequest, ScoredIndex, ScoredPrint};
use ridgeline_proto::v1::{Index, SearchOptions};
use ridgeline_proto::{Result, invalid};

const DEFAULT_TOP: u32 = 20;
const MAX_CONDITIONS: usize = 1000;
/// However few prints pass the conditions on attributes, this many of them are compared.
const MIN_FILTERED_SHORTLIST: u64 = 100;

#[derive(Clone)]
pub struct Plan {
    pub top: u32,
    /// `None` leaves it to the probe's file.
    pub fingers: Option<Vec<u8>>,
    pub subjects: Vec<String>,
    pub report_subjects: Vec<String>,
    pub conditions: Vec<Condition>,
    pub hide_attributes: bool,
    pub index: ScoredIndex,
    pub rerank: bool,
    pub rule: Rule,
    pub bounds: Bounds,
    pub allow_partial: bool,
    pub histogram: bool,
}

impl Plan {
    pub fn new(options: SearchOptions) -> Result<Self> {
        let default = Bounds::default();
        let min = options.min_shortlist.unwrap_or(default.min);
        let bounds = Bounds { min, max: options.max_shortlist.unwrap_or(default.max.max(min)) };
        if options.top == Some(0) || bounds.max == 0 {
            return Err(invalid("top and the longest shortlist must be at least 1"));
        }
        let fingers =
            options.fingers.iter().map(|code| finger::parse(&code.to_string()).map_err(invalid));
        let fingers: BTreeSet<_> = fingers.collect::<Result<_>>()?;
        if options.r#where.len() > MAX_CONDITIONS {
            return Err(invalid(format!("a search has up to {MAX_CONDITIONS} conditions")));
        }
        Ok(Self {
            conditions: options
                .r#where
                .iter()
                .map(|text| condition(text))
                .collect::<Result<_>>()?,
            hide_attributes: options.hide_attributes,
            top: options.top.unwrap_or(DEFAULT_TOP),
            fingers: (!fingers.is_empty()).then(|| Vec::from_iter(fingers)),
            subjects: options.subjects,
            report_subjects: options.report_subjects,
            index: match Index::try_from(options.index)
                .map_err(|_| invalid("there is no such index"))?
            {
                Index::Fused => ScoredIndex::Fused,
                Index::Patch => ScoredIndex::Patch,
                Index::Mcc => ScoredIndex::Mcc,
                Index::Descriptor => ScoredIndex::Descriptor,
            },
            rerank: !options.no_rerank,
            rule: if options.reduce.is_empty() {
                Rule::default()
            } else {
                options.reduce.parse().map_err(invalid)?
            },
            bounds,
            allow_partial: options.allow_partial,
            histogram: options.histogram,
        })
    }

    /// The defaults, with this filter on fingers.
    pub fn for_fingers(fingers: &[u32]) -> Result<Self> {
        Self::new(SearchOptions { fingers: fingers.to_vec(), ..SearchOptions::default() })
    }

    /// The filter, which is empty for any finger. A probe whose finger is unknown may be any.
    pub fn fingers_for(&self, marked_in_file: &[u8]) -> Vec<u32> {
        let fingers = self.fingers.as_deref().unwrap_or(marked_in_file);
        if fingers.contains(&finger::UNKNOWN) {
            Vec::new()
        } else {
            fingers.iter().copied().map(u32::from).collect()
        }
    }

    /// The plan for a gallery of which the conditions let only a part pass. The default lower bound
    /// shrinks, so the search is quicker, but it still covers every passing print that the bound would
    /// have kept without the conditions. It does so twice over, since these scores are estimates.
    pub fn for_passing(&self, passing: &Histogram, mut all: Histogram) -> Self {
        let mut plan = self.clone();
        if all.total() > 0 && self.shrinks_with_conditions() {
            all.merge(passing);
            let kept = passing.at_least(Shortlist::new(0, self.bounds, &all).cutoff.level);
            let needed = (2 * kept).max(MIN_FILTERED_SHORTLIST).max(self.top.into());
            plan.bounds.min = needed.min(self.bounds.min);
        }
        plan
    }

    /// Whether [`Self::for_passing`] has a use for the scores of the prints that do not pass.
    pub fn shrinks_with_conditions(&self) -> bool {
        self.bounds.min == Bounds::default().min
    }

    /// Takes out of a row what the caller does not want to see.
    pub fn hide(&self, row: &mut ScoredPrint) {
        if let Some(print) = row.print.as_mut().filter(|_| self.hide_attributes) {
            print.attributes.clear();
        }
    }

    /// The curve of the final scores.
    pub fn curve<'a>(&self, calibration: &'a Calibration) -> Result<&'a Curve> {
        let of_index = match self.index {
            ScoredIndex::Fused => &calibration.fused,
            ScoredIndex::Patch => &calibration.patch,
            ScoredIndex::Mcc => &calibration.mcc,
            ScoredIndex::Descriptor => calibration.descriptor.as_ref().ok_or_else(|| {
                invalid("this gallery's models have no descriptor index; `reenroll` adds it")
            })?,
        };
        Ok(if self.rerank { &calibration.reranked } else { of_index })
    }

    pub fn cut(&self, scores: &Histogram, iq: Bits, margin: Bits) -> Shortlist {
        Shortlist::new(self.rule.keeps(scores, iq, margin), self.bounds, scores)
    }

    /// Whether a shortlist with no lead is followed by a longer one. Only the IQ rules guess at the
    /// mate's score, and only the re-ranker can show that they guessed wrong.
    pub fn widens(&self) -> bool {
        self.rerank && matches!(self.rule, Rule::IqThreshold | Rule::IqRank)
    }

    /// `shortlist` was cut from the estimates.
    pub fn rescoring(&self, shortlist: &Shortlist, estimates: &Histogram) -> RescoreRequest {
        let screened = shortlist.screened(estimates).filter(|_| self.rerank);
        RescoreRequest {
            level: shortlist.rescored(estimates).0.into(),
            screened_level: screened.map(|level| level.0.into()),
            ..RescoreRequest::default()
        }
    }

    pub fn reranking(&self, shortlist: &Shortlist) -> RerankRequest {
        RerankRequest {
            level: shortlist.cutoff.level.0.into(),
            ties: shortlist.cutoff.ties,
            thorough_level: shortlist.thorough.0.into(),
            min_screen_score: shortlist.min_screen_score.0.into(),
            top: self.top,
            rerank: self.rerank,
            ..RerankRequest::default()
        }
    }
}

fn condition(text: &str) -> Result<Condition> {
    match text.split_once('=').map(|(name, value)| (name.trim(), value.trim())) {
        Some((name, value)) if !name.is_empty() && !value.is_empty() => {
            Ok(Condition { name: name.into(), value: value.into() })
        }
        _ => Err(invalid(format!("the condition {text:?} is not NAME=VALUE, such as sex=F"))),
    }
}

#[cfg(test)]
mod tests {
    use ridgeline_fingerprint::reduction::Level;

    use super::*;

    #[test]
    fn the_requests_fingers_win_over_the_files_and_unknown_means_any() {
        assert_eq!(Plan::for_fingers(&[]).unwrap().fingers_for(&[3]), [3]);
        assert_eq!(Plan::for_fingers(&[12, 2]).unwrap().fingers_for(&[3]), [2, 6]);
        assert!(Plan::for_fingers(&[0, 2]).unwrap().fingers_for(&[3]).is_empty());
        assert!(Plan::for_fingers(&[13]).is_err() && Plan::for_fingers(&[258]).is_err());
    }

    #[test]
    fn a_long_shortlist_is_screened_only_for_the_re_ranker() {
        let scores = Histogram::from_bins((0..1000).map(|level| (Level(level), 100)));
        let shortlist = Shortlist::new(16_000, Bounds::default(), &scores);
        let plan =
            |no_rerank| Plan::new(SearchOptions { no_rerank, ..Default::default() }).unwrap();
        assert_eq!(plan(true).rescoring(&shortlist, &scores).screened_level, None);
        assert_eq!(plan(false).rescoring(&shortlist, &scores).screened_level, Some(830));
        assert_eq!(
            plan(false).reranking(&shortlist.with_screen_scores(&scores)).min_screen_score,
            970
        );
    }

    #[test]
    fn conditions_shorten_the_shortlist_only_by_prints_that_fail_them() {
        let scores = |levels: std::ops::Range<u16>, prints| {
            Histogram::from_bins(levels.map(|level| (Level(level), prints)))
        };
        let plan = Plan::new(SearchOptions::default()).unwrap();
        let bound = |passing, excluded| plan.for_passing(&passing, excluded).bounds.min;
        assert_eq!(bound(scores(0..1000, 1), scores(0..1000, 9)), 100);
        assert_eq!(bound(scores(1000..2000, 1), scores(0..1000, 9)), 500, "all the best pass");
        assert_eq!(bound(scores(0..1000, 1), Histogram::default()), 500);
    }

    #[test]
    fn a_lower_bound_past_the_default_upper_one_is_obeyed() {
        let plan = Plan::new(SearchOptions { min_shortlist: Some(50_000), ..Default::default() });
        assert_eq!(plan.unwrap().bounds, Bounds { min: 50_000, max: 50_000 });
    }
}
