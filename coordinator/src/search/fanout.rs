//! Puts one probe to one replica of every shard, and retries only the shards that fail.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::{TryFutureExt, join_all};
use ridgeline_fingerprint::reduction::{Histogram, Shortlist};
use ridgeline_fingerprint::template::Encoded;
use ridgeline_fingerprint::{Bits, Calibration};
use ridgeline_proto::peer::{
    RerankRequest, RescoreRequest, RescoreResponse, ScoreRequest, ScoredPrint,
};
use ridgeline_proto::{Code, Error, Result};

use super::plan::Plan;
use crate::catalog::Gallery;
use crate::retry::RetryBudget;
use crate::shards::{Client, Shards, is_replicas_fault, unavailable};

/// How often a shard whose handle is lost is scored again.
const RESCORINGS: usize = 3;

/// Some shards that one node has scored, and holds under a handle.
struct Part {
    node: u64,
    handle: u64,
    shards: Vec<u32>,
    /// Before the filters.
    prints: u64,
    scores: Histogram,
    /// Of the prints that were screened.
    screen_scores: Histogram,
    estimated: bool,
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
    prints: u64,
}

pub struct Fanout<'a> {
    shards: &'a Shards,
    gallery: &'a Gallery,
    request: ScoreRequest,
    allow_partial: bool,
    parts: Vec<Part>,
    /// The second round, once the whole gallery has been seen.
    rescoring: Option<RescoreRequest>,
    /// The shards given up on, each with its last failure.
    missing: BTreeMap<u32, Error>,
}

impl<'a> Fanout<'a> {
    pub fn new(
        shards: &'a Shards,
        gallery: &'a Gallery,
        request: ScoreRequest,
        allow_partial: bool,
    ) -> Self {
        Self {
            shards,
            gallery,
            request,
            allow_partial,
            parts: Vec::new(),
            rescoring: None,
            missing: BTreeMap::new(),
        }
    }

    /// The index scores of the whole gallery.
    pub async fn score(&mut self) -> Result<Histogram> {
        self.score_shards(self.gallery.shard_numbers().collect()).await?;
        Ok(self.merged(|part| &part.scores))
    }

    /// The plan is put first to estimates, which shows which prints need exact scores and the screen.
    pub async fn shortlist(
        &mut self,
        plan: &Plan,
        iq: Bits,
        calibration: &Calibration,
    ) -> Result<Shortlist> {
        self.request.estimate = true;
        let estimates = self.score().await?;
        self.rescoring = Some(plan.rescoring(&plan.cut(&estimates, iq, calibration), &estimates));
        self.rescore().await?;
        let shortlist = plan.cut(&self.merged(|part| &part.scores), iq, calibration);
        Ok(shortlist.with_screen_scores(&self.merged(|part| &part.screen_scores)))
    }

    fn merged(&self, histogram: fn(&Part) -> &Histogram) -> Histogram {
        Histogram::from_bins(self.parts.iter().flat_map(|part| histogram(part).bins()))
    }

    async fn rescore(&mut self) -> Result<()> {
        let Some(request) = self.rescoring else { return Ok(()) };
        for rescorings_left in (0..=RESCORINGS).rev() {
            let parts = self.parts.extract_if(.., |part| part.estimated).collect();
            let rescore = |mut client: Client, handle| async move {
                client.rescore(RescoreRequest { handle, ..request }).await
            };
            let (answers, lost) = self.follow_up(parts, rescore).await?;
            for (part, RescoreResponse { handle, histogram, reported, screen_scores }) in answers {
                let scores = decoded(&histogram)?;
                let screen_scores =
                    screen_scores.as_deref().map(decoded).transpose()?.unwrap_or_default();
                self.parts.push(Part {
                    handle,
                    scores,
                    screen_scores,
                    reported,
                    estimated: false,
                    ..part
                });
            }
            if lost.is_empty() || rescorings_left == 0 {
                return self.give_up(lost);
            }
            self.score_shards(lost.into_keys().collect()).await?;
        }
        Ok(())
    }

    /// The last round. Having searched no print at all is an error.
    pub async fn rerank(mut self, request: RerankRequest) -> Result<Findings> {
        let mut found = Findings::default();
        for rescorings_left in (0..=RESCORINGS).rev() {
            let parts = std::mem::take(&mut self.parts);
            let rerank = |mut client: Client, handle| async move {
                client.rerank(RerankRequest { handle, ..request }).await
            };
            let (answers, lost) = self.follow_up(parts, rerank).await?;
            for (part, answer) in answers {
                found.scores.merge(&part.scores);
                found.prints += part.prints;
                found.reported.extend(part.reported);
                found.best.extend(answer.best);
                found.ties.extend(answer.ties);
            }
            if lost.is_empty() || rescorings_left == 0 {
                self.give_up(lost)?;
                break;
            }
            self.score_shards(lost.into_keys().collect()).await?;
            self.rescore().await?;
        }

        if found.scores.total() == 0 {
            return Err(self.absence().unwrap_or_else(|| match found.prints {
                0 => Code::Refused
                    .because(format!("the gallery {:?} holds no prints", self.gallery.name)),
                _ => Code::Refused
                    .because("no print in the gallery passes the filters on fingers and subjects"),
            }));
        }
        found.reported.sort_by_key(|scored| scored.print.as_ref().map(|print| print.id));
        Ok(Findings { missing: self.missing.into_keys().collect(), ..found })
    }

    /// Calls each part's node with its handle. Gives the answers, and the shards whose handle is
    /// lost, each with the cause.
    async fn follow_up<T, F>(
        &self,
        parts: Vec<Part>,
        call: impl Fn(Client, u64) -> F,
    ) -> Result<(Vec<(Part, T)>, BTreeMap<u32, Error>)>
    where
        F: Future<Output = Result<tonic::Response<T>, tonic::Status>>,
    {
        let calls = parts.iter().map(|&Part { node, handle, .. }| {
            let call = &call;
            self.shards.call_node(node, move |client| call(client, handle).err_into())
        });
        let (mut answers, mut lost) = (Vec::new(), BTreeMap::new());
        for (answer, part) in join_all(Vec::from_iter(calls)).await.into_iter().zip(parts) {
            match answer {
                Ok(answer) => answers.push((part, answer.into_inner())),
                Err(error) if error.code == Code::NotFound || is_replicas_fault(&error) => {
                    lost.extend(part.shards.into_iter().map(|shard| (shard, error.clone())));
                }
                Err(error) => return Err(error),
            }
        }
        Ok((answers, lost))
    }

    async fn score_shards(&mut self, mut pending: BTreeSet<u32>) -> Result<()> {
        let mut retries = RetryBudget::default();
        loop {
            let replicas: BTreeMap<_, _> = pending
                .iter()
                .map(|&shard| (shard, self.shards.replicas(self.gallery, shard)))
                .collect();
            let mut failures = BTreeMap::new();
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
            if pending.is_empty() || overloaded || !retries.wait().await {
                return self.give_up(failures);
            }
        }
    }

    /// Every shard asked for is either in the part or among the failures.
    async fn score_on(
        &self,
        node: u64,
        shards: &[u32],
    ) -> Result<(Option<Part>, Vec<(u32, Error)>)> {
        let group = |shard: u32| self.gallery.group(shard);
        let request = ScoreRequest {
            shards: shards.iter().copied().map(group).collect(),
            ..self.request.clone()
        };
        let answer = match self
            .shards
            .call_node(node, |mut client| async move { Ok(client.score(request).await?) })
            .await
        {
            Ok(answer) => answer.into_inner(),
            Err(error) if is_replicas_fault(&error) => {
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
            screen_scores: Histogram::default(),
            estimated: answer.estimated,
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
        Some(unavailable(self.gallery, &Vec::from_iter(self.missing.keys().copied()), cause))
    }
}

fn decoded(histogram: &[u8]) -> Result<Histogram> {
    Histogram::decode(histogram).map_err(|error| Code::Internal.because(error))
}
