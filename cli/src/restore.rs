//! `ridgeline restore`: verifies a whole backup, and then makes its galleries anew.

use std::path::PathBuf;

use anyhow::Result;
use ridgeline_backup::{Gallery, Restore, Restored};
use serde_json::json;

use crate::backup::KeyFile;
use crate::connection::{Need, Place};
use crate::output::{Outcome, Output, printable};
use crate::progress::Bars;
use crate::words::count;

#[derive(clap::Args)]
pub struct Args {
    /// The backup's folder, or s3://BUCKET/PREFIX
    path: PathBuf,
    /// Leave out what was deleted since: the output of `ridgeline audit --action delete --json`
    #[arg(long, value_name = "FILE")]
    deletions: Option<PathBuf>,
    /// Give every gallery this number of shards [default: as in the backup]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    shards: Option<u32>,
    /// Only verify the backup; it needs no cluster
    #[arg(long, conflicts_with_all = ["deletions", "shards"])]
    dry_run: bool,
    #[command(flatten)]
    key: KeyFile,
    #[command(flatten)]
    place: Place,
}

pub async fn run(args: Args, output: Output) -> Result<Outcome> {
    let (key, deletions) = (args.key.read()?, args.deletions.as_deref());
    let restore =
        Restore::verify(&args.path, key, deletions, args.shards, &mut Bars::default()).await?;
    if args.dry_run {
        for gallery in &restore.manifest.galleries {
            report(output, gallery, "verified", gallery.prints())?;
        }
        return Ok(Outcome::Done);
    }
    let connection = args.place.open(Need::Create).await?;
    let restored = restore.run(&connection.operations(), &mut Bars::default()).await?;
    for (gallery, restored) in restore.manifest.galleries.iter().zip(restored) {
        match restored {
            Restored::Earlier => report(output, gallery, "unchanged", gallery.prints())?,
            Restored::Now { prints } => report(output, gallery, "restored", prints)?,
        }
    }
    Ok(Outcome::Done)
}

fn report(output: Output, gallery: &Gallery, status: &str, prints: u64) -> std::io::Result<()> {
    let deleted = gallery.prints() - prints;
    if output.json {
        return output.line(&json!({ "gallery": gallery.name, "status": status, "prints": prints, "deleted": deleted }));
    }
    let what = match (status, deleted) {
        ("unchanged", _) => "already restored from this backup".into(),
        (_, 0) => format!("{} {status}", count(prints, "print")),
        _ => format!("{} {status}, {deleted} left out as deleted", count(prints, "print")),
    };
    output.text(format_args!("{}: {what}", printable(&gallery.name)))
}
