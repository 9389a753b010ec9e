//! Measures a shard node and the extractor on a gallery of synthetic filler with planted mates.
//!
//! `docs/measurements/performance.md` gives the method and the meaning of each figure.

mod enrolment;
mod extraction;
mod faiss;
mod filler;
mod minutia_scan;
mod node;
mod patch_scan;
mod planted;
mod pool;
mod report;
mod restart;
mod search;
mod searching;
mod textbook;
mod timing;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use ridgeline_worker::{Device, Extractor, Models, Runtime};

use crate::filler::Filler;
use crate::node::Node;
use crate::planted::Planted;
use crate::pool::Pool;
use crate::report::Report;
use crate::search::Searcher;

/// A larger gallery is measured at this size too. The textbook index and the gallery of one shard
/// go no further.
const FIRST_PRINTS: usize = 100_000;
const SHARDS: u64 = 8;

#[derive(Parser)]
#[command(about)]
struct Args {
    /// Filler prints. Allow 5 GB of memory, and for each print 12 KB of memory and 60 KB of disk.
    #[arg(long, default_value_t = 100_000, value_parser = clap::value_parser!(u32).range(1000..))]
    prints: u32,
    /// A manifest of prints to plant among the filler [default: synthetic ones]
    #[arg(long, value_name = "CSV", requires = "latents")]
    mates: Option<PathBuf>,
    /// A manifest of their latents.
    #[arg(long, value_name = "CSV", requires = "mates")]
    latents: Option<PathBuf>,
    /// A folder of trained models [default: the built-in ones]
    #[arg(long, value_name = "DIR")]
    models: Option<PathBuf>,
    /// A Python with the packages of bench/requirements.txt. Without it FAISS is left out.
    #[arg(long)]
    python: Option<PathBuf>,
    /// Where the figures go. Scratch files are made beside it and removed.
    #[arg(long, default_value = "target/bench.json")]
    out: PathBuf,
}

fn main() -> Result<()> {
    ridgeline_worker::silence_telemetry();
    let args = Args::parse();
    let out = std::path::absolute(&args.out)?;
    let scratch = tempfile::tempdir_in(out.parent().unwrap_or(&out))
        .with_context(|| format!("cannot write beside {}", out.display()))?;
    let prints = args.prints as usize;
    let models = args.models.as_deref().map_or_else(|| Ok(Models::builtin()), Models::from_dir)?;
    let extractor = Extractor::new(&Runtime::start(Device::Cpu)?, &models)?;
    let planted = match args.mates.zip(args.latents) {
        Some((mates, latents)) => Planted::read(&mates, &latents, &extractor)?,
        None => Planted::synthetic(&extractor)?,
    };

    let report = &mut Report::default();
    report.section("Set-up");
    report.text("filler", "synthetic");
    report.text("planted", planted.origin);
    report.text("kernel", ridgeline_index::Kernel::fastest().name());
    report.figure("prints", prints as f64);
    report.figure("planted_prints", planted.prints.len() as f64);
    report.figure("latents", planted.latents.len() as f64);
    report.figure("threads", rayon::current_num_threads() as f64);

    extraction::measure(&models, report)?;
    let pool = Pool::extract(&extractor)?;
    let filler = Filler::new(&pool.prints);
    let searcher = Searcher::new(&extractor, &models, &planted)?;
    pool.compare(&filler, &searcher, report);
    let patch_run = patch_scan::measure(&filler, &pool.strangers, prints, report);
    if let Some(python) = &args.python {
        faiss::measure(python, &filler, &patch_run, scratch.path(), report)?;
    }
    minutia_scan::measure(&filler, prints.min(FIRST_PRINTS), &searcher, report)?;
    let on_node = measure_node(scratch.path(), prints, &filler, &planted, &searcher, report);
    tokio::runtime::Runtime::new()?.block_on(on_node)?;

    report.write(&out).with_context(|| format!("cannot write {}", out.display()))?;
    println!("\nWrote {}", args.out.display());
    Ok(())
}

async fn measure_node(
    scratch: &Path,
    prints: usize,
    filler: &Filler,
    planted: &Planted,
    searcher: &Searcher<'_>,
    report: &mut Report,
) -> Result<()> {
    let first = prints.min(FIRST_PRINTS);
    let node = Node::create(scratch.join("shards"), SHARDS).await?;
    enrolment::plant(&node, planted).await?;
    let prefix = if first < prints { "first_" } else { "" };
    enrolment::measure(&node, filler, 0..first, prefix, report).await?;

    let single = Node::create(scratch.join("single"), 1).await?;
    enrolment::fill(&single, filler, 0..first).await?;
    enrolment::plant(&single, planted).await?;
    searching::compare_layouts([&node, &single], searcher, report).await?;
    std::fs::remove_dir_all(single.close().await)?;

    if first < prints {
        searching::measure_sample(&node, searcher, prefix, report).await?;
        enrolment::measure(&node, filler, first..prints, "", report).await?;
    }
    searching::measure(&node, searcher, report).await?;
    searching::measure_beside_enrolment(&node, searcher, report).await?;
    report.section("Growth since the first 100,000");
    report.ratio("search_growth", "sample_p50_ms", "first_sample_p50_ms");
    report.ratio("memory_growth", "resident_mb", "first_resident_mb");
    report.ratio("enrolment_rate_kept", "enrolment_prints_per_s", "first_enrolment_prints_per_s");
    restart::measure(node, report).await
}
