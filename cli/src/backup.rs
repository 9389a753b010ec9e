//! `ridgeline backup`: brings a backup up to date with every gallery, the casework and the audit trail.

use std::path::PathBuf;

use anyhow::Result;
use ridgeline_backup::{Gallery, KEY_FILE_VARIABLE, Key, Options, Summary, back_up};
use serde_json::json;

use crate::connection::{Need, Place};
use crate::output::{Outcome, Output, printable};
use crate::progress::Bars;
use crate::words::count;

#[derive(clap::Args)]
pub struct Args {
    /// The backup's folder, or s3://BUCKET/PREFIX; if it holds an earlier backup, only what has changed
    /// is fetched
    path: PathBuf,
    /// Have the shard nodes write the prints, in parallel; each needs the same place in
    /// RIDGELINE_BACKUP_LOCATION
    #[arg(long)]
    by_nodes: bool,
    /// Read all of the earlier backup, and mend any damage [default: a fiftieth of it]
    #[arg(long)]
    verify: bool,
    #[command(flatten)]
    key: KeyFile,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Args)]
pub struct KeyFile {
    /// The key with which the backup is encrypted: a file with 64 hexadecimal digits
    #[arg(long, value_name = "FILE", env = KEY_FILE_VARIABLE)]
    key_file: Option<PathBuf>,
}

impl KeyFile {
    pub fn read(&self) -> Result<Option<Key>> {
        self.key_file.as_deref().map(Key::read).transpose()
    }
}

pub async fn run(args: Args, output: Output) -> Result<Outcome> {
    let options = Options { by_nodes: args.by_nodes, verify: args.verify, key: args.key.read()? };
    let connection = args.place.open(Need::Existing).await?;
    let Summary { manifest, fetched, traffic } =
        back_up(&connection.operations(), &args.path, options, &mut Bars::default()).await?;
    let prints: u64 = manifest.galleries.iter().map(Gallery::prints).sum();
    let bytes: u64 = manifest.packs().map(|pack| pack.bytes).sum();
    if output.json {
        output.line(&json!({
            "began": manifest.began, "galleries": manifest.galleries.len(), "prints": prints,
            "fetched": fetched, "bytes": bytes, "read": traffic.read, "written": traffic.written,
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
