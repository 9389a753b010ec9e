//! Measures the impostor distributions on a gallery's own prints, with a fixed set of probes.
//!
//! It always starts from the models' own calibration, so the same probes and prints give the same
//! result however often it is run.

mod fit;
mod survey;

use futures::stream::{self, Stream, StreamExt};
use ridgeline_fingerprint::Calibration;
use ridgeline_fingerprint::calibration::Curve;
use ridgeline_fingerprint::reduction::Histogram;
use ridgeline_proto::peer::ScoredIndex;
use ridgeline_proto::v1::calibrate_response::Event;
use ridgeline_proto::v1::{
    CalibrateRequest, CalibrateResponse, CalibrationReport, Correction, MeasuredScore,
};
use ridgeline_proto::{Code, Context, Result};
use serde_json::json;
use tokio::sync::watch;
use tokio_stream::wrappers::WatchStream;

use self::survey::Survey;
use crate::access::audit::{Action, AuditEntry, AuditTrail};
use crate::access::caller::Caller;
use crate::cluster::shards::Shards;
use crate::cluster::workers::Workers;
use crate::metastore::blobs::Blob;
use crate::metastore::catalog::Catalog;
use crate::metastore::gallery::Gallery;
use crate::metastore::store::{Store, from_json, to_json};

pub const MIN_PRINTS: u64 = 100;
const MIN_PROBES: usize = 50;
const MAX_PROBES: usize = 2000;
/// Enough to count a false match rate of one in 500.
const MIN_PAIRS: u64 = 10_000;
/// The scores whose correction is reported.
const LANDMARK_BITS: [f32; 3] = [7.0, 10.0, 20.0];

#[derive(Clone)]
pub struct Calibrator {
    pub metadata: Store,
    pub shards: Shards,
    pub workers: Workers,
    pub catalog: Catalog,
    pub audit: AuditTrail,
}

impl Calibrator {
    /// Reports its progress, and then its result. Dropping the stream cancels it.
    pub fn calibrate(
        self,
        caller: Caller,
        request: CalibrateRequest,
    ) -> Result<impl Stream<Item = Result<CalibrateResponse>> + Send + 'static> {
        let (progress, watched) = watch::channel(0.0);
        let work = async move {
            self.calibrate_gallery(&caller, request, progress).await.map(Event::Report)
        };
        let progress = WatchStream::from_changes(watched).map(|share| Ok(Event::Progress(share)));
        let events = stream::select(progress, stream::once(Context::current().scope(work)));
        Ok(events.map(|event| Ok(CalibrateResponse { event: Some(event?) })))
    }

    async fn calibrate_gallery(
        &self,
        caller: &Caller,
        request: CalibrateRequest,
        progress: watch::Sender<f32>,
    ) -> Result<CalibrationReport> {
        let mut gallery = self.catalog.gallery(&request.gallery).await?;
        if request.next {
            gallery = gallery.next_layout()?.clone();
        }
        let settings = json!({ "probes": request.probes.len(), "reset": request.reset });
        let (calibration, report) = if request.reset {
            (None, CalibrationReport::default())
        } else {
            let prints = self.shards.prints_in(&gallery).await?;
            if request.probes.len() > MAX_PROBES {
                return Err(Code::Invalid.because(format!("up to {MAX_PROBES} probes can be used")));
            }
            check_size(prints, request.probes.len())?;
            let (survey, rejected) =
                Survey::extract(&self.shards, &self.workers, &gallery, request.probes, progress)
                    .await?;
            check_size(prints, survey.probes())?;
            let default =
                from_json(&gallery.generation.default_calibration()?.read(&self.metadata).await?)?;
            let (calibration, scores) = measure(&survey, default).await?;
            (
                Some(calibration),
                CalibrationReport { prints, probes: survey.probes() as u32, scores, rejected },
            )
        };
        if !request.dry_run {
            let entry = AuditEntry::new(caller, Action::Calibrate, settings).of(&gallery);
            let install = self.install(&gallery, calibration);
            self.audit
                .record_change(entry, install, |()| json!({ "prints": report.prints }))
                .await?;
        }
        Ok(report)
    }

    /// Every search that begins afterwards uses it.
    async fn install(&self, gallery: &Gallery, calibration: Option<Calibration>) -> Result<()> {
        let mut measured = None;
        if let Some(calibration) = calibration {
            measured = Some(Blob::write(&self.metadata, &to_json(&calibration)).await?);
        }
        let key = Gallery::key(&gallery.name);
        let install = self.metadata.update(|records| {
            let changed = || Code::Refused.because("the gallery's models changed meanwhile");
            let mut now = records.get::<Gallery>(&key)?.ok_or_else(changed)?;
            let other = now.job.as_mut().map(|job| &mut job.other.generation);
            let generation = [Some(&mut now.generation), other]
                .into_iter()
                .flatten()
                .find(|it| it.hash == gallery.generation.hash);
            generation.ok_or_else(changed)?.measured.clone_from(&measured);
            records.put(&key, &now);
            Ok(())
        });
        install.await
    }
}

fn check_size(prints: u64, probes: usize) -> Result<()> {
    let cause = if prints < MIN_PRINTS {
        format!(
            "the gallery is too small to measure: it has {prints} prints, and {MIN_PRINTS} are needed"
        )
    } else if probes < MIN_PROBES || prints * (probes as u64) < MIN_PAIRS {
        let needed = MIN_PAIRS.div_ceil(prints).max(MIN_PROBES as u64);
        format!(
            "too few probes to measure with: {probes} are usable, and this gallery needs {needed}"
        )
    } else {
        return Ok(());
    };
    Err(Code::Refused.because(cause))
}

/// The fused score is made of the other indexes' bits, so it is measured after they are corrected.
async fn measure(
    survey: &Survey<'_>,
    mut calibration: Calibration,
) -> Result<(Calibration, Vec<MeasuredScore>)> {
    let mut scores = Vec::new();
    let patch = survey.index_scores(&calibration, ScoredIndex::Patch).await?;
    scores.push(correct("patch", &mut calibration.patch, &patch)?);
    let mcc = survey.index_scores(&calibration, ScoredIndex::Mcc).await?;
    scores.push(correct("mcc", &mut calibration.mcc, &mcc)?);
    let descriptor = survey.index_scores(&calibration, ScoredIndex::Descriptor).await?;
    if let Some(curve) = &mut calibration.descriptor {
        scores.push(correct("descriptor", curve, &descriptor)?);
    }
    let fused = survey.index_scores(&calibration, ScoredIndex::Fused).await?;
    scores.push(correct("fused", &mut calibration.fused, &fused)?);
    let reranked = survey.reranked_scores(&calibration).await?;
    scores.push(correct("reranked", &mut calibration.reranked, &reranked)?);
    Ok((calibration, scores))
}

fn correct(name: &str, curve: &mut Curve, impostors: &Histogram) -> Result<MeasuredScore> {
    let correction = fit::correction(impostors).ok_or_else(|| {
        let pairs = impostors.total();
        Code::Refused.because(format!(
            "the {pairs} impostor pairs are too few or too alike to measure the {name} score"
        ))
    })?;
    *curve = fit::corrected(curve, &correction);
    let corrections = LANDMARK_BITS.map(|before| {
        let after = correction.bits(before);
        Correction { before, after: after.0, extrapolated: after > correction.measured_to }
    });
    Ok(MeasuredScore {
        name: name.into(),
        pairs: impostors.total(),
        measured_to: correction.measured_to.0,
        corrections: corrections.into(),
    })
}
