//! `ridgeline calibrate`: measures what scores mean on a gallery's own prints.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use futures::stream::{self, StreamExt, TryStreamExt};
use ridgeline_proto::v1::calibrate_response::Event;
use ridgeline_proto::v1::{
    CalibrateRequest, CalibrationProbe, CalibrationReport, File, StatusRequest,
};
use ridgeline_proto::{Error, MAX_MESSAGE_BYTES};
use ridgeline_synth::{Difficulty, Finger};
use serde_json::{Value, json};

use crate::connection::{Need, Target};
use crate::output::{Outcome, Output, complain};
use crate::table::Column::{Left, Right};
use crate::table::Table;
use crate::{inputs, progress};

/// The generated probes are of fingers from this seed down, which no generated gallery reaches.
const LAST_SEED: u64 = u64::MAX;
const GENERATED_PROBES: u64 = 200;
const PROGRESS_STEPS: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    /// Files, folders and manifests of latents like those that will be searched; a manifest's
    /// subject says whose prints are no impostors [default: 200 generated latents, always the same]
    #[arg(long, value_name = "INPUT", num_args = 1..)]
    probes: Vec<PathBuf>,
    /// Measure and report, but leave the gallery as it is
    #[arg(long)]
    dry_run: bool,
    /// Go back to the calibration that came with the models
    #[arg(long, conflicts_with_all = ["probes", "dry_run"])]
    reset: bool,
    /// Calibrate the generation that `reenroll` has built, before it serves
    #[arg(long)]
    next: bool,
    #[command(flatten)]
    target: Target,
}

pub async fn run(args: Args, output: Output) -> Result<Outcome> {
    let connection = args.target.open(Need::Existing).await?;
    let gallery = args.target.gallery;
    // Before the probes are made, so that a hopeless call fails at once.
    let status = connection.galleries().status(StatusRequest { gallery: gallery.clone() }).await;
    let prints = status.map_err(Error::from)?.into_inner().prints;
    let mut failures = 0;
    let probes = match &args.probes[..] {
        _ if args.reset || prints < ridgeline_coordinator::MIN_CALIBRATION_PRINTS => Vec::new(),
        [] => generate().await?,
        paths => load(paths, &mut failures).await?,
    };

    let request = CalibrateRequest {
        gallery: gallery.clone(),
        probes,
        dry_run: args.dry_run,
        reset: args.reset,
        next: args.next,
    };
    let mut events =
        connection.galleries().calibrate(request).await.map_err(Error::from)?.into_inner();
    let bar = progress::bar("Measuring", PROGRESS_STEPS, "steps");
    let report = loop {
        match events
            .message()
            .await
            .map_err(Error::from)?
            .context("the server gave no result")?
            .event
        {
            Some(Event::Report(report)) => break report,
            Some(Event::Progress(share)) => {
                bar.set_position((share * PROGRESS_STEPS as f32) as u64)
            }
            None => {}
        }
    };
    drop(bar);

    // Some generated latents are too faint by design, and that is no fault of the user's.
    for rejected in report.rejected.iter().filter(|_| !args.probes.is_empty()) {
        complain(&rejected.name, "", &rejected.cause);
        failures += 1;
    }
    if output.json {
        output.line(&line(&gallery, &report, !args.dry_run))?;
    } else if args.reset {
        output.text("The gallery uses the calibration that came with its models.")?;
    } else {
        output.text(describe(&report, !args.dry_run))?;
    }
    Ok(Outcome::of_failures(failures))
}

async fn generate() -> Result<Vec<CalibrationProbe>> {
    let bar = progress::bar("Generating", GENERATED_PROBES as usize, "probes");
    let probe = |number: u64| {
        let difficulty = Difficulty::new(number as f32 / GENERATED_PROBES as f32);
        let content = Finger::grow(LAST_SEED - number).latent(0, difficulty).png().into();
        let file = File { name: format!("generated-{number}.png"), content, ppi: Some(500.0) };
        CalibrationProbe { file: Some(file), subject: String::new() }
    };
    let probes = stream::iter(0..GENERATED_PROBES)
        .map(|number| tokio::task::spawn_blocking(move || probe(number)));
    Ok(probes
        .buffered(std::thread::available_parallelism()?.get())
        .inspect(|_| bar.inc(1))
        .try_collect()
        .await?)
}

async fn load(paths: &[PathBuf], failures: &mut usize) -> Result<Vec<CalibrationProbe>> {
    let (mut probes, mut bytes) = (Vec::new(), 0);
    for input in inputs::gather(paths, None) {
        match input.load().await {
            Ok(file) => {
                bytes += file.content.len();
                probes.push(CalibrationProbe {
                    file: Some(file),
                    subject: input.subject.unwrap_or_default(),
                });
            }
            Err(cause) => {
                complain(&input.name(), "", &cause);
                *failures += 1;
            }
        }
        if bytes > MAX_MESSAGE_BYTES {
            bail!("the probes exceed {} MiB in all; use fewer", MAX_MESSAGE_BYTES >> 20);
        }
    }
    Ok(probes)
}

fn line(gallery: &str, report: &CalibrationReport, applied: bool) -> Value {
    let bits = |bits: f32| (f64::from(bits) * 100.0).round() / 100.0;
    let scores = report.scores.iter().map(|score| {
        let corrections = score.corrections.iter();
        let corrections = corrections.map(|it| json!({ "before": it.before, "after": bits(it.after), "extrapolated": it.extrapolated }));
        json!({
            "score": score.name, "pairs": score.pairs, "measured_to": bits(score.measured_to),
            "corrections": Vec::from_iter(corrections),
        })
    });
    json!({
        "gallery": gallery, "applied": applied, "prints": report.prints, "probes": report.probes,
        "scores": Vec::from_iter(scores),
    })
}

fn describe(report: &CalibrationReport, applied: bool) -> String {
    let mut table = Table::new([
        Left("Score"),
        Right("Impostor pairs"),
        Right("Counted to"),
        Left("Bits before and after"),
    ]);
    for score in &report.scores {
        let corrections = score.corrections.iter();
        let corrections = corrections.map(|it| {
            format!("{} -> {:4.1}{}", it.before, it.after, if it.extrapolated { '*' } else { ' ' })
        });
        let (pairs, counted_to) =
            (score.pairs.to_string(), format!("{:.1} bits", score.measured_to));
        table.row([score.name.clone(), pairs, counted_to, Vec::from_iter(corrections).join("   ")]);
    }
    let verdict =
        if applied { "Searches use it from now on." } else { "The gallery was left as it is." };
    format!(
        "Measured {} probes against {} prints. {verdict}\n\n{table}\n\n* On the fitted tail, past the impostors that were counted.",
        report.probes, report.prints
    )
}
