//! `ridgeline search`: lists the candidates for each probe.

pub mod batch;
pub mod data;
pub mod options;
mod person;
mod reply;
pub mod report;

use std::io;
use std::path::PathBuf;

use crate::connection::{Need, Target};
use crate::inputs::{self, Input};
use crate::output::{Outcome, Output, WrongCall, annotate, complain};
use crate::sheet::Sheet;
use crate::words;
use options::Options;

#[derive(clap::Args)]
pub struct Args {
    /// Files, folders and manifests. A manifest's subjects and fingers are not filters
    #[arg(value_name = "PROBE", required = true)]
    probes: Vec<PathBuf>,
    /// List subjects, by all the fingers of a transaction or of a manifest's rows that share a subject
    #[arg(long)]
    person: bool,
    /// With --person: all the probes are of one person
    #[arg(long, requires = "person")]
    together: bool,
    /// With --person: read every image as a latent, without first trying it as a whole finger
    #[arg(long, requires = "person")]
    latent: bool,
    /// Do what one transaction asks, and write its reply. Further replies go to OUT-2 and so on
    #[arg(long, value_name = "OUT", conflicts_with_all = ["person", "csv", "allow_partial"])]
    reply: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
    /// Print a CSV row for each candidate, safe to open in a spreadsheet
    #[arg(long)]
    csv: bool,
    #[command(flatten)]
    target: Target,
}

pub async fn run(args: Args, output: Output) -> anyhow::Result<Outcome> {
    output.allow_csv(args.csv)?;
    let request = args.options.request(&args.target.gallery)?;
    if args.person {
        return person::run(&args, request, output).await;
    }
    if let Some(first) = &args.reply {
        let [transaction] = &args.probes[..] else {
            let advice = "--reply answers one transaction; `ridgeline watch` answers a folder";
            return Err(WrongCall(advice.into()).into());
        };
        let input = Input { ppi: args.options.ppi, ..Input::of(transaction) };
        let connection = args.target.open(Need::Existing).await?;
        return reply::run(&connection, input, request, first, output).await;
    }
    let probes = inputs::gather(&args.probes, args.target.place.data.as_deref());
    let connection = args.target.open(Need::Existing).await?;
    let mut sheet = args.csv.then(|| Sheet::new(io::stdout(), data::COLUMNS)).transpose()?;
    let (mut failures, mut gap) = (0, "");
    let client = connection.galleries();
    batch::search(
        &client,
        &probes,
        args.options.ppi,
        |_| request.clone(),
        |input, probes| {
            let name = input.name();
            for probe in &probes {
                failures += usize::from(probe.outcome.is_err());
                probe
                    .outcome
                    .iter()
                    .for_each(|result| annotate(&name, &probe.record, &result.notes));
                if let Some(sheet) = &mut sheet {
                    data::rows(&name, probe).into_iter().try_for_each(|row| sheet.row(row))?;
                }
                match &probe.outcome {
                    _ if output.json => output.line(&data::line(&name, probe))?,
                    Err(cause) => complain(&name, &probe.record, cause),
                    Ok(_) if args.csv => {}
                    Ok(result) => {
                        let described =
                            report::describe(&words::place(&name, &probe.record), result);
                        output.text(format_args!(
                            "{}{described}",
                            std::mem::replace(&mut gap, "\n")
                        ))?;
                    }
                }
            }
            Ok(())
        },
    )
    .await?;
    Ok(Outcome::of_failures(failures))
}
