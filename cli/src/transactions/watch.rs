//! `ridgeline watch`: answers the transactions that arrive in a folder. `Spool` makes it safe to
//! stop at any moment.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use ridgeline_formats::{Document, FormatError};
use ridgeline_proto::v1::{
    ExportLeadRequest, SearchRequest, StatusRequest, UnsolvedRequest, WrittenTransaction,
};
use ridgeline_proto::{Code, Error, retry};
use ridgeline_transactions::spool::{self, Job, Spool};
use serde_json::json;

use crate::connection::{Connection, Need, Target};
use crate::inputs::{self, Input};
use crate::output::{Outcome, Output, complain, printable, remark};

const INBOX_EVERY: Duration = Duration::from_secs(1);
/// How often the leads are read, and how long a call that failed waits.
const SERVER_EVERY: Duration = Duration::from_secs(10);
/// Keeps leads from waiting behind a full inbox.
const FILES_A_ROUND: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// Requests arrive in FOLDER/in, and replies go to FOLDER/out
    folder: PathBuf,
    /// Stop when the inbox is empty
    #[arg(long)]
    once: bool,
    /// How long a file that is not a whole transaction must stay unchanged before it is taken
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = humantime::parse_duration)]
    settle: Duration,
    /// Give notice of every lead in the queue [default: those of latents filed through this folder]
    #[arg(long)]
    all_leads: bool,
    #[command(flatten)]
    target: Target,
}

struct Watcher {
    args: Args,
    output: Output,
    connection: Connection,
    spool: Spool,
    /// The length and time of each file in the inbox, and since when it has had them.
    sightings: HashMap<PathBuf, ((u64, Option<SystemTime>), Instant)>,
    /// The requests for which the server failed, and when.
    postponed: HashMap<PathBuf, Instant>,
    failures: usize,
}

pub async fn run(args: Args, output: Output) -> Result<Outcome> {
    let unusable = format!("cannot use {}", args.folder.display());
    let spool = Spool::open(&args.folder).context(unusable.clone())?;
    let connection = args.target.open(Need::Existing).await?;
    // A wrong gallery or token is found before any request is taken.
    let status = StatusRequest { gallery: args.target.gallery.clone() };
    if let Err(status) = connection.galleries().status(status).await {
        postponable(status.into())?;
    }
    let (sightings, postponed) = Default::default();
    let mut watcher =
        Watcher { args, output, connection, spool, sightings, postponed, failures: 0 };
    watcher.watch().await.map_err(|error| {
        if error.is::<std::io::Error>() { error.context(unusable) } else { error }
    })?;
    Ok(Outcome::of_failures(watcher.failures))
}

impl Watcher {
    async fn watch(&mut self) -> Result<()> {
        let mut leads_due = Instant::now();
        loop {
            let waiting = self.claim_arrivals()?;
            for job in self.spool.jobs()? {
                self.work_on(job).await?;
            }
            let is_last = self.args.once && waiting == 0;
            if is_last || leads_due <= Instant::now() {
                self.deliver_notices()?;
                if let Err(error) = self.give_notice_of_leads().await {
                    remark(&format!(
                        "error: the leads will be read again: {}",
                        postponable(error.downcast()?)?
                    ));
                    self.failures += 1;
                }
                leads_due = Instant::now() + SERVER_EVERY;
            }
            if is_last {
                return Ok(());
            }
            tokio::time::sleep(INBOX_EVERY).await;
        }
    }

    /// Claims the files that nobody seems to be writing, and returns how many others there are.
    fn claim_arrivals(&mut self) -> Result<usize> {
        let (earlier, mut claimed) = (std::mem::take(&mut self.sightings), 0);
        for file in self.spool.arrivals()? {
            let Ok(metadata) = file.metadata() else { continue };
            let state = (metadata.len(), metadata.modified().ok());
            let since =
                earlier.get(&file).filter(|(was, _)| *was == state).map(|(_, since)| *since);
            let is_ready = |since: Instant| since.elapsed() >= self.args.settle || is_whole(&file);
            if claimed < FILES_A_ROUND && since.is_some_and(is_ready) {
                // Its sender may have taken it back.
                self.spool
                    .claim(&file)
                    .or_else(|error| if file.exists() { Err(error) } else { Ok(()) })?;
                claimed += 1;
            } else {
                self.sightings.insert(file, (state, since.unwrap_or_else(Instant::now)));
            }
        }
        Ok(self.sightings.len())
    }

    async fn work_on(&mut self, job: Job) -> Result<()> {
        if self.postponed.get(&job.request).is_some_and(|failed| failed.elapsed() < SERVER_EVERY) {
            return Ok(());
        }
        self.postponed.remove(&job.request);
        let (name, mut fault) =
            (job.request.file_name().unwrap_or_default().to_string_lossy().into_owned(), None);
        if !job.is_settled()? {
            let search =
                SearchRequest { gallery: self.args.target.gallery.clone(), ..Default::default() };
            match super::answer(&self.connection, &Input::of(&job.request), search).await {
                Ok(answer) => {
                    self.spool.answer(&job, &files(&answer.replies), &answer.filed)?;
                    fault = answer.failure.map(|failure| failure.message);
                }
                Err(error) if error.code == Code::Invalid => {
                    self.spool.reject(&job, &error.message)?;
                    fault = Some(error.message);
                }
                Err(error) => {
                    complain(
                        &name,
                        "",
                        &format!("{}; it will be tried again", postponable(error)?),
                    );
                    self.postponed.insert(job.request, Instant::now());
                    self.failures += 1;
                    return Ok(());
                }
            }
        }
        self.failures += usize::from(fault.is_some());
        let written = self.spool.finish(job)?;
        self.report(Some(&name), &written, fault)
    }

    async fn give_notice_of_leads(&self) -> Result<()> {
        let gallery = &self.args.target.gallery;
        let whole = UnsolvedRequest { gallery: gallery.clone(), ..Default::default() };
        for queued in self.connection.leads(whole).await?.leads {
            let lift = queued.lift.unwrap_or_default().id;
            let print = queued.lead.and_then(|lead| lead.candidate?.print).unwrap_or_default().id;
            let name = format!("{lift}-{print}");
            if !(self.args.all_leads || self.spool.has_filed(&lift))
                || self.spool.has_notice(&name)?
            {
                continue;
            }
            let request = ExportLeadRequest { gallery: gallery.clone(), lift, print };
            match retry(|| async {
                self.connection.transactions().export_lead(request.clone()).await
            })
            .await
            {
                Ok(notice) => {
                    self.spool.keep_notice(&name, &files(&notice.into_inner().transactions))?
                }
                // One lead must not hold back the others. It is tried again while it is in the queue.
                Err(status) => {
                    complain(&format!("the lead {name}"), "", &Error::from(status).message)
                }
            }
        }
        self.deliver_notices()
    }

    fn deliver_notices(&self) -> Result<()> {
        self.spool
            .deliver_notices()?
            .into_iter()
            .try_for_each(|file| self.report(None, &[file], None))
    }

    fn report(
        &self,
        request: Option<&str>,
        written: &[PathBuf],
        fault: Option<String>,
    ) -> Result<()> {
        let written = Vec::from_iter(written.iter().map(|file| file.to_string_lossy()));
        if self.output.json {
            return Ok(self
                .output
                .line(&json!({ "request": request, "written": written, "error": fault }))?);
        }
        let request = request.unwrap_or("A lead");
        fault.inspect(|cause| complain(request, "", cause));
        let outcome =
            if written.is_empty() { "no reply is due".into() } else { written.join(", ") };
        Ok(self.output.text(printable(&format!("{request}: {outcome}")))?)
    }
}

/// Passes on an error that may go away by itself. Any other ends the command.
fn postponable(error: Error) -> Result<Error> {
    match error.code {
        Code::NotFound | Code::Unauthenticated | Code::Forbidden => Err(error.into()),
        _ => Ok(error),
    }
}

/// A transaction states the lengths of its records, so one that is still being copied shows it.
fn is_whole(file: &Path) -> bool {
    let read = inputs::read(file).map(|bytes| Document::read(&bytes));
    !matches!(
        read,
        Err(_)
            | Ok(Err(FormatError::Empty | FormatError::Truncated(_) | FormatError::Unrecognised))
    )
}

fn files(transactions: &[WrittenTransaction]) -> Vec<spool::Output<'_>> {
    transactions.iter().map(|it| (&*it.r#type, &*it.content)).collect()
}
