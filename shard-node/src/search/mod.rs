//! The steps of a search on a shard node, and what is kept between them.

mod filter;
mod handles;
mod pool;
mod rerank;
mod score;
mod scores;
mod verify;

use std::sync::{Arc, Mutex};

use futures::future::join_all;
use ridgeline_consensus::{Claim, Host, Memory};
use ridgeline_fingerprint::Calibration;
use ridgeline_proto::peer::{
    RerankRequest, RerankResponse, RescoreRequest, RescoreResponse, ScoreRequest, ScoreResponse,
    VerifyRequest, VerifyResponse,
};
use ridgeline_proto::{Bytes, Code, Result};

use self::handles::Handles;
use self::pool::Pool;
use self::scores::Scores;
use crate::{Settings, Shard};

pub struct Searches {
    memory: Memory,
    pool: Pool,
    pub handles: Handles<Scores>,
    /// Every search brings its calibration, which is nearly always that of the last one.
    last_calibration: Mutex<Option<(Bytes, Arc<Calibration>)>>,
}

impl Searches {
    pub fn new(settings: &Settings) -> Self {
        Self {
            memory: Memory::limited_to(settings.search_bytes),
            pool: Pool::new(settings.scan_threads, settings.most_searches),
            handles: Handles::new(4 * settings.most_searches),
            last_calibration: Mutex::default(),
        }
    }

    pub async fn score(&self, host: &Host<Shard>, request: ScoreRequest) -> Result<ScoreResponse> {
        let _admitted = self.pool.admit()?;
        let calibration = self.calibration(&request.calibration)?;
        let views = join_all(request.shards.iter().map(|&shard| host.read(shard))).await;
        let prints: u64 =
            views.iter().flatten().map(|it| it.machine.contents().totals.prints).sum();
        let claim = self.claim(prints * scores::BYTES_A_PRINT)?;
        let scan = move |cancelled: &_| score::score(request, calibration, views, claim, cancelled);
        let (scores, response) = self.pool.run(scan).await?;
        Ok(ScoreResponse { handle: self.handles.keep(scores), ..response })
    }

    /// The later steps are never refused for overload: most of the search is paid for.
    pub async fn rescore(&self, request: RescoreRequest) -> Result<RescoreResponse> {
        let mut scores = self.take(request.handle)?;
        let _admitted = self.pool.admit();
        let rescore = self.pool.run(move |cancelled| {
            scores.rescore(request.level, cancelled)?;
            let screen_scores = match request.screened_level {
                Some(level) => scores.screen(level, cancelled)?,
                None => None,
            };
            let (histogram, reported) = (scores.histogram(), scores.reported()?);
            Ok((scores, RescoreResponse { handle: 0, histogram, reported, screen_scores }))
        });
        let (scores, response) = rescore.await?;
        Ok(RescoreResponse { handle: self.handles.keep(scores), ..response })
    }

    pub async fn rerank(&self, request: RerankRequest) -> Result<RerankResponse> {
        let scores = self.take(request.handle)?;
        let _admitted = self.pool.admit();
        if request.top == 0 && request.ties == 0 && !request.keep {
            return Ok(RerankResponse::default());
        }
        let rerank =
            move |cancelled: &_| Ok((rerank::rerank(&scores, &request, cancelled)?, scores));
        let (response, scores) = self.pool.run_reading(rerank).await?;
        if request.keep {
            self.handles.put_back(request.handle, scores);
        }
        Ok(response)
    }

    /// Like the later steps of a search, it is never refused for overload.
    pub async fn verify(
        &self,
        host: &Host<Shard>,
        request: VerifyRequest,
    ) -> Result<VerifyResponse> {
        let _admitted = self.pool.admit();
        let calibration = self.calibration(&request.calibration)?;
        let data = host.read(request.shard).await?.data;
        self.pool
            .run(move |cancelled| verify::verify(&data, &request, &calibration, cancelled))
            .await
    }

    /// A search that needs more than the limit can still run alone.
    fn claim(&self, bytes: u64) -> Result<Claim> {
        let (mut claim, bytes) = (self.memory.claim(), bytes.min(self.memory.limit()));
        if claim.available_bytes() < bytes {
            self.handles.drop_idle();
        }
        if !claim.resize(bytes) {
            return Err(Code::Overloaded
                .because("the searches in progress fill a shard node's memory; retry shortly"));
        }
        Ok(claim)
    }

    fn take(&self, handle: u64) -> Result<Scores> {
        let lost = || Code::NotFound.because("the scores of this search are no longer held");
        self.handles.take(handle).ok_or_else(lost)
    }

    fn calibration(&self, json: &Bytes) -> Result<Arc<Calibration>> {
        let last = self.last_calibration.lock().unwrap().clone();
        if let Some((_, calibration)) = last.filter(|(last, _)| last == json) {
            return Ok(calibration);
        }
        let unusable = |cause: &dyn std::fmt::Display| {
            Code::Invalid.because(format!("the calibration is unusable: {cause}"))
        };
        let calibration: Calibration =
            serde_json::from_slice(json).map_err(|error| unusable(&error))?;
        if !calibration.is_valid() {
            return Err(unusable(&"a curve does not rise"));
        }
        let calibration = Arc::new(calibration);
        *self.last_calibration.lock().unwrap() = Some((json.clone(), calibration.clone()));
        Ok(calibration)
    }
}
