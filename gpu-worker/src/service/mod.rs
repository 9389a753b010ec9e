//! The worker's gRPC service. It keeps nothing but the models that coordinators have sent it.

mod jobs;
mod marks;
mod queue;
mod readings;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use ridgeline_formats::{MAX_PIXELS, Source};
use ridgeline_proto::peer::worker_server::Worker;
use ridgeline_proto::peer::{
    ExtractRequest, Extracted, InspectRequest, LoadModelsRequest, LoadModelsResponse,
    RenderRequest, RenderResponse, SegmentRequest, SegmentResponse,
};
use ridgeline_proto::v1::InspectedPrint;
use ridgeline_proto::{Bytes, Code, Result};
use tonic::{Request, Response, Status};

use crate::{Extractor, Models, Runtime};
pub use queue::Lane;
use queue::Queue;

/// Enough for the old and the new generation of a few galleries.
const GENERATIONS_KEPT: usize = 8;

/// An image with more pixels is large. A rolled finger at 1000 ppi has 2.4 million.
const MAX_ORDINARY_PIXELS: u64 = 4_000_000;
/// The memory that decoding and extracting a colour photograph takes.
const BYTES_A_PIXEL: u64 = 11;

type Answer<T> = Result<Response<T>, Status>;

pub struct WorkerService {
    runtime: Arc<Runtime>,
    /// By generation, the last used first.
    extractors: Mutex<VecDeque<(String, Arc<Extractor>)>>,
    /// Large images have threads of their own, so that no ordinary print waits behind them.
    ordinary: Queue,
    large: Queue,
    memory_bytes: u64,
}

impl WorkerService {
    /// Extracts `threads` prints at once, and large images in a quarter of the machine's memory.
    pub fn new(runtime: Runtime, threads: usize, memory_bytes: u64) -> Self {
        Self {
            runtime: Arc::new(runtime),
            extractors: Mutex::default(),
            ordinary: Queue::for_ordinary_images(threads),
            large: Queue::for_large_images(threads.div_ceil(2), memory_bytes / 4),
            memory_bytes,
        }
    }

    pub fn waiting(&self, lane: Lane) -> usize {
        self.ordinary.waiting(lane) + self.large.waiting(lane)
    }

    /// Queues a job by the size of the image that it is to decode.
    async fn run<T: Send + 'static>(
        &self,
        lane: Lane,
        source: Bytes,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let sides = tokio::task::spawn_blocking(move || Source::from_bytes(&source).ok()?.sides());
        let (width, height) = sides.await.ok().flatten().unwrap_or_default();
        let pixels = u64::from(width) * u64::from(height);
        // The decoder refuses an image past its limit at once, and says so.
        if pixels <= MAX_ORDINARY_PIXELS || pixels > MAX_PIXELS {
            return self.ordinary.run(lane, 0, job).await;
        }
        let bytes = pixels * BYTES_A_PIXEL;
        if bytes > self.memory_bytes {
            return Err(Code::Invalid.because(format!(
                "an image of {} megapixels needs about {} MiB of memory, and the worker has {} MiB; \
                 crop the image, or give the workers more memory",
                pixels / 1_000_000,
                bytes >> 20,
                self.memory_bytes >> 20
            )));
        }
        self.large.run(lane, bytes, job).await
    }

    fn extractor(&self, generation: &str) -> Result<Arc<Extractor>> {
        let mut extractors = self.extractors.lock().unwrap();
        let place = extractors.iter().position(|(held, _)| held == generation);
        let place = place.ok_or_else(|| Code::NotFound.because("the worker lacks these models"))?;
        extractors.make_contiguous()[..=place].rotate_right(1);
        Ok(extractors[0].1.clone())
    }
}

#[tonic::async_trait]
impl Worker for WorkerService {
    async fn load_models(&self, request: Request<LoadModelsRequest>) -> Answer<LoadModelsResponse> {
        let LoadModelsRequest { generation, files } = request.into_inner();
        if self.extractor(&generation).is_err() {
            let (runtime, wanted) = (self.runtime.clone(), generation.clone());
            let load = move || {
                let refuse = |cause: &dyn std::fmt::Display| {
                    Code::Refused
                        .because(format!("this release cannot run the gallery's models: {cause}"))
                };
                let files = files.into_iter().map(|(name, file)| (name, file.into())).collect();
                let models = Models::from_files(files).map_err(|error| refuse(&error))?;
                if models.generation() != wanted {
                    return Err(refuse(&"it would make templates of another generation"));
                }
                Extractor::new(&runtime, &models).map_err(|error| refuse(&error))
            };
            let extractor = Arc::new(self.ordinary.run(Lane::Urgent, 0, load).await?);
            tracing::info!(generation, "loaded models");
            let mut extractors = self.extractors.lock().unwrap();
            extractors.retain(|(held, _)| *held != generation);
            extractors.push_front((generation, extractor));
            extractors.truncate(GENERATIONS_KEPT);
        }
        Ok(LoadModelsResponse {}.into())
    }

    async fn extract_template(&self, request: Request<ExtractRequest>) -> Answer<Extracted> {
        let request = request.into_inner();
        let extractor = self.extractor(&request.generation)?;
        let lane = if request.urgent { Lane::Urgent } else { Lane::Bulk };
        Ok(self
            .run(lane, request.source.clone(), move || jobs::template(&extractor, &request))
            .await?
            .into())
    }

    async fn extract_probe(&self, request: Request<ExtractRequest>) -> Answer<Extracted> {
        let request = request.into_inner();
        let extractor = self.extractor(&request.generation)?;
        Ok(self
            .run(Lane::Urgent, request.source.clone(), move || jobs::probe(&extractor, &request))
            .await?
            .into())
    }

    async fn inspect(&self, request: Request<InspectRequest>) -> Answer<InspectedPrint> {
        let mut wanted = request.into_inner();
        let print = wanted.print.take().unwrap_or_default();
        let extractor = self.extractor(&print.generation)?;
        Ok(self
            .run(Lane::Urgent, print.source.clone(), move || {
                jobs::inspect(&extractor, &print, &wanted)
            })
            .await?
            .into())
    }

    async fn segment(&self, request: Request<SegmentRequest>) -> Answer<SegmentResponse> {
        let request = request.into_inner();
        // Only a search or an inspection leaves an unknown image whole.
        let lane = if request.cards_only { Lane::Urgent } else { Lane::Bulk };
        let source = request.print.as_ref().map(|print| print.source.clone()).unwrap_or_default();
        let segments = self.run(lane, source, move || jobs::segments(&request)).await?;
        Ok(SegmentResponse { segments }.into())
    }

    async fn render(&self, request: Request<RenderRequest>) -> Answer<RenderResponse> {
        let source = request.into_inner().source;
        Ok(RenderResponse {
            png: self.run(Lane::Urgent, source.clone(), move || jobs::render(&source)).await?,
        }
        .into())
    }
}
