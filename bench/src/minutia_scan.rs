//! The minutia scan with each kernel, and against the textbook index on the same prints.

use std::hint::black_box;
use std::iter::repeat;

use anyhow::ensure;
use ridgeline_fingerprint::{Calibration, IndexChoice};
use ridgeline_index::{FULL_PRINTS, Kernel, Query, Segment};

use crate::filler::Filler;
use crate::report::Report;
use crate::sample::Sampled;
use crate::textbook::Textbook;
use crate::timing::{each_on_one_thread, on_one_thread};

pub fn measure(
    filler: &Filler,
    prints: usize,
    latents: &[Sampled],
    calibration: &Calibration,
    report: &mut Report,
) -> anyhow::Result<()> {
    report.section(&format!("Minutia scan of {prints} prints, any direction, one thread"));
    let (mut segments, mut textbook) = (Vec::new(), Textbook::default());
    for first in (0..prints).step_by(FULL_PRINTS) {
        let entries = filler.entries(first..prints.min(first + FULL_PRINTS));
        segments.push(rayon::join(|| Segment::build(&entries), || textbook.extend(&entries)).0);
    }

    let time = |choice, kernel| {
        each_on_one_thread(latents, |latent| {
            let query = Query::new(&latent.probe, calibration.index_settings(choice));
            let query = query.with_kernel(kernel);
            let votes = segments.iter().flat_map(|segment| segment.votes(&query, None));
            Vec::from_iter(votes.map(|votes| votes.mcc))
        })
    };
    report.figure("descriptor_ms", time(IndexChoice::Descriptor, Kernel::fastest()).1);
    measure_sharing(&segments, latents, calibration, report);
    // The portable kernel, which is the last, would take minutes.
    for &[_, kernel, _] in Kernel::available().array_windows() {
        for (name, choice) in [("lsh", IndexChoice::Mcc), ("descriptor", IndexChoice::Descriptor)] {
            let (_, ms) = time(choice, kernel);
            report.figure(&format!("{name}_{}_ms", kernel.name()), ms);
        }
    }

    let (ours, ms) = time(IndexChoice::Mcc, Kernel::fastest());
    let (theirs, textbook_ms) =
        each_on_one_thread(latents, |it| textbook.votes(&it.probe.minutia_query));
    ensure!(ours == theirs, "the votes differ from those of the textbook index");
    report.figure("lsh_ms", ms);
    report.figure("textbook_ms", textbook_ms);
    report.ratio("lsh_vs_textbook", "textbook_ms", "lsh_ms");
    report.figure("textbook_bytes_per_print", textbook.resident_bytes() as f64 / prints as f64);
    Ok(())
}

/// What searches that wait together would gain by taking each segment in turn while it is in the cache.
fn measure_sharing(
    segments: &[Segment],
    latents: &[Sampled],
    calibration: &Calibration,
    report: &mut Report,
) {
    let settings = calibration.index_settings(IndexChoice::Fused);
    let queries = Vec::from_iter(latents.iter().map(|it| Query::new(&it.probe, settings)));
    for (key, together) in [("separate_passes_ms", 1), ("shared_passes_ms", 16)] {
        let ((), ms) = on_one_thread(|| {
            for queries in queries.chunks(together) {
                for (segment, query) in segments.iter().flat_map(|it| repeat(it).zip(queries)) {
                    black_box((segment.estimate_patches(query), segment.votes(query, None)));
                }
            }
        });
        report.figure(key, ms / queries.len() as f64);
    }
    report.ratio("shared_vs_separate_passes", "separate_passes_ms", "shared_passes_ms");
}
