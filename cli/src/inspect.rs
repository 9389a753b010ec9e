//! `ridgeline inspect`: shows what is read and extracted from a file.

use std::collections::BTreeSet;
use std::path::PathBuf;

use ridgeline_formats::{finger, resolution};
use ridgeline_proto::v1::{self, InspectRequest, InspectResponse, InspectedPrint};
use ridgeline_proto::{Code, Error, retry};
use serde::Serialize;
use serde_json::json;

use crate::connection::{Need, Target};
use crate::inputs::Input;
use crate::output::{Outcome, Output, annotate, complain, printable, remark};
use crate::search::options::MarkupArgs;
use crate::table::{Column, Table};
use crate::transactions::export::LatentArgs;
use crate::{saving, words};

#[derive(clap::Args)]
pub struct Args {
    /// An image, a transaction or a minutiae record. No gallery is needed
    file: PathBuf,
    /// Write the decoded pixels at their own size. Further prints go to OUT-2.png and so on
    #[arg(long, value_name = "OUT.png")]
    image: Option<PathBuf>,
    /// Draw the mask, pose, patches and minutiae over the print
    #[arg(long, value_name = "OUT.png")]
    overlay: Option<PathBuf>,
    /// Write the ridges as the models see them
    #[arg(long, value_name = "OUT.png")]
    enhanced: Option<PathBuf>,
    /// Pixels an inch; always obeyed [default: from the file or the ridges]
    #[arg(long, value_name = "N", value_parser = resolution::parse_ppi)]
    ppi: Option<f32>,
    /// Says that the image is a right slap (13), a left slap (14) or two thumbs (15)
    #[arg(long, value_name = "SLAP", value_parser = parse_slap)]
    finger: Option<u32>,
    #[command(flatten)]
    markup: MarkupArgs,
    #[command(flatten)]
    export: LatentArgs,
    #[command(flatten)]
    target: Target,
}

#[derive(Serialize)]
struct Line<'a> {
    path: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    record: &'a str,
    width: u32,
    height: u32,
    #[serde(rename = "box", skip_serializing_if = "<[_]>::is_empty")]
    bounds: &'a [u32],
    ppi: Option<f32>,
    ppi_origin: Option<&'a str>,
    finger: u32,
    latent: bool,
    minutiae_only: bool,
    iq: Option<f32>,
    pose: Option<Mark>,
    minutiae: Vec<Mark>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    notes: &'a [String],
}

#[derive(Serialize)]
struct Mark {
    x: f32,
    y: f32,
    direction: f32,
    #[serde(skip_serializing_if = "Option::is_none")]
    quality: Option<f32>,
}

fn parse_slap(text: &str) -> Result<u32, &'static str> {
    let slap = finger::parse_position(text).ok().filter(|&code| finger::is_slap(code));
    slap.map(u32::from).ok_or("give 13 for a right slap, 14 for a left slap or 15 for two thumbs")
}

pub async fn run(args: Args, output: Output) -> anyhow::Result<Outcome> {
    let name = args.file.to_string_lossy();
    let connection = args.target.open(Need::Scratch).await?;
    let inspected = async {
        let file = Input { ppi: args.ppi, ..Input::of(&args.file) }.load().await;
        let request = InspectRequest {
            gallery: args.target.gallery.clone(),
            file: Some(file.map_err(|cause| Code::Invalid.because(cause))?),
            markup: Some(v1::Markup { slap: args.finger, ..args.markup.message() }),
            image: args.image.is_some(),
            enhanced: args.enhanced.is_some(),
            overlay: args.overlay.is_some(),
        };
        let response =
            retry(|| async { connection.galleries().inspect(request.clone()).await }).await?;
        with_a_print(response.into_inner()).map(|response| (request, response))
    }
    .await;

    let (request, InspectResponse { prints, skipped }) = match inspected {
        Ok(response) => response,
        Err(error) if output.json => {
            output.line(&json!({ "path": name, "error": error.message }))?;
            return Ok(Outcome::SomeFailed);
        }
        Err(error) => anyhow::bail!("{name}: {error}"),
    };
    let lines: Vec<_> = prints.iter().map(|print| line(&name, print)).collect();
    let missing_files = save_pictures(&args, &prints)?
        + usize::from(args.export.run(&connection, request, &args.file).await?);
    if output.json {
        lines.iter().try_for_each(|line| output.line(line))?;
    } else {
        output.text(format_args!("{}\n{}", printable(&name), table(&prints)))?;
        for line in &lines {
            line.error.inspect(|cause| complain(&name, line.record, cause));
        }
    }
    lines.iter().for_each(|line| annotate(&name, line.record, line.notes));
    skipped
        .iter()
        .for_each(|record| remark(&format!("skipped: {}: {}", record.record, record.reason)));
    Ok(Outcome::of_failures(
        missing_files + lines.iter().filter(|line| line.error.is_some()).count(),
    ))
}

fn with_a_print(response: InspectResponse) -> Result<InspectResponse, Error> {
    if response.prints.is_empty() {
        let reasons: BTreeSet<_> =
            response.skipped.iter().map(|record| record.reason.as_str()).collect();
        return Err(Code::Invalid
            .because(format!("no finger in this file: {}", Vec::from_iter(reasons).join("; "))));
    }
    Ok(response)
}

/// Returns how many kinds of picture were asked for and could not be made of any print.
fn save_pictures(args: &Args, prints: &[InspectedPrint]) -> anyhow::Result<usize> {
    type Picture = fn(&InspectedPrint) -> &[u8];
    let kinds: [(_, Picture); 3] = [
        (&args.image, |print| &print.image),
        (&args.overlay, |print| &print.overlay),
        (&args.enhanced, |print| &print.enhanced),
    ];
    let mut missing = 0;
    for (first, picture) in kinds {
        let Some(first) = first else { continue };
        let pictures = (1..).zip(prints.iter().map(picture)).filter(|(_, png)| !png.is_empty());
        if pictures.clone().next().is_none() {
            remark(&format!(
                "error: {} was not written: the file gave no such picture",
                first.display()
            ));
            missing += 1;
        }
        for (number, png) in pictures {
            saving::save(first, number, png, Some(&args.file))?;
        }
    }
    Ok(missing)
}

fn line<'a>(path: &'a str, print: &'a InspectedPrint) -> Line<'a> {
    let pose = |pose: v1::Pose| {
        let centre = pose.centre?;
        Some(Mark { x: centre.x, y: centre.y, direction: pose.direction, quality: None })
    };
    let minutia = |found: &v1::Minutia| Mark {
        x: found.x,
        y: found.y,
        direction: found.direction,
        quality: Some(found.quality),
    };
    Line {
        path,
        record: &print.record,
        width: print.width,
        height: print.height,
        bounds: &print.r#box,
        notes: &print.notes,
        ppi: print.ppi,
        ppi_origin: words::origin(print.ppi_origin()),
        finger: print.finger,
        latent: print.latent,
        minutiae_only: print.minutiae_only,
        iq: print.failure.is_none().then_some(print.iq),
        pose: print.pose.and_then(pose),
        minutiae: print.minutiae.iter().map(minutia).collect(),
        error: print.failure.as_ref().map(|failure| failure.message.as_str()),
    }
}

fn table(prints: &[InspectedPrint]) -> Table<7> {
    let mut table = Table::new([
        Column::Left("Record"),
        Column::Left("Finger"),
        Column::Left("Pixels"),
        Column::Left("Resolution"),
        Column::Right("Minutiae"),
        Column::Right("IQ"),
        Column::Left("Pose"),
    ]);
    for print in prints {
        let line = line("", print);
        let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".into());
        let pixels = if print.minutiae_only {
            "minutiae only".into()
        } else if let [left, top, ..] = print.r#box[..] {
            format!("{} x {} at {left},{top}", print.width, print.height)
        } else {
            format!("{} x {}", print.width, print.height)
        };
        table.row([
            or_dash(Some(print.record.clone()).filter(|record| !record.is_empty())),
            format!(
                "{}{}",
                words::finger(print.finger),
                if print.latent { ", latent" } else { "" }
            ),
            pixels,
            or_dash(print.ppi.map(|ppi| words::resolution(ppi, print.ppi_origin()))),
            print.minutiae.len().to_string(),
            or_dash(line.iq.map(|iq| format!("{iq:.1}"))),
            or_dash(line.pose.map(|pose| {
                format!("centre {:.0},{:.0}, tip {:.0}°", pose.x, pose.y, pose.direction)
            })),
        ]);
    }
    table
}
