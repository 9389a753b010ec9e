//! Error rate against penetration rate for each reduction rule, as in Gu's Figure 8.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::Serialize;

use crate::criterion::Criterion;
use crate::statistics::mean;
use crate::trial::{Scores, Trial};

/// In the open set, one probe in this many has its mate in the gallery.
const FOLDS: usize = 5;
const SHUFFLES: usize = 40;
/// The error rates at which the rules are compared.
pub(crate) const ERROR_LIMITS: [f64; 4] = [0.01, 0.02, 0.05, 0.1];

/// One rule's curve.
#[derive(Clone, Debug, Serialize)]
pub struct TradeOff {
    pub rule: Criterion,
    /// For each limit on the error rate, the setting with the shortest lists that meets it.
    pub at_error: Vec<Comparison>,
    /// Each setting at which the error rate falls.
    pub curve: Vec<Operation>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Comparison {
    pub limit: f64,
    /// `None` when no setting meets the limit.
    pub best: Option<Operation>,
}

/// A rule at one setting.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Operation {
    pub setting: f32,
    /// The share of mated probes whose mate is not kept.
    pub error: f64,
    /// The mean share of the gallery that is kept.
    pub penetration: f64,
    /// The middle 95% of the splits' penetration rates. Only the open set has splits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spread: Option<(f64, f64)>,
}

/// Every probe that has a mate is searched with it.
pub(crate) fn closed_set(trials: &[Trial]) -> Vec<TradeOff> {
    let mated: Vec<_> = trials.iter().filter(|trial| trial.truth.mated).collect();
    trade_offs(&mated, &[vec![true; mated.len()]])
}

/// In each split, a fifth of the probes keep their mates and the others lose them. Probes that
/// never had a mate take places among those others, as far as there is room.
pub(crate) fn open_set(trials: &[Trial]) -> Vec<TradeOff> {
    let all: Vec<_> = trials.iter().collect();
    let mut mated: Vec<_> = (0..all.len()).filter(|&index| all[index].truth.mated).collect();
    let folds = (FOLDS * mated.len()).div_ceil(all.len().max(1)).max(1);
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let mut splits = Vec::new();
    for _ in 0..SHUFFLES {
        mated.shuffle(&mut random);
        for fold in 0..folds {
            let mut keeps_mate = vec![false; all.len()];
            mated.iter().skip(fold).step_by(folds).for_each(|&index| keeps_mate[index] = true);
            splits.push(keeps_mate);
        }
    }
    trade_offs(&all, &splits)
}

/// A split says which trials have their mate. Every mated trial has it in equally many splits, so
/// the error rate over all splits is the error rate over the mated trials.
fn trade_offs(trials: &[&Trial], splits: &[Vec<bool>]) -> Vec<TradeOff> {
    let trade_off = |rule: Criterion| {
        let mut curve: Vec<Operation> = Vec::new();
        for (step, setting) in rule.settings().into_iter().enumerate() {
            let mated = trials.iter().filter(|trial| trial.truth.mated);
            let missed =
                |trial: &&Trial| !trial.index_keeps(|scores| kept(scores, rule, step, true));
            let error = mean(mated.map(missed).map(f64::from));
            if error < curve.last().map_or(f64::INFINITY, |last| last.error) {
                let rates = splits.iter().map(|split| penetration(trials, split, rule, step));
                let mut rates: Vec<_> = rates.collect();
                rates.sort_by(f64::total_cmp);
                let tail = rates.len() / 40;
                let spread =
                    (rates.len() > 1).then(|| (rates[tail], rates[rates.len() - 1 - tail]));
                curve.push(Operation {
                    setting,
                    error,
                    penetration: mean(rates.into_iter()),
                    spread,
                });
            }
        }
        let best = |limit| curve.iter().find(|operation| operation.error <= limit).copied();
        let at_error = ERROR_LIMITS.map(|limit| Comparison { limit, best: best(limit) }).into();
        TradeOff { rule, at_error, curve }
    };
    Criterion::ALL.map(trade_off).into()
}

fn penetration(trials: &[&Trial], split: &[bool], rule: Criterion, step: usize) -> f64 {
    mean(trials.iter().zip(split).filter_map(|(trial, &with_mate)| {
        let scores = trial.scores.as_ref()?;
        Some(scores.penetration(kept(scores, rule, step, with_mate)))
    }))
}

fn kept(scores: &Scores, rule: Criterion, step: usize, with_mate: bool) -> u64 {
    match (rule, with_mate) {
        (Criterion::Ideal, true) => scores.index_rank.unwrap_or(0),
        (Criterion::Ideal, false) => 0,
        (_, true) => scores.with_mate.0[rule as usize][step].into(),
        (_, false) => scores.without_mate.0[rule as usize][step].into(),
    }
}
