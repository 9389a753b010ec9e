//! `ridgeline subject`: looks people up, sets their attributes, and makes corrections.

use anyhow::{Result, bail};
use ridgeline_formats::finger;
use ridgeline_proto::Error;
use ridgeline_proto::v1::{
    CorrectSubjectRequest, Corrected, ListPeopleRequest, MovePrintRequest, Person,
    SetAttributesRequest,
};
use serde_json::json;

use crate::connection::{Need, PeopleClient, Target};
use crate::output::{Outcome, Output, printable, remark};
use crate::table::{Column, Table};
use crate::words;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Look people up by part of a subject or of an attribute, such as a name
    Find {
        /// Each must be found, whatever the capitals and accents [default: list everybody]
        #[arg(value_name = "WORD")]
        words: Vec<String>,
        #[command(flatten)]
        target: Target,
    },
    /// Show one subject's attributes
    Show {
        subject: String,
        #[command(flatten)]
        target: Target,
    },
    /// Set or remove attributes
    Set {
        subject: String,
        /// Nothing after the sign removes the attribute
        #[arg(value_name = "NAME=VALUE", required = true, value_parser = parse_assignment)]
        attributes: Vec<(String, String)>,
        #[command(flatten)]
        target: Target,
    },
    /// Give a subject an id that is not in use
    Rename {
        old: String,
        new: String,
        #[command(flatten)]
        correction: Correction,
    },
    /// Give all prints of one subject to another, who is the same person
    Merge {
        from: String,
        into: String,
        #[command(flatten)]
        correction: Correction,
    },
    /// Undo a merge
    Unmerge {
        from: String,
        into: String,
        #[command(flatten)]
        correction: Correction,
    },
    /// Give one print another subject or finger
    #[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
    Move {
        /// The id that enroll, list and search show
        print: String,
        /// Its new subject, who need not be enrolled yet
        #[arg(long, group = "change", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        subject: Option<String>,
        /// Its new finger: a code from 0 to 12, or a name such as "right index"
        #[arg(long, group = "change", value_parser = finger::parse)]
        finger: Option<u8>,
        #[command(flatten)]
        correction: Correction,
    },
}

#[derive(clap::Args)]
struct Correction {
    /// Why, for the audit trail and for the cases that examined the prints
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    reason: String,
    #[command(flatten)]
    target: Target,
}

fn parse_assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("give NAME=VALUE")
}

pub async fn run(Args { command }: Args, output: Output) -> Result<Outcome> {
    let target = match &command {
        Command::Find { target, .. }
        | Command::Show { target, .. }
        | Command::Set { target, .. } => target,
        Command::Rename { correction, .. }
        | Command::Merge { correction, .. }
        | Command::Unmerge { correction, .. }
        | Command::Move { correction, .. } => &correction.target,
    };
    let (connection, gallery) = (target.open(Need::Existing).await?, target.gallery.clone());
    let mut client = connection.people();
    let both = |subject, into, Correction { reason, target }| CorrectSubjectRequest {
        gallery: target.gallery,
        subject,
        into,
        reason,
    };
    let corrected = match command {
        Command::Find { words, .. } => {
            let request =
                ListPeopleRequest { gallery, text: words.join(" "), ..Default::default() };
            return list(&mut client, request, output).await;
        }
        Command::Show { subject, .. } if subject.trim().is_empty() => bail!("the subject is empty"),
        Command::Show { subject, .. } => {
            return list(
                &mut client,
                ListPeopleRequest { gallery, subject, ..Default::default() },
                output,
            )
            .await;
        }
        Command::Set { subject, attributes, .. } => {
            let request = SetAttributesRequest {
                gallery,
                subject,
                attributes: attributes.into_iter().collect(),
            };
            let person = client.set_attributes(request).await.map_err(Error::from)?.into_inner();
            return show(&[person], output).map(|()| Outcome::Done);
        }
        Command::Rename { old, new, correction } => {
            client.rename_subject(both(old, new, correction)).await
        }
        Command::Merge { from, into, correction } => {
            client.merge_subjects(both(from, into, correction)).await
        }
        Command::Unmerge { from, into, correction } => {
            client.undo_merge(both(from, into, correction)).await
        }
        Command::Move { print, subject, finger, correction } => {
            let (subject, finger) = (subject.unwrap_or_default(), finger.map(u32::from));
            client
                .move_print(MovePrintRequest {
                    gallery,
                    print,
                    subject,
                    finger,
                    reason: correction.reason,
                })
                .await
        }
    };
    report(corrected.map_err(Error::from)?.into_inner(), output).map(|()| Outcome::Done)
}

async fn list(
    client: &mut PeopleClient,
    mut request: ListPeopleRequest,
    output: Output,
) -> Result<Outcome> {
    let mut people = Vec::new();
    request.limit = u32::MAX;
    loop {
        let page = client.list_people(request.clone()).await.map_err(Error::from)?.into_inner();
        people.extend(page.people);
        request.after = page.next;
        if request.after.is_empty() {
            break;
        }
        // Only a table needs all its rows at once.
        if output.json {
            show(&std::mem::take(&mut people), output)?;
        }
    }
    if people.is_empty() && !request.subject.is_empty() {
        bail!("the subject {:?} is not enrolled", request.subject);
    }
    show(&people, output).map(|()| Outcome::Done)
}

fn show(people: &[Person], output: Output) -> Result<()> {
    let mut table = Table::new([
        Column::Left("Subject"),
        Column::Right("Prints"),
        Column::Left("Attributes"),
        Column::Left("Merged"),
    ]);
    for Person { subject, attributes, prints, merged } in people {
        if output.json {
            output.line(&json!({ "subject": subject, "prints": prints, "attributes": attributes, "merged": merged }))?;
        } else {
            table.row([
                subject.clone(),
                prints.to_string(),
                words::attributes(attributes),
                merged.join(", "),
            ]);
        }
    }
    match people {
        _ if output.json => Ok(()),
        [] => Ok(output.text("Nobody was found.")?),
        _ => Ok(output.text(table)?),
    }
}

fn report(Corrected { prints, notes }: Corrected, output: Output) -> Result<()> {
    notes.iter().for_each(|note| remark(&format!("note: {note}")));
    let subject = prints.first().map_or("", |print| &print.subject);
    let ids = Vec::from_iter(prints.iter().map(|print| &print.id));
    Ok(match &prints[..] {
        _ if output.json => {
            output.line(&json!({ "subject": subject, "prints": ids, "notes": notes }))
        }
        [print] => output.text(printable(&format!(
            "The print {} is now of {subject}, {}.",
            print.id,
            words::finger(print.finger)
        ))),
        _ => output.text(printable(&format!("{} prints are now of {subject}.", prints.len()))),
    }?)
}
