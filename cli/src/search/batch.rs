//! Searches many files at once, and answers in their order.

use futures::{StreamExt, stream};
use ridgeline_formats::finger;
use ridgeline_proto::v1::probe_result::Outcome;
use ridgeline_proto::v1::{ProbeResult, SearchRequest, SearchResult};
use ridgeline_proto::{Code, Error, retry};

use crate::connection::Client;
use crate::inputs::Input;
use crate::progress;

/// Keeps a server busy without filling its queues.
const FILES_AT_ONCE: usize = 8;
const UNANSWERED: &str = "the server gave no result";

/// One probe of a file.
pub struct Searched {
    /// Empty when the file is a single print, or failed as a whole.
    pub record: String,
    pub request_id: String,
    /// The error is the user's one line.
    pub outcome: Result<SearchResult, String>,
}

impl Searched {
    pub fn of(probe: ProbeResult, request_id: &str) -> Self {
        let outcome = match probe.outcome {
            Some(Outcome::Result(result)) => Ok(result),
            Some(Outcome::Failure(failure)) => Err(failure.message),
            None => Err(UNANSWERED.into()),
        };
        Self { record: probe.record, request_id: request_id.into(), outcome }
    }

    /// A file that failed as a whole.
    pub fn failed(cause: String) -> Self {
        Self { record: String::new(), request_id: String::new(), outcome: Err(cause) }
    }
}

/// Calls `answered` for each input in turn, with at least one probe. `request` need not set the
/// file, and `ppi` overrides each input's own. An error means that no probe can be searched.
pub async fn search(
    client: &Client,
    inputs: &[Input],
    ppi: Option<f32>,
    request: impl Fn(&Input) -> SearchRequest,
    mut answered: impl FnMut(&Input, Vec<Searched>) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let bar = progress::bar("Searching", inputs.len(), "files");
    let searches =
        stream::iter(inputs).map(|input| search_file(client, input, ppi, request(input)));
    let mut answers = searches.buffered(FILES_AT_ONCE).zip(stream::iter(inputs));
    while let Some((answer, input)) = answers.next().await {
        let probes = match answer {
            Ok(probes) => probes,
            Err(error) if ends_the_batch(&error) => return Err(error.into()),
            Err(error) => vec![Searched::failed(error.message)],
        };
        bar.suspend(|| answered(input, probes))?;
        bar.inc(1);
    }
    Ok(())
}

/// Whether every other probe would fail in the same way.
pub fn ends_the_batch(error: &Error) -> bool {
    matches!(error.code, Code::NotFound | Code::Unauthenticated | Code::Forbidden)
}

async fn search_file(
    client: &Client,
    input: &Input,
    ppi: Option<f32>,
    mut request: SearchRequest,
) -> Result<Vec<Searched>, Error> {
    let mut file = input.load().await.map_err(|cause| Code::Invalid.because(cause))?;
    file.ppi = ppi.or(file.ppi);
    request.file = Some(file);
    if let Some(slap) = input.finger.filter(|&code| finger::is_slap(code)) {
        request.markup.get_or_insert_default().slap.get_or_insert(slap.into());
    }
    let response =
        retry(|| async { client.clone().search(request.clone()).await }).await?.into_inner();
    if response.probes.is_empty() {
        return Err(Code::Internal.because(UNANSWERED));
    }
    Ok(response.probes.into_iter().map(|probe| Searched::of(probe, &response.request_id)).collect())
}
