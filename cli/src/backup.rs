//! `ridgeline backup`: brings a folder up to date with every gallery, the casework and the audit trail.

use std::path::PathBuf;

use anyhow::Result;
use ridgeline_backup::{Gallery, back_up};
use serde_json::json;

use crate::connection::{Need, Place};
use crate::output::{Outcome, Output, printable};
use crate::progress::Bars;
use crate::words::count;

#[derive(clap::Args)]
pub struct Args {
    /// The backup's folder; if it holds an earlier backup, only what has changed is fetched
    path: PathBuf,
    #[command(flatten)]
    place: Place,
}

pub async fn run(args: Args, output: Output) -> Result<Outcome> {
    let connection = args.place.open(Need::Existing).await?;
    let (manifest, fetched) =
        back_up(&connection.operations(), &args.path, &mut Bars::default()).await?;
    let prints: u64 = manifest.galleries.iter().map(Gallery::prints).sum();
    let bytes: u64 = manifest.packs().map(|pack| pack.bytes).sum();
    if output.json {
        output.line(&json!({
            "began": manifest.began, "galleries": manifest.galleries.len(), "prints": prints,
            "fetched": fetched, "bytes": bytes,
        }))?;
    } else {
        output.text(format_args!(
            "{} holds {} as of {:.19}Z, in {} MiB; {} fetched.",
            printable(&args.path.to_string_lossy()),
            count(prints, "print"),
            manifest.began,
            bytes.div_ceil(1 << 20),
            fetched
        ))?;
    }
    Ok(Outcome::Done)
}
