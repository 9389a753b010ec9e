//! The CPU time to make a template of a synthetic 800 x 768 rolled print, with each runtime.

use cpu_time::ProcessTime;
use ridgeline_synth::Finger;
use ridgeline_worker::{Device, Extractor, Impression, Models, Runtime};

use crate::planted::scan;
use crate::report::Report;
use crate::timing::percentile;

const PRINTS: u64 = 11;

pub fn measure(models: &Models, report: &mut Report) -> anyhow::Result<()> {
    report.section("Extraction of an 800 x 768 rolled print");
    let prints = Vec::from_iter((0..PRINTS).map(|seed| scan(Finger::grow(seed).rolled(0))));
    let onnx_runtime = Runtime::start(Device::Cpu)?;
    if onnx_runtime.is_portable() {
        report.text("onnx_runtime", "not available");
    } else {
        let seconds = median_seconds(&Extractor::new(&onnx_runtime, models)?, &prints)?;
        report.figure("extraction_onnx_runtime_cpu_s", seconds);
    }
    let seconds = median_seconds(&Extractor::new(&Runtime::portable(), models)?, &prints)?;
    report.figure("extraction_rten_cpu_s", seconds);
    Ok(())
}

/// The time is the whole process's, so a runtime's own threads count.
fn median_seconds(extractor: &Extractor, prints: &[Impression]) -> anyhow::Result<f64> {
    let mut seconds = Vec::new();
    for print in prints {
        let start = ProcessTime::now();
        extractor.template(print)?;
        seconds.push(start.elapsed().as_secs_f64());
    }
    Ok(percentile(&seconds, 50))
}
