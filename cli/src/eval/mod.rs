//! `ridgeline eval`: enrols manifests, searches probes whose mates are known, and measures.

mod roster;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use ridgeline_evaluation::{Summary, Trial};
use ridgeline_fingerprint::reduction::Bounds;
use ridgeline_proto::v1::SearchRequest;
use tempfile::TempDir;

use crate::connection::{Client, Need, Target};
use crate::enroll::batch::NewGallery;
use crate::inputs::{self, Input};
use crate::output::{Outcome, Output, complain, printable, remark};
use crate::search::batch;
use crate::search::options::Options;
use crate::table::{Column, Table};
use roster::Roster;

/// As in `search`.
const DEFAULT_TOP: u32 = 20;

#[derive(clap::Args)]
pub struct Args {
    /// Manifests of the gallery. Without --data or --server they go into a temporary one
    #[arg(long, value_name = "CSV", required = true, num_args = 1..)]
    enrolled: Vec<PathBuf>,
    /// Manifests of probes, each measured apart. Subject and finger name the mate
    #[arg(long, value_name = "CSV", required = true, num_args = 1..)]
    probes: Vec<PathBuf>,
    /// Write report.html and report.json into this folder
    #[arg(long, value_name = "DIR")]
    report: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    new_gallery: NewGallery,
    #[command(flatten)]
    target: Target,
}

/// A manifest's name and rows.
struct Manifest {
    name: String,
    inputs: Vec<Input>,
}

impl Manifest {
    fn read(path: &Path) -> anyhow::Result<Self> {
        let (name, inputs) = (path.display().to_string(), inputs::gather(&[path.into()], None));
        let unreadable = inputs.iter().filter(|input| input.path == path);
        if let Some(fault) = unreadable.filter_map(|input| input.fault.as_ref()).next() {
            bail!("{name}: {fault}");
        }
        Ok(Self { name, inputs })
    }
}

pub async fn run(mut args: Args, output: Output) -> anyhow::Result<Outcome> {
    let request = args.options.request(&args.target.gallery)?;
    let read = |paths: &[PathBuf]| -> anyhow::Result<Vec<_>> {
        paths.iter().map(|path| Manifest::read(path)).collect()
    };
    let (enrolled, probes) = (read(&args.enrolled)?, read(&args.probes)?);
    if let Some(folder) = &args.report {
        fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
    }

    // A server named only by the environment must not get these prints.
    let place = &mut args.target.place;
    let is_named = place.data.is_some() || place.server.is_some();
    let scratch = (!is_named).then(|| TempDir::with_prefix("ridgeline-")).transpose()?;
    place.data = place.data.take().or(scratch.as_ref().map(|scratch| scratch.path().into()));
    let connection = args.target.open(Need::Create).await?;
    let client = connection.galleries();
    args.new_gallery.create(&client, &args.target.gallery).await?;
    let roster = Roster::enrol(&client, &args.target.gallery, &enrolled).await?;

    let mut failures = roster.sources.iter().map(|source| source.failed as usize).sum();
    let mut summaries = Vec::new();
    for manifest in probes {
        let trials = search(&client, &manifest, &request, args.options.ppi, &roster).await?;
        let shown = args.options.top.unwrap_or(DEFAULT_TOP).into();
        let summary = Summary::new(manifest.name, &roster.sources, trials, shown);
        failures += summary.failed;
        if summary.mated == 0 {
            let cause = "no probe has the subject and finger of an enrolled print";
            complain(&summary.manifest, "", cause);
            failures += 1;
        }
        if output.json {
            output.line(&summary)?;
        } else {
            let gap = if summaries.is_empty() { "" } else { "\n" };
            output.text(format_args!("{gap}{}", describe(&summary)))?;
        }
        summaries.push(summary);
    }
    if let Some(folder) = &args.report {
        write_report(folder, &summaries).with_context(|| folder.display().to_string())?;
    }
    Ok(Outcome::of_failures(failures))
}

async fn search(
    client: &Client,
    manifest: &Manifest,
    request: &SearchRequest,
    ppi: Option<f32>,
    roster: &Roster,
) -> anyhow::Result<Vec<Trial>> {
    let in_full = |input: &Input| {
        let mut request = request.clone();
        let options = request.options.get_or_insert_default();
        let whole_shortlist = options.max_shortlist.unwrap_or(Bounds::default().max);
        options.top = Some(whole_shortlist.try_into().unwrap_or(u32::MAX));
        options.histogram = true;
        options.report_subjects = vec![roster::subject_of(input)];
        request
    };
    let mut trials = Vec::new();
    batch::search(client, &manifest.inputs, ppi, in_full, |input, probes| {
        for probe in probes {
            if let Err(cause) = &probe.outcome {
                complain(&input.name(), &probe.record, cause);
            }
            trials.push(roster.to_trial(input, probe));
        }
        Ok(())
    })
    .await?;
    Ok(trials)
}

fn describe(summary: &Summary) -> String {
    let mut table = Table::new([Column::Left("Figure"), Column::Right("Value (95% interval)")]);
    summary.headlines().into_iter().for_each(|row| table.row(row.into()));
    format!("{}\n{}\n{table}", printable(&summary.manifest), summary.census())
}

fn write_report(folder: &Path, summaries: &[Summary]) -> anyhow::Result<()> {
    let arguments = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let command = format!("ridgeline {}", arguments.collect::<Vec<_>>().join(" "));
    let page = folder.join("report.html");
    fs::write(folder.join("report.json"), serde_json::to_vec(summaries)?)?;
    fs::write(&page, ridgeline_evaluation::html(&command, summaries))?;
    remark(&format!("The report is {}", page.display()));
    Ok(())
}
