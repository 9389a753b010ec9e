//! `ridgeline list`: the prints of a gallery, or the files of a batch that it lacks.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;

use ridgeline_formats::finger;
use ridgeline_proto::Error;
use ridgeline_proto::v1::{ListPrintsRequest, Print};
use serde::Serialize;
use serde_json::json;

use crate::connection::{Need, Target};
use crate::inputs::{self, Input};
use crate::output::{Outcome, Output, complain};
use crate::sheet::{Sheet, cell};
use crate::table::{Column, Table};
use crate::words;

#[derive(clap::Args)]
pub struct Args {
    /// List only these subjects
    #[arg(value_name = "SUBJECT")]
    subjects: Vec<String>,
    /// Report the files of this manifest or folder that are not in the gallery
    #[arg(long, value_name = "INPUT", conflicts_with_all = ["subjects", "csv"])]
    missing: Vec<PathBuf>,
    /// Print CSV that is safe to open in a spreadsheet
    #[arg(long)]
    csv: bool,
    #[command(flatten)]
    target: Target,
}

#[derive(Serialize)]
struct Line<'a> {
    subject: &'a str,
    finger: u32,
    print: &'a str,
    ppi: f32,
    impression: Option<u32>,
    minutiae_only: bool,
    path: &'a str,
}

pub async fn run(args: Args, output: Output) -> anyhow::Result<Outcome> {
    output.allow_csv(args.csv)?;
    if !args.missing.is_empty() {
        return reconcile(&args, output).await;
    }
    let header = ["path", "subject", "finger", "ppi", "print", "impression", "minutiae_only"];
    let mut sheet = args.csv.then(|| Sheet::new(io::stdout(), header)).transpose()?;
    let mut table = Table::new([
        Column::Left("Subject"),
        Column::Left("Finger"),
        Column::Left("Print"),
        Column::Right("ppi"),
        Column::Left("File"),
    ]);
    let mut unseen: Vec<_> =
        args.subjects.iter().map(|subject| inputs::spelling(subject)).collect();
    each_print(&args, |print| {
        unseen.retain(|subject| *subject != print.subject);
        let Print { id, subject, finger, ppi, name, minutiae_only, impression } = print;
        if output.json {
            output.line(&Line {
                subject: &subject,
                finger,
                print: &id,
                ppi,
                impression,
                minutiae_only,
                path: &name,
            })
        } else if let Some(sheet) = &mut sheet {
            sheet.row([
                name,
                subject,
                finger.to_string(),
                ppi.to_string(),
                id,
                cell(impression),
                minutiae_only.to_string(),
            ])
        } else {
            let file = if minutiae_only { format!("{name} (minutiae only)") } else { name };
            table.row([subject, words::finger(finger).into(), id, ppi.to_string(), file]);
            Ok(())
        }
    })
    .await?;
    if !output.json && !args.csv {
        output.text(table)?;
    }
    unseen.iter().for_each(|subject| complain(subject, "", "no such subject"));
    Ok(Outcome::of_failures(unseen.len()))
}

async fn each_print(
    args: &Args,
    mut visit: impl FnMut(Print) -> io::Result<()>,
) -> anyhow::Result<()> {
    let connection = args.target.open(Need::Existing).await?;
    let request =
        ListPrintsRequest { gallery: args.target.gallery.clone(), subjects: args.subjects.clone() };
    let mut pages =
        connection.galleries().list_prints(request).await.map_err(Error::from)?.into_inner();
    while let Some(page) = pages.message().await.map_err(Error::from)? {
        page.prints.into_iter().try_for_each(&mut visit)?;
    }
    Ok(())
}

/// A file counts as enrolled when a print has its file name, and the subject and finger of its row.
/// No file is opened, so this works after the originals have been archived.
async fn reconcile(args: &Args, output: Output) -> anyhow::Result<Outcome> {
    let inputs = inputs::gather(&args.missing, args.target.place.data.as_deref());
    let file_name = |path: &str| path.rsplit(['/', '\\']).next().unwrap_or_default().to_owned();
    let key = |input: &Input| (file_name(&input.name()), input.subject.clone());
    let mut unseen: HashMap<_, Vec<usize>> = HashMap::new();
    inputs
        .iter()
        .enumerate()
        .for_each(|(index, input)| unseen.entry(key(input)).or_default().push(index));
    each_print(args, |print| {
        let fits = |input: &Input| {
            input.fault.is_none()
                && input.finger.is_none_or(|listed| {
                    listed == 0 || u32::from(listed) == print.finger || finger::is_slap(listed)
                })
        };
        for subject in [Some(print.subject.clone()), None] {
            // Files of one name in several folders need a print each.
            let waiting = unseen.get_mut(&(file_name(&print.name), subject));
            let same_path =
                |index: &usize| fits(&inputs[*index]) && inputs[*index].name() == print.name;
            if let Some(waiting) = waiting
                && let Some(at) = waiting
                    .iter()
                    .position(same_path)
                    .or(waiting.iter().position(|&index| fits(&inputs[index])))
            {
                let found = waiting.swap_remove(at);
                waiting.retain(|&index| {
                    inputs[index].path != inputs[found].path || !fits(&inputs[index])
                });
            }
        }
        Ok(())
    })
    .await?;

    let mut missing: Vec<usize> = unseen.into_values().flatten().collect();
    missing.sort_unstable();
    for input in missing.iter().map(|&index| &inputs[index]) {
        let cause = input.fault.as_deref().unwrap_or("not enrolled");
        if output.json {
            output.line(&json!({ "path": input.name(), "subject": input.subject, "finger": input.finger, "error": cause }))?;
        } else {
            complain(&input.name(), input.listed_at.as_deref().unwrap_or_default(), cause);
        }
    }
    if !output.json {
        output.text(format_args!(
            "{} of {} enrolled.",
            inputs.len() - missing.len(),
            words::count(inputs.len(), "file")
        ))?;
    }
    Ok(Outcome::of_failures(missing.len()))
}
