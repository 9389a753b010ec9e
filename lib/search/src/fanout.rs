//! Puts one probe to one replica of every shard, and retries only the shards that fail.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use ridgeline_fingerprint::Calibration;
use ridgeline_fingerprint::reduction::Histogram;
use ridgeline_fingerprint::template::Encoded;
use ridgeline_proto::peer::{
    Condition, RerankRequest, RescoreRequest, RescoreResponse, ScoreRequest, ScoredPrint,
};
use ridgeline_proto::retry::failover_backoff;
use ridgeline_proto::{Code, Error, Result};

use crate::shards::{Shards, unavailable};

/// How often a shard whose handle is lost is scored again.
const MAX_RESCANS: usize = 3;

/// Some shards that one node has scored, and holds under a handle.
struct Part {
    node: u64,
    handle: u64,
    shards: Vec<u32>,
    /// Before the filters.
    prints: u64,
    scores: Histogram,
    /// Of the scanned prints that only the conditions on attributes kept out.
    excluded: Histogram,
    met_conditions: Vec<u32>,
    /// Of the prints that were screened.
    screen_scores: Histogram,
    /// The scan gave estimates.
    estimated: bool,
    /// The fan-out's latest rescoring has yet to be applied to it.
    awaits_rescoring: bool,
    reported: Vec<ScoredPrint>,
}

/// What the shards that answered every round found.
#[derive(Default)]
pub struct Findings {
    pub scores: Histogram,
    pub reported: Vec<ScoredPrint>,
    pub best: Vec<ScoredPrint>,
    pub ties: Vec<ScoredPrint>,
    pub missing: Vec<u32>,
    screened_out: u64,
    screened_out_ties: BTreeSet<u64>,
    prints: u64,
}

impl Findings {
    /// How many prints of the shortlist the screen stopped. Of the ties, the lowest ids pass.
    pub fn screened_out(&self, passing_ties: u64) -> u64 {
        let ties =
            BTreeSet::from_iter(self.ties.iter().filter_map(|tie| Some(tie.print.as_ref()?.id)));
        let passing = ties.iter().take(passing_ties as usize);
        self.screened_out + passing.filter(|id| self.screened_out_ties.contains(id)).count() as u64
    }
}

/// One probe's scores on the shard nodes. The steps are `score`, `rescore` and `rerank`; the last
/// two can be repeated on the same scores if the re-ranking asks to `keep` them.
pub struct Fanout<'a> {
    shards: &'a dyn Shards,
    request: ScoreRequest,
    allow_partial: bool,
    parts: Vec<Part>,
    /// The second round, once the whole gallery has been seen.
    rescoring: Option<RescoreRequest>,
    /// The shards given up on, each with its last failure.
    missing: BTreeMap<u32, Error>,
}

impl<'a> Fanout<'a> {
    /// The request's shards, generation and calibration are filled in here.
    pub fn new(
        shards: &'a dyn Shards,
        request: ScoreRequest,
        calibration: &Calibration,
        allow_partial: bool,
    ) -> Self {
        let calibration =
            serde_json::to_vec(calibration).expect("a calibration is plain data").into();
        let request = ScoreRequest { generation: shards.generation(), calibration, ..request };
        Self {
            shards,
            request,
            allow_partial,
            parts: Vec::new(),
            rescoring: None,
            missing: BTreeMap::new(),
        }
    }

    /// The index scores of the whole gallery.
    pub async fn score(&mut self) -> Result<Histogram> {
        self.score_shards((0..self.shards.groups().len() as u32).collect()).await?;
        Ok(self.merged(|part| &part.scores))
    }

    /// After `score`: the scores of the prints that only the conditions on attributes kept out.
    pub fn excluded(&self) -> Histogram {
        self.merged(|part| &part.excluded)
    }

    /// After `score`: a note for each condition whose value no subject has. It may be mistyped, and
    /// would then hide a mate.
    pub fn notes(&self) -> Vec<String> {
        let met = BTreeSet::from_iter(self.parts.iter().flat_map(|part| &part.met_conditions));
        let unmet = (0..).zip(&self.request.conditions).filter(|(at, _)| !met.contains(at));
        let note = |(_, Condition { name, value }): (u32, &Condition)| {
            format!("no subject has {name}={value}; check the spelling of this condition")
        };
        unmet.map(note).collect()
    }

    /// Replaces the best estimates by exact scores. Gives the index scores and the screen scores of
    /// the whole gallery. A later call must not name a higher level, since exact scores stay.
    pub async fn rescore(&mut self, request: RescoreRequest) -> Result<(Histogram, Histogram)> {
        self.rescoring = Some(request);
        self.parts.iter_mut().for_each(|part| part.awaits_rescoring = part.estimated);
        self.apply_rescoring().await?;
        Ok((self.merged(|part| &part.scores), self.merged(|part| &part.screen_scores)))
    }

    /// Compares the prints that pass the request's cut-off. It spends the scores, unless the request
    /// says to `keep` them; then a later re-ranking or [`Self::release`] must spend them.
    pub async fn rerank(&mut self, request: RerankRequest) -> Result<Findings> {
        let (mut found, mut answered, shards) = (Findings::default(), Vec::new(), self.shards);
        for rescans_left in (0..=MAX_RESCANS).rev() {
            let rerank = |node, handle| shards.rerank(node, RerankRequest { handle, ..request });
            let (answers, lost) = follow_up(std::mem::take(&mut self.parts), rerank).await?;
            for (part, answer) in answers {
                found.scores.merge(&part.scores);
                found.prints += part.prints;
                found.reported.extend_from_slice(&part.reported);
                found.best.extend(answer.best);
                found.ties.extend(answer.ties);
                found.screened_out += answer.screened_out;
                found.screened_out_ties.extend(answer.screened_out_ties);
                answered.push(part);
            }
            if lost.is_empty() || rescans_left == 0 {
                self.give_up(lost)?;
                break;
            }
            // A score is a pure function of probe and print, so another replica gives the same ones.
            self.score_shards(lost.into_keys().collect()).await?;
            self.apply_rescoring().await?;
        }
        self.parts = answered;
        found.reported.sort_by_key(|scored| scored.print.as_ref().map(|print| print.id));
        Ok(Findings { missing: self.missing.keys().copied().collect(), ..found })
    }

    /// Frees scores that will not be re-ranked. A node that cannot be told lets them expire.
    pub async fn release(self) {
        let spend =
            |node, handle| self.shards.rerank(node, RerankRequest { handle, ..Default::default() });
        _ = follow_up(self.parts, spend).await;
    }

    /// Having searched no print at all must never read as "no candidate".
    pub(crate) fn check_not_empty(&self, found: &Findings) -> Result<()> {
        let cause = match (found.scores.total(), found.prints) {
            (1.., _) => return Ok(()),
            (0, 0) => format!("the gallery {:?} holds no prints", self.shards.gallery()),
            (0, _) => {
                "no print in the gallery passes the filters on fingers, subjects and attributes"
                    .into()
            }
        };
        Err(self.absence().unwrap_or(Code::Refused.because(cause)))
    }

    async fn apply_rescoring(&mut self) -> Result<()> {
        let (Some(request), shards) = (self.rescoring, self.shards) else { return Ok(()) };
        for rescans_left in (0..=MAX_RESCANS).rev() {
            let parts = self.parts.extract_if(.., |part| part.awaits_rescoring).collect();
            let rescore = |node, handle| shards.rescore(node, RescoreRequest { handle, ..request });
            let (answers, lost) = follow_up(parts, rescore).await?;
            for (part, RescoreResponse { handle, histogram, reported, screen_scores }) in answers {
                let scores = decoded(&histogram)?;
                let screen_scores =
                    screen_scores.as_deref().map(decoded).transpose()?.unwrap_or_default();
                self.parts.push(Part {
                    handle,
                    scores,
                    screen_scores,
                    reported,
                    awaits_rescoring: false,
                    ..part
                });
            }
            if lost.is_empty() || rescans_left == 0 {
                return self.give_up(lost);
            }
            self.score_shards(lost.into_keys().collect()).await?;
        }
        Ok(())
    }

    fn merged(&self, histogram: fn(&Part) -> &Histogram) -> Histogram {
        Histogram::from_bins(self.parts.iter().flat_map(|part| histogram(part).bins()))
    }

    async fn score_shards(&mut self, mut pending: BTreeSet<u32>) -> Result<()> {
        let mut backoff = failover_backoff();
        loop {
            let replicas: BTreeMap<_, _> =
                pending.iter().map(|&shard| (shard, self.shards.replicas(shard))).collect();
            let mut failures = BTreeMap::new();
            // Each round asks every pending shard of its next replica, with one call to each node.
            for choice in 0..replicas.values().map(Vec::len).max().unwrap_or(0) {
                let mut by_node = BTreeMap::<u64, Vec<u32>>::new();
                for &shard in &pending {
                    if let Some(&node) = replicas[&shard].get(choice) {
                        by_node.entry(node).or_default().push(shard);
                    }
                }
                let calls = by_node.iter().map(|(&node, shards)| self.score_on(node, shards));
                for answer in join_all(calls).await {
                    let (part, failed) = answer?;
                    pending.retain(|shard| {
                        !part.as_ref().is_some_and(|part| part.shards.contains(shard))
                    });
                    self.parts.extend(part);
                    // The first choice was the likeliest replica, so its failure says the most.
                    failed
                        .into_iter()
                        .for_each(|(shard, error)| _ = failures.entry(shard).or_insert(error));
                }
            }
            failures.retain(|shard, _| pending.contains(shard));
            let overloaded = failures.values().any(|error| error.code == Code::Overloaded);
            match backoff.next().filter(|_| !pending.is_empty() && !overloaded) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return self.give_up(failures),
            }
        }
    }

    /// Every shard asked for is either in the part or among the failures.
    async fn score_on(
        &self,
        node: u64,
        shards: &[u32],
    ) -> Result<(Option<Part>, Vec<(u32, Error)>)> {
        let groups = self.shards.groups();
        let group = |shard: u32| groups[shard as usize];
        let request = ScoreRequest {
            shards: shards.iter().copied().map(group).collect(),
            ..self.request.clone()
        };
        let answer = match self.shards.score(node, request).await {
            Ok(answer) => answer,
            Err(error) if error.is_replica_fault() => {
                return Ok((None, shards.iter().map(|&shard| (shard, error.clone())).collect()));
            }
            Err(error) => return Err(error),
        };
        let (scored, failed): (Vec<u32>, Vec<u32>) = shards
            .iter()
            .partition(|&&shard| answer.scored.iter().any(|scored| scored.shard == group(shard)));
        let failed = failed.into_iter().map(|shard| {
            let failure = answer.failed.iter().find(|failed| failed.shard == group(shard));
            (
                shard,
                Code::Unavailable
                    .because(failure.map_or("it was not scored", |failed| &failed.cause)),
            )
        });
        let failed = failed.collect();
        if scored.is_empty() {
            return Ok((None, failed));
        }
        let part = Part {
            node,
            handle: answer.handle,
            shards: scored,
            prints: answer.scored.iter().map(|scored| scored.prints).sum(),
            scores: decoded(&answer.histogram)?,
            excluded: answer.excluded.as_deref().map(decoded).transpose()?.unwrap_or_default(),
            met_conditions: answer.met_conditions,
            screen_scores: Histogram::default(),
            estimated: answer.estimated,
            awaits_rescoring: answer.estimated,
            reported: answer.reported,
        };
        Ok((Some(part), failed))
    }

    /// Overload passes soon, so it is never a reason to leave a shard out.
    fn give_up(&mut self, failures: BTreeMap<u32, Error>) -> Result<()> {
        if let Some(overload) = failures.values().find(|error| error.code == Code::Overloaded) {
            return Err(overload.clone());
        }
        self.missing.extend(failures);
        self.absence().filter(|_| !self.allow_partial).map_or(Ok(()), Err)
    }

    fn absence(&self) -> Option<Error> {
        let cause = self.missing.values().next()?;
        Some(unavailable(
            self.shards.gallery(),
            &Vec::from_iter(self.missing.keys().copied()),
            cause,
        ))
    }
}

fn decoded(histogram: &[u8]) -> Result<Histogram> {
    Histogram::decode(histogram).map_err(|error| Code::Internal.because(error))
}

/// Calls each part's node with its handle. Gives the answers, and the shards whose handle is
/// lost, each with the cause.
async fn follow_up<T, F>(
    parts: Vec<Part>,
    call: impl Fn(u64, u64) -> F,
) -> Result<(Vec<(Part, T)>, BTreeMap<u32, Error>)>
where
    F: Future<Output = Result<T>>,
{
    let calls = parts.iter().map(|part| call(part.node, part.handle));
    let (mut answers, mut lost) = (Vec::new(), BTreeMap::new());
    for (answer, part) in join_all(Vec::from_iter(calls)).await.into_iter().zip(parts) {
        match answer {
            Ok(answer) => answers.push((part, answer)),
            Err(error) if error.code == Code::NotFound || error.is_replica_fault() => {
                lost.extend(part.shards.into_iter().map(|shard| (shard, error.clone())));
            }
            Err(error) => return Err(error),
        }
    }
    Ok((answers, lost))
}
