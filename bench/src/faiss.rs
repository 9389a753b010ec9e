//! Hands the same vectors and probes to `faiss_peers.py`, and reports what it measured.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use ridgeline_fingerprint::patches::{PATCHES, Patches};

use crate::filler::Filler;
use crate::patch_scan::PatchRun;
use crate::report::Report;

const SCRIPT: &str = include_str!("../faiss_peers.py");

pub fn measure(
    python: &Path,
    filler: &Filler,
    run: &PatchRun,
    scratch: &Path,
    report: &mut Report,
) -> anyhow::Result<()> {
    report.section("FAISS for the top 100 of the same vectors, one thread");
    write_vectors(&scratch.join("prints.i8"), (0..run.prints).map(|print| filler.patches(print)))?;
    write_vectors(&scratch.join("probes.i8"), run.probes.iter().cloned())?;
    std::fs::write(scratch.join("tops.json"), serde_json::to_vec(&run.tops)?)?;

    crate::python::run(python, SCRIPT, scratch, report)?;
    for peer in ["flat", "sq8", "best_peer"] {
        report.ratio(
            &format!("patch_vs_faiss_{peer}"),
            &format!("faiss_{peer}_ms"),
            "patch_1_pose_ms",
        );
    }
    std::fs::remove_file(scratch.join("prints.i8"))?;
    Ok(())
}

fn write_vectors(path: &Path, prints: impl Iterator<Item = Patches>) -> std::io::Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    for patches in prints {
        for vector in (0..PATCHES).filter_map(|patch| patches.vector(patch)) {
            file.write_all(&vector.map(i8::cast_unsigned))?;
        }
    }
    file.flush()
}
