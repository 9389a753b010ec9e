//! `ridgeline retention`: the dates on which subjects are deleted.

use anyhow::Result;
use ridgeline_proto::Error;
use ridgeline_proto::v1::{Retention, RetentionRequest, SetRetentionRequest};
use serde_json::json;

use crate::connection::{Need, Target};
use crate::output::{Outcome, Output, complain, printable};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Have subjects deleted on a date, or keep them after all
    Set {
        #[arg(value_name = "SUBJECT", required = true)]
        subjects: Vec<String>,
        /// The date, such as 2031-06-30, at whose start in UTC they fall due; or "never"
        #[arg(long, value_name = "DATE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        until: String,
        /// Delete them then even if a case has identified them
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        target: Target,
    },
    /// List the dates, and the subjects that are held past theirs
    List(Target),
    /// Delete the subjects that are due, which a server does by itself
    Apply(Target),
}

pub async fn run(args: Args, output: Output) -> Result<Outcome> {
    let (Command::Set { target, .. } | Command::List(target) | Command::Apply(target)) =
        &args.command;
    let (connection, gallery) = (target.open(Need::Existing).await?, target.gallery.clone());
    let (mut client, mut failures) = (connection.galleries(), 0);
    match args.command {
        Command::Set { subjects, until, force, .. } => {
            let until = if until == "never" { String::new() } else { until };
            for subject in subjects {
                let (gallery, until) = (gallery.clone(), until.clone());
                let request =
                    SetRetentionRequest { gallery, subject: subject.clone(), until, force };
                let answer = client.set_retention(request).await.map_err(Error::from);
                failures += usize::from(answer.is_err());
                match answer {
                    Ok(set) => show(set.get_ref(), false, output)?,
                    Err(error) if output.json => {
                        output.line(&json!({ "subject": subject, "error": error.message }))?
                    }
                    Err(error) => complain(&subject, "", &error.message),
                }
            }
        }
        Command::List(_) => {
            let listed =
                client.list_retention(RetentionRequest { gallery }).await.map_err(Error::from)?;
            listed.get_ref().subjects.iter().try_for_each(|it| show(it, false, output))?;
        }
        Command::Apply(_) => {
            let due =
                client.apply_retention(RetentionRequest { gallery }).await.map_err(Error::from)?;
            for retention in &due.get_ref().subjects {
                failures += usize::from(!retention.held.is_empty());
                show(retention, retention.held.is_empty(), output)?;
            }
        }
    }
    Ok(Outcome::of_failures(failures))
}

fn show(retention: &Retention, deleted: bool, output: Output) -> std::io::Result<()> {
    let Retention { subject, until, force, set_by, held } = retention;
    if output.json {
        let [until, held] = [until, held].map(|text| Some(text).filter(|text| !text.is_empty()));
        return output.line(&json!({ "subject": subject, "until": until, "force": force, "set_by": set_by, "held": held, "deleted": deleted }));
    }
    output.text(printable(&match &**until {
        "" => format!("{subject} has no retention date."),
        _ if deleted => format!("{subject} fell due on {until}, and is deleted."),
        _ if !held.is_empty() => format!("{subject} fell due on {until}, and is held: {held}."),
        _ => format!("{subject} falls due on {until}."),
    }))
}
