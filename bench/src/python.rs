//! Runs the scripts that time the peers.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::report::Report;

/// The script is given a folder with its inputs, and prints its figures as one JSON object.
pub fn run(python: &Path, script: &str, folder: &Path, report: &mut Report) -> Result<()> {
    let output = Command::new(python)
        .args(["-c", script])
        .arg(folder)
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run {}", python.display()))?;
    ensure!(output.status.success(), "a peer's script failed: {}", output.status);
    let figures: BTreeMap<String, f64> = serde_json::from_slice(&output.stdout)?;
    figures.iter().for_each(|(key, &value)| report.figure(key, value));
    Ok(())
}
