//! The `ridgeline` command.

mod account;
mod audit;
mod backup;
mod calibrate;
mod case;
mod chart;
mod cluster;
mod compare;
mod connection;
mod delete;
mod delete_gallery;
mod demo;
mod drain;
mod duplicates;
mod enroll;
mod eval;
mod inputs;
mod inspect;
mod list;
mod output;
mod progress;
mod purge;
mod recover;
mod reenroll;
#[cfg(test)]
mod reference;
mod restore;
mod retention;
mod saving;
mod search;
mod servers;
mod settings_file;
mod sheet;
mod status;
mod subject;
mod synth;
mod table;
mod token;
mod transactions;
mod unsolved;
mod words;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use ridgeline_server::{coordinator, gpu_worker, serve, shard_node};

use output::{Outcome, Output, WrongCall};

/// Searches latent fingerprints against a gallery.
#[derive(Parser)]
#[command(name = "ridgeline", version)]
struct Call {
    /// Print one JSON object a line on standard output, and nothing else
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    // Gallery commands.
    /// Add prints to a gallery
    Enroll(enroll::Args),
    /// List the candidates for each probe
    Search(search::Args),
    /// Compare two files, or a file and an enrolled print
    Compare(compare::Args),
    /// Show what is read and extracted from a file
    Inspect(inspect::Args),
    /// List a gallery's prints, or the files of a batch that it lacks
    List(list::Args),
    /// Look people up, set their attributes, and correct a wrong subject or finger
    Subject(subject::Args),
    /// List the subjects that share a finger
    Duplicates(duplicates::Args),
    /// Remove subjects or single prints
    Delete(delete::Args),
    /// Remove a gallery, such as one whose name was mistyped
    DeleteGallery(delete_gallery::Args),
    /// Count a gallery's prints and subjects
    Status(status::Args),
    /// Set the dates on which subjects are deleted
    Retention(retention::Args),
    /// List, read, close and report on cases, and show your work list
    Case(case::Args),
    /// File latents that found nobody, and review what later enrolments bring
    Unsolved(unsolved::Args),
    /// Write a subject, a lift or a lead as an ANSI/NIST-ITL transaction
    Export(transactions::export::Args),
    /// Answer the transactions that arrive in a folder
    Watch(transactions::watch::Args),

    // Trying and measuring.
    /// Generate a small gallery, search a few latents and draw their candidates
    Demo(demo::Args),
    /// Measure accuracy on probes whose mates are known
    Eval(eval::Args),
    /// Generate synthetic prints and their manifests
    Synth(synth::Args),

    // Servers and their operation.
    /// Measure what scores mean on a gallery's own prints
    Calibrate(calibrate::Args),
    /// Serve the galleries in a folder, with all roles in one process
    Serve(serve::Args),
    /// Start a cluster on this machine, look at one, drain its nodes, or make its certificates
    Cluster(cluster::Args),
    /// Run a coordinator, which serves the public API
    Coordinator(coordinator::Args),
    /// Run a shard node, which holds prints and searches them
    ShardNode(shard_node::Args),
    /// Run a worker, which turns images into templates
    GpuWorker(gpu_worker::Args),
    /// Copy every gallery, the casework and the audit trail to a folder or to S3
    Backup(backup::Args),
    /// Make the galleries of a backup anew, in a cluster or a folder
    Restore(restore::Args),
    /// Rebuild a gallery with other models or shards, while it serves
    Reenroll(reenroll::Args),
    /// Make, list, rotate and revoke tokens
    Token(token::Args),
    /// List and block the people who sign in through the identity provider
    Account(account::Args),
    /// Show who searched, enrolled, deleted and read what
    Audit(audit::Args),
    /// Erase deleted prints from the disks now, rather than at the weekly purge
    Purge(connection::Place),
}

impl Command {
    /// A server's settings again, with those of its `--config` file.
    fn with_settings_file(self) -> anyhow::Result<Self> {
        let file = match &self {
            Self::Serve(args) => &args.process.config,
            Self::Coordinator(args) => &args.process.config,
            Self::ShardNode(args) => &args.process.config,
            Self::GpuWorker(args) => &args.process.config,
            _ => &None,
        };
        match file {
            Some(file) => Ok(settings_file::apply::<Call>(file)?.command),
            None => Ok(self),
        }
    }
}

#[tokio::main]
async fn run(command: Command, output: Output) -> anyhow::Result<Outcome> {
    let print_role = |line: &_| servers::print_role(line, output);
    let print_ready = |ready: &_| servers::print_ready(ready, output);
    let done = |()| Outcome::Done;
    match command.with_settings_file()? {
        // Gallery commands.
        Command::Enroll(args) => enroll::run(args, output).await,
        Command::Search(args) => search::run(args, output).await,
        Command::Compare(args) => compare::run(args, output).await,
        Command::Inspect(args) => inspect::run(args, output).await,
        Command::List(args) => list::run(args, output).await,
        Command::Subject(args) => subject::run(args, output).await,
        Command::Duplicates(args) => duplicates::run(args, output).await,
        Command::Delete(args) => delete::run(args, output).await,
        Command::DeleteGallery(args) => delete_gallery::run(args, output).await,
        Command::Status(args) => status::run(args, output).await,
        Command::Retention(args) => retention::run(args, output).await,
        Command::Case(args) => case::run(args, output).await,
        Command::Unsolved(args) => unsolved::run(args, output).await,
        Command::Export(args) => transactions::export::run(args, output).await,
        Command::Watch(args) => transactions::watch::run(args, output).await,

        // Trying and measuring.
        Command::Demo(args) => demo::run(args, output).await,
        Command::Eval(args) => eval::run(args, output).await,
        Command::Synth(args) => synth::run(args, output).await,

        // Servers and their operation.
        Command::Calibrate(args) => calibrate::run(args, output).await,
        Command::Serve(args) => serve::run(args, &print_ready).await.map(done),
        Command::Cluster(args) => cluster::run(args, output).await,
        Command::Coordinator(args) => coordinator::run(args, &print_role).await.map(done),
        Command::ShardNode(args) => shard_node::run(args, &print_role).await.map(done),
        Command::GpuWorker(args) => gpu_worker::run(args, &print_role).await.map(done),
        Command::Backup(args) => backup::run(args, output).await,
        Command::Restore(args) => restore::run(args, output).await,
        Command::Reenroll(args) => reenroll::run(args, output).await,
        Command::Account(args) => account::run(args, output).await,
        Command::Token(args) => token::run(args, output).await,
        Command::Audit(args) => audit::run(args, output).await,
        Command::Purge(place) => purge::run(place, output).await,
    }
}

fn main() -> ExitCode {
    // It sets an environment variable, so it must come before any thread.
    ridgeline_worker::silence_telemetry();
    let call = Call::parse();
    match run(call.command, Output { json: call.json }) {
        Ok(Outcome::Done) => ExitCode::SUCCESS,
        Ok(Outcome::SomeFailed) => ExitCode::FAILURE,
        Err(error) => {
            let reader_left = error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe);
            if !reader_left {
                output::remark(&format!("error: {error:#}"));
            }
            ExitCode::from(if error.is::<WrongCall>() { 2 } else { 1 })
        }
    }
}
