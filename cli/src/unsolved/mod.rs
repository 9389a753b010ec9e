//! `ridgeline unsolved`: the file of latents that wait for a later enrolment, and its review queue.

mod files;
mod lists;

use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;
use ridgeline_proto::Error;
use ridgeline_proto::v1::{
    self, LiftRequest, PauseUnsolvedRequest, RecordVerdictRequest, UnsolvedRequest,
};
use serde_json::json;

use crate::connection::{Need, Target};
use crate::output::{Outcome, Output, printable, remark};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Args)]
struct Listing {
    /// Only the cases whose names hold this text
    #[arg(long, value_name = "TEXT")]
    case: Option<String>,
    /// The most rows shown [default: all]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    #[command(flatten)]
    target: Target,
}

impl Listing {
    fn request(self, min_score: Option<f32>) -> UnsolvedRequest {
        UnsolvedRequest {
            count_up_to: 0,
            gallery: self.target.gallery,
            case: self.case.unwrap_or_default(),
            min_score: min_score.unwrap_or(0.0),
            limit: self.limit.unwrap_or(0),
            after: String::new(),
        }
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// File latents under a case, so that every print enrolled is searched against them
    Add(files::AddArgs),
    /// List the filed latents
    List(Listing),
    /// List the strong pairs that have no verdict
    Queue {
        /// Only the pairs that score this many bits
        #[arg(long, value_name = "BITS")]
        min_score: Option<f32>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Record what you concluded of a pair, which takes it out of the queue
    Verdict {
        /// The lift's id, as the queue shows it
        lift: String,
        /// The print's id
        print: String,
        conclusion: Conclusion,
        #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
        note: String,
        /// Why you change or take back your earlier conclusion [default: the note]
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        /// Ask this examiner to verify it
        #[arg(long, value_name = "NAME")]
        verifier: Option<String>,
        /// Hide everybody else's work on the case from the verifier, until they conclude
        #[arg(long, requires = "verifier")]
        blind: bool,
        #[command(flatten)]
        target: Target,
    },
    /// Take a latent out of the file; its case keeps it
    Withdraw {
        /// The lift's id
        lift: String,
        #[command(flatten)]
        target: Target,
    },
    /// Compare latents with the filed ones, to link cases
    Search(files::SearchArgs),
    /// Leave the search of new prints for later, as during a bulk import
    Pause {
        /// How long, such as 2h or 3d
        #[arg(long = "for", value_name = "TIME", default_value = "24h", value_parser = humantime::parse_duration)]
        length: Duration,
        #[command(flatten)]
        target: Target,
    },
    /// End a pause, and wait until the filed latents have met every print
    Resume(Target),
}

#[derive(Clone, Copy, ValueEnum)]
enum Conclusion {
    Identification,
    Exclusion,
    Inconclusive,
    /// Take your own conclusion back
    None,
}

pub async fn run(args: Args, output: Output) -> Result<Outcome> {
    let (target, need) = match &args.command {
        Command::Add(args) => (&args.target, Need::Create),
        Command::Search(files::SearchArgs { target, .. })
        | Command::List(Listing { target, .. })
        | Command::Queue { listing: Listing { target, .. }, .. }
        | Command::Verdict { target, .. }
        | Command::Withdraw { target, .. }
        | Command::Pause { target, .. }
        | Command::Resume(target) => (target, Need::Existing),
    };
    let gallery = target.gallery.clone();
    let connection = target.open(need).await?;
    let mut client = connection.casework();
    let whole = UnsolvedRequest { gallery: gallery.clone(), ..Default::default() };
    match args.command {
        Command::Add(args) => return files::add(client, args, output).await,
        Command::Search(args) => return files::search(client, args, output).await,
        Command::List(listing) => lists::filed(
            client.list_unsolved(listing.request(None)).await.map_err(Error::from)?.into_inner(),
            output,
        )?,
        Command::Queue { min_score, listing } => {
            lists::queue(connection.leads(listing.request(min_score)).await?, output)?;
        }
        Command::Verdict { lift, print, conclusion, note, reason, verifier, blind, .. } => {
            let conclusion = match conclusion {
                Conclusion::Identification => v1::Conclusion::Identification,
                Conclusion::Exclusion => v1::Conclusion::Exclusion,
                Conclusion::Inconclusive => v1::Conclusion::Inconclusive,
                Conclusion::None => v1::Conclusion::Unspecified,
            };
            // The API takes a note without a conclusion for only a note.
            let taken_back =
                Some(note.clone()).filter(|_| conclusion == v1::Conclusion::Unspecified);
            let request = RecordVerdictRequest {
                gallery,
                lift: lift.clone(),
                print,
                conclusion: conclusion.into(),
                note,
                reason: reason.or(taken_back).unwrap_or_default(),
                verifier: verifier.unwrap_or_default(),
                blind,
            };
            let verdict = client.record_verdict(request).await.map_err(Error::from)?.into_inner();
            if !verdict.conflict.is_empty() {
                remark(&format!("This now waits for a reviewer: {}.", verdict.conflict));
            }
            let (print, word) = (verdict.print.unwrap_or_default(), conclusion.words());
            match output.json {
                true => output.line(&json!({ "lift": lift, "subject": print.subject, "print": print.id, "conclusion": word, "conflict": Some(verdict.conflict).filter(|it| !it.is_empty()) }))?,
                false => output.text(format_args!("Your conclusion on {} is now: {word}.", printable(&print.subject)))?,
            }
        }
        Command::Withdraw { lift, .. } => {
            let lift = client
                .withdraw_latent(LiftRequest { gallery, lift, ..Default::default() })
                .await
                .map_err(Error::from)?
                .into_inner();
            match output.json {
                true => output.line(&lists::lift_line(&lift))?,
                false => output.text(printable(&format!(
                    "Withdrew {} of the case {}.",
                    lift.name, lift.case
                )))?,
            }
        }
        Command::Pause { length, .. } => {
            let request = PauseUnsolvedRequest { gallery, seconds: length.as_secs() };
            lists::backlog(
                &client.pause_unsolved(request).await.map_err(Error::from)?.into_inner(),
                output,
            )?;
        }
        Command::Resume(_) => {
            client
                .pause_unsolved(PauseUnsolvedRequest { gallery, seconds: 0 })
                .await
                .map_err(Error::from)?;
            lists::backlog(
                &client.catch_up_unsolved(whole).await.map_err(Error::from)?.into_inner(),
                output,
            )?;
        }
    }
    Ok(Outcome::Done)
}
