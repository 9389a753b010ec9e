//! `ridgeline compare`: two files, or a file and an enrolled print, one to one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ridgeline_formats::resolution;
use ridgeline_proto::v1::{CompareRequest, CompareResponse, MinutiaPair, Point};
use ridgeline_proto::{Error, invalid, retry};
use serde_json::json;

use crate::connection::{Connection, Need, Target};
use crate::inputs::Input;
use crate::output::{Outcome, Output, printable, remark};
use crate::search::options::MarkupArgs;
use crate::{chart, words};

/// Bits past this say little more, since so few impostors were counted.
const MAX_SPELLED_BITS: f32 = 30.0;

#[derive(clap::Args)]
pub struct Args {
    /// A file. The options on markup apply to it
    a: PathBuf,
    /// Another file, or with --data or --server the id of an enrolled print
    b: PathBuf,
    /// Pixels an inch: one number for both files, or two with a comma [default: from each file]
    #[arg(long, value_name = "N[,N]", value_delimiter = ',', value_parser = resolution::parse_ppi)]
    ppi: Vec<f32>,
    /// Draw the two side by side, with the pairs numbered
    #[arg(long, value_name = "OUT.png")]
    picture: Option<PathBuf>,
    #[command(flatten)]
    markup: MarkupArgs,
    #[command(flatten)]
    target: Target,
}

pub async fn run(args: Args, output: Output) -> Result<Outcome> {
    if args.ppi.len() > 2 {
        return Err(crate::output::WrongCall("--ppi takes one number or two".into()).into());
    }
    let [a, b] = [&args.a, &args.b].map(|path| path.to_string_lossy().into_owned());
    let is_id = b.len() == 16 && b.chars().all(|it| it.is_ascii_hexdigit()) && !args.b.exists();
    let connection = args.target.open(if is_id { Need::Existing } else { Need::Scratch }).await?;
    let found = match compare(&connection, &args, is_id).await {
        Err(error) if output.json => {
            output.line(&json!({ "a": a, "b": b, "error": error.message }))?;
            return Ok(Outcome::SomeFailed);
        }
        found => found?,
    };
    found.notes.iter().for_each(|note| remark(&format!("note: {note}")));
    if output.json {
        let place = |point: Option<Point>| point.map(|Point { x, y }| [x, y]);
        let pair = |pair: &MinutiaPair| json!({ "a": place(pair.probe), "b": place(pair.print) });
        let sides = [&found.first, &found.second].map(|side| side.clone().unwrap_or_default());
        output.line(&json!({
            "a": a, "b": b, "score": found.score, "pairs": Vec::from_iter(found.pairs.iter().map(pair)),
            "mirrored": found.mirrored, "records": [sides[0].record, sides[1].record], "ppi": [sides[0].ppi, sides[1].ppi],
            "subject": found.print.as_ref().map(|print| &print.subject), "generation": found.generation,
        }))?;
    } else {
        output.text(describe(&a, &b, &found))?;
    }
    if let Some(path) = &args.picture {
        let saved = chart::draw(&found)?.save_with_format(path, image::ImageFormat::Png);
        saved.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(Outcome::Done)
}

async fn compare(
    connection: &Connection,
    args: &Args,
    is_id: bool,
) -> Result<CompareResponse, Error> {
    let load = async |path: &Path, ppi: Option<&f32>| {
        let file = Input { ppi: ppi.copied(), ..Input::of(path) }.load().await;
        file.map_err(|cause| invalid(format!("{}: {cause}", path.display())))
    };
    let mut request = CompareRequest {
        gallery: args.target.gallery.clone(),
        file: Some(load(&args.a, args.ppi.first()).await?),
        markup: Some(args.markup.message()),
        images: args.picture.is_some(),
        ..CompareRequest::default()
    };
    match is_id {
        true => request.print = args.b.to_string_lossy().into(),
        false => request.other = Some(load(&args.b, args.ppi.last()).await?),
    }
    Ok(retry(|| async { connection.people().compare(request.clone()).await }).await?.into_inner())
}

fn describe(a: &str, b: &str, found: &CompareResponse) -> String {
    let [first, second] =
        [&found.first, &found.second].map(|side| side.as_ref().map_or("", |it| &it.record));
    let b = match &found.print {
        Some(print) => format!("{}, {}", print.subject, words::finger(print.finger)),
        None => words::place(b, second),
    };
    let rate = match found.score {
        score if score > MAX_SPELLED_BITS => "Fewer than 1 in a billion".into(),
        score => format!("About 1 in {:.0}", score.exp2()),
    };
    format!(
        "{}\n{:.1} bits, with {} of minutiae{}. {rate} pairs of different fingers would score as much.",
        printable(&format!("{} and {b}", words::place(a, first))),
        found.score,
        words::count(found.pairs.len(), "pair"),
        if found.mirrored { ", one side mirrored" } else { "" },
    )
}
