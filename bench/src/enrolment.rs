//! Loads prints through Raft and RocksDB, and measures the rate, the memory and the disk.

use std::ops::Range;
use std::time::Instant;

use anyhow::Result;
use futures::stream::{self, StreamExt, TryStreamExt};
use ridgeline_fingerprint::template::Encoded;

use crate::filler::Filler;
use crate::node::{Node, print_id};
use crate::planted::Planted;
use crate::report::Report;

const WRITES_AT_ONCE: usize = 128;

pub async fn plant(node: &Node, planted: &Planted) -> Result<()> {
    for (number, (finger, template)) in (1 << 40..).zip(&planted.prints) {
        node.enrol(print_id(number), finger.clone(), template.encode()).await?;
    }
    Ok(())
}

/// Returns once every segment that is due has been written.
pub async fn fill(node: &Node, filler: &Filler, prints: Range<usize>) -> Result<()> {
    let writes = stream::iter(prints).map(|print| {
        node.enrol(
            print_id(print as u64),
            format!("filler-{print}"),
            filler.template(print).encode(),
        )
    });
    writes.buffer_unordered(WRITES_AT_ONCE).try_collect::<()>().await?;
    node.service.finish_upkeep();
    Ok(())
}

pub async fn measure(
    node: &Node,
    filler: &Filler,
    prints: Range<usize>,
    prefix: &str,
    report: &mut Report,
) -> Result<()> {
    report.section(&format!("Enrolment of templates, up to {}", prints.end));
    let start = Instant::now();
    fill(node, filler, prints.clone()).await?;
    let rate = prints.len() as f64 / start.elapsed().as_secs_f64();

    let (prints, resident) = node.size().await?;
    let disk = node.service.host().store_bytes().await?;
    for (key, value) in [
        ("enrolment_prints_per_s", rate),
        ("resident_mb", resident as f64 / 1e6),
        ("resident_bytes_per_print", resident as f64 / prints as f64),
        ("disk_bytes_per_print", disk as f64 / prints as f64),
    ] {
        report.figure(&format!("{prefix}{key}"), value);
    }
    Ok(())
}
