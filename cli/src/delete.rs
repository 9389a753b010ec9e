//! `ridgeline delete`: removes subjects or single prints.

use ridgeline_proto::Error;
use ridgeline_proto::v1::delete_request::Target as Doomed;
use ridgeline_proto::v1::{DeleteRequest, DeleteResponse};
use serde_json::json;

use crate::connection::{Need, Target};
use crate::output::{Outcome, Output, complain, printable};
use crate::words;

#[derive(clap::Args)]
pub struct Args {
    /// Remove every print of these subjects
    #[arg(value_name = "SUBJECT", required_unless_present = "print", conflicts_with = "print")]
    subjects: Vec<String>,
    /// Remove one print, by the id that enroll, list and search show
    #[arg(long, value_name = "ID")]
    print: Vec<String>,
    /// Delete a print although a case has identified it
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    target: Target,
}

pub async fn run(args: Args, output: Output) -> anyhow::Result<Outcome> {
    let connection = args.target.open(Need::Existing).await?;
    let mut client = connection.galleries();
    let subjects =
        args.subjects.iter().map(|subject| ("subject", subject, Doomed::Subject(subject.clone())));
    let prints = args.print.iter().map(|print| ("print", print, Doomed::Print(print.clone())));
    let mut failures = 0;
    for (kind, name, doomed) in subjects.chain(prints) {
        let request = DeleteRequest {
            gallery: args.target.gallery.clone(),
            target: Some(doomed),
            force: args.force,
        };
        let answer =
            client.delete(request).await.map(|response| response.into_inner()).map_err(Error::from);
        failures += usize::from(answer.is_err());
        match answer {
            Ok(DeleteResponse { deleted, cases }) if output.json => {
                let ids: Vec<_> = deleted.iter().map(|print| &print.id).collect();
                output.line(
                    &json!({ kind: name, "deleted": ids.len(), "prints": ids, "cases": cases }),
                )?;
            }
            Ok(DeleteResponse { deleted, cases }) => {
                let subject = deleted.first().map_or(name, |print| &print.subject);
                output.text(format_args!(
                    "Deleted {} of {}.",
                    words::count(deleted.len(), "print"),
                    printable(subject)
                ))?;
                for case in cases {
                    output.text(printable(&format!(
                        "The case {case} keeps its identification, without the person."
                    )))?;
                }
            }
            Err(error) if output.json => {
                output.line(&json!({ kind: name, "error": error.message }))?
            }
            Err(error) => complain(name, "", &error.message),
        }
    }
    Ok(Outcome::of_failures(failures))
}
