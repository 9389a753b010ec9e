//! Compares a latent with every filed one, to link cases. There is no index and no shortlist, since
//! neither latent has a pose that can be trusted.

use std::f32::consts::PI;
use std::sync::Arc;

use futures::stream::{self, StreamExt};
use ridgeline_fingerprint::matcher::{Effort, Matcher};
use ridgeline_fingerprint::template::Encoded;
use ridgeline_fingerprint::{Bits, Calibration, Point, Pose, Probe, Radians, TEMPLATE_PPI};
use ridgeline_node::blocking;
use ridgeline_proto::peer::{FiledProbe, UnsolvedCursor};
use ridgeline_proto::v1::{
    self, LatentLink, Marking, MinutiaPair, SearchUnsolvedRequest, SearchUnsolvedResponse,
};
use ridgeline_proto::{Code, Context, Result, invalid};
use serde_json::json;

use super::records::{filed_lift, under};
use super::restrictions::hidden_cases;
use super::store::CaseScope;
use super::unsolved::UnsolvedFile;
use crate::access::audit::Action;
use crate::access::caller::Caller;
use crate::cluster::CALL_TIMEOUT;
use crate::gallery::intake;
use crate::metastore::blobs::sha256;

const DEFAULT_TOP: u32 = 20;
const CONCURRENCY: usize = 4;
/// Stands in for the index score: what half of all impostors reach.
const NO_INDEX: Bits = Bits(1.0);

struct Query {
    probe: Probe,
    ppi: f32,
    calibration: Calibration,
}

impl Query {
    /// The best over the filed latent's ridge areas and sides of the mirror.
    fn compare(&self, filed: &FiledProbe) -> Result<LatentLink> {
        let matcher = Matcher::new(&self.probe, &self.calibration.score_model);
        let any_pose = Pose { centre: Point::new(0.0, 0.0), direction: Radians::UP };
        let readings = decode(filed)?.readings;
        let comparisons = readings.iter().map(|reading| {
            (matcher.compare(&reading.detail, &any_pose, NO_INDEX, Effort::FULL), reading.mirrored)
        });
        let (best, is_flipped) =
            comparisons.max_by(|a, b| a.0.raw.total_cmp(&b.0.raw)).unwrap_or_default();

        let in_file = |x: f32, y: f32, ppi: f32| {
            Some(v1::Point { x: x * ppi / TEMPLATE_PPI, y: y * ppi / TEMPLATE_PPI })
        };
        let pair = |(probe, other): &(Point, Point)| MinutiaPair {
            probe: in_file(probe.x, probe.y, self.ppi),
            print: in_file(if is_flipped { -other.x } else { other.x }, other.y, filed.ppi),
        };
        Ok(LatentLink {
            lift: None,
            score: self.calibration.reranked.bits(best.raw).0,
            pairs: best.pairs.iter().map(pair).collect(),
            mirrored: best.mirrored != is_flipped,
            ppi: filed.ppi,
        })
    }
}

fn decode(probe: &FiledProbe) -> Result<Probe> {
    Probe::decode(&probe.features).map_err(|error| Code::Internal.because(error))
}

impl UnsolvedFile {
    pub async fn search_unsolved(
        &self,
        caller: &Caller,
        request: SearchUnsolvedRequest,
    ) -> Result<SearchUnsolvedResponse> {
        let _place = self.admission.search()?;
        let (file, markup) =
            (intake::required(request.file)?, intake::checked_markup(request.markup)?);
        let top = request.top.unwrap_or(DEFAULT_TOP);
        if top == 0 {
            return Err(invalid("top must be at least 1"));
        }
        let scope = self.case_store.scope(&request.gallery).await?;
        let content = file.content.clone();
        let file_hash = blocking(move || Ok(sha256(&content))).await?;

        let search = async {
            let marking = Marking { markup: Some(markup), ppi: file.ppi, ..Marking::default() };
            let made = self.probes.make_probe(&scope, file, &marking).await?;
            let mut probe = decode(&made)?;
            probe.readings.iter_mut().for_each(|reading| reading.tolerance = Radians(PI));
            let calibration = scope.generation().read_calibration(&self.metadata).await?;
            self.link(
                &scope,
                caller,
                Arc::new(Query { probe, ppi: made.ppi, calibration }),
                top as usize,
            )
            .await
        };
        let entry = scope
            .entry(caller, Action::SearchUnsolved, json!({ "top": top }))
            .with_file(&file_hash);
        let describe = |found: &SearchUnsolvedResponse| {
            let lifts =
                found.links.iter().take(1000).filter_map(|link| Some(&link.lift.as_ref()?.id));
            json!({ "searched": found.searched, "lifts": Vec::from_iter(lifts) })
        };
        self.audit.record(entry, Context::within(CALL_TIMEOUT, search).await, describe).await
    }

    async fn link(
        &self,
        scope: &CaseScope,
        caller: &Caller,
        query: Arc<Query>,
        top: usize,
    ) -> Result<SearchUnsolvedResponse> {
        let cursors = self
            .case_store
            .read(scope, |records, keys| under::<UnsolvedCursor>(records, &keys.cursors()));
        let comparisons = cursors.await?.into_iter().map(|cursor| {
            let query = query.clone();
            async move {
                let compared = match self.probes.filed_probe(scope, &cursor).await {
                    Ok(filed) => blocking(move || query.compare(&filed)).await,
                    Err(error) => Err(error),
                };
                (cursor, compared)
            }
        });
        let mut comparisons = stream::iter(Vec::from_iter(comparisons)).buffered(CONCURRENCY);

        let hidden = hidden_cases(&self.casework.read().await?, &scope.keys, caller)?;
        let mut found = SearchUnsolvedResponse { ppi: query.ppi, ..Default::default() };
        while let Some((cursor, compared)) = comparisons.next().await {
            let Some(mut lift) = filed_lift(&self.casework.read_stale()?, &scope.keys, cursor)?
            else {
                continue;
            };
            // Before the list is cut, so that a hidden latent takes no other's place.
            if hidden.contains(&lift.case) {
                continue;
            }
            match compared {
                Ok(link) => {
                    found.searched += 1;
                    let place = found.links.partition_point(|better| better.score >= link.score);
                    found.links.insert(place, LatentLink { lift: Some(lift), ..link });
                    found.links.truncate(top);
                }
                Err(error) if error.code == Code::Invalid => {
                    lift.filing.get_or_insert_default().fault = error.message;
                    found.unsearched.push(lift);
                }
                Err(error) => return Err(error),
            }
        }
        // A case may have been hidden meanwhile.
        let hidden = hidden_cases(&self.casework.read().await?, &scope.keys, caller)?;
        found
            .links
            .retain(|link| link.lift.as_ref().is_some_and(|lift| !hidden.contains(&lift.case)));
        found.unsearched.retain(|lift| !hidden.contains(&lift.case));
        Ok(found)
    }
}
