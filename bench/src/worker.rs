//! The product's worker, with a clock on its work for a probe and a memory of what it answered.
//!
//! The clock gives a search's time with extraction aside. The memory lets many clients search at once
//! while the cores do no extraction, as in a cluster whose workers have machines of their own.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use prost::Message;
use ridgeline_proto::peer::worker_server::Worker;
use ridgeline_proto::peer::*;
use ridgeline_proto::v1::InspectedPrint;
use ridgeline_worker::service::WorkerService;
use tonic::{Request, Response, Status};

type Answer<T> = Result<Response<T>, Status>;
type Answers<T> = Mutex<HashMap<Vec<u8>, T>>;

pub struct TimedWorker {
    service: Arc<WorkerService>,
    probes: Answers<Extracted>,
    segments: Answers<SegmentResponse>,
    spent: Mutex<Duration>,
}

impl TimedWorker {
    pub fn new(service: Arc<WorkerService>) -> Self {
        let (probes, segments, spent) = Default::default();
        Self { service, probes, segments, spent }
    }

    /// The time that it has spent on probes since this was last called.
    pub fn take_time(&self) -> Duration {
        std::mem::take(&mut self.spent.lock().unwrap())
    }

    async fn once<T: Clone>(
        &self,
        answers: &Answers<T>,
        request: Vec<u8>,
        work: impl Future<Output = Answer<T>>,
    ) -> Answer<T> {
        if let Some(answer) = answers.lock().unwrap().get(&request) {
            return Ok(answer.clone().into());
        }
        let start = Instant::now();
        let answer = work.await;
        *self.spent.lock().unwrap() += start.elapsed();
        answer.inspect(|it| _ = answers.lock().unwrap().insert(request, it.get_ref().clone()))
    }
}

#[tonic::async_trait]
impl Worker for TimedWorker {
    async fn extract_probe(&self, request: Request<ExtractRequest>) -> Answer<Extracted> {
        let key = request.get_ref().encode_to_vec();
        self.once(&self.probes, key, self.service.extract_probe(request)).await
    }

    /// An exemplar is always read afresh.
    async fn segment(&self, request: Request<SegmentRequest>) -> Answer<SegmentResponse> {
        if !request.get_ref().cards_only {
            return self.service.segment(request).await;
        }
        let key = request.get_ref().encode_to_vec();
        self.once(&self.segments, key, self.service.segment(request)).await
    }

    async fn load_models(&self, request: Request<LoadModelsRequest>) -> Answer<LoadModelsResponse> {
        self.service.load_models(request).await
    }

    async fn extract_template(&self, request: Request<ExtractRequest>) -> Answer<Extracted> {
        self.service.extract_template(request).await
    }

    async fn inspect(&self, request: Request<InspectRequest>) -> Answer<InspectedPrint> {
        self.service.inspect(request).await
    }

    async fn render(&self, request: Request<RenderRequest>) -> Answer<RenderResponse> {
        self.service.render(request).await
    }
}
