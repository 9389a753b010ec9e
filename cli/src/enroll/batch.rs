//! Streams files to a gallery.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;

use anyhow::Context;
use futures::channel::mpsc;
use futures::{SinkExt, StreamExt};
use indicatif::ProgressBar;
use ridgeline_proto::v1::enrolment::Status;
use ridgeline_proto::v1::{CreateGalleryRequest, EnrollRequest, Enrolment};
use ridgeline_proto::{Code, Error};
use ridgeline_worker::Models;

use super::attributes::Attributes;
use super::subjects;
use crate::connection::Client;
use crate::inputs::Input;
use crate::progress;

/// How often in a row a broken stream is opened again. Enrolling a file twice changes nothing.
const MAX_RECONNECTIONS: u32 = 3;

/// What is fixed when a gallery is made.
#[derive(clap::Args, Clone, Default)]
pub struct NewGallery {
    /// For a new gallery: its number of shards
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub shards: Option<u32>,
    /// For a new gallery: a folder of models to use in place of the built-in ones
    #[arg(long, value_name = "DIR")]
    pub models: Option<PathBuf>,
}

impl NewGallery {
    /// Makes the gallery, or checks that it has these settings. With the defaults, enrolling makes it.
    pub async fn create(&self, client: &Client, gallery: &str) -> anyhow::Result<()> {
        if self.shards.is_none() && self.models.is_none() {
            return Ok(());
        }
        let models =
            self.models.as_deref().map(Models::from_dir).transpose().context("--models")?;
        let files = models.iter().flat_map(|models| models.files());
        let request = CreateGalleryRequest {
            gallery: gallery.to_owned(),
            shards: self.shards,
            models: files.map(|(name, bytes)| (name.clone(), bytes.clone().into())).collect(),
        };
        client.clone().create_gallery(request).await.map_err(Error::from)?;
        Ok(())
    }
}

/// What holds for every file of a batch.
#[derive(Clone, Default)]
pub struct Settings {
    pub gallery: String,
    pub subject_field: Option<String>,
    pub impression: Option<u8>,
    pub dry_run: bool,
    pub undelete: bool,
    pub attributes: Attributes,
}

/// Calls `answered` for each input in turn, once its prints are durable. An error means that the
/// batch stopped; one file's failure is among its enrolments.
pub async fn enroll(
    client: &Client,
    inputs: &[Input],
    settings: &Settings,
    answered: impl FnMut(&Input, &[Enrolment]) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    Batch::new(client, inputs, settings).enroll(0..inputs.len(), false, answered).await
}

pub struct Batch<'a> {
    client: &'a Client,
    pub inputs: &'a [Input],
    pub settings: &'a Settings,
    clashes: HashMap<usize, String>,
    pub bar: ProgressBar,
}

impl<'a> Batch<'a> {
    pub fn new(client: &'a Client, inputs: &'a [Input], settings: &'a Settings) -> Self {
        let by_name = settings.subject_field.is_none();
        let clashes = if by_name { subjects::clashes(inputs) } else { HashMap::new() };
        let verb = if settings.dry_run { "Checking" } else { "Enrolling" };
        Self { client, inputs, settings, clashes, bar: progress::bar(verb, inputs.len(), "files") }
    }

    /// Like [`enroll`], for some of the inputs.
    pub async fn enroll(
        &self,
        mut files: Range<usize>,
        check_duplicates: bool,
        mut answered: impl FnMut(&Input, &[Enrolment]) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut breaks = 0;
        while !files.is_empty() {
            let streamed = self.stream(files.clone(), check_duplicates, |enrolments| {
                self.bar.suspend(|| answered(&self.inputs[files.start], enrolments))?;
                self.bar.inc(1);
                (files.start, breaks) = (files.start + 1, 0);
                Ok(())
            });
            match streamed.await {
                Err(error)
                    if breaks < MAX_RECONNECTIONS
                        && error.downcast_ref().is_some_and(Error::is_transient) =>
                {
                    breaks += 1;
                }
                streamed => streamed?,
            }
        }
        Ok(())
    }

    /// Sends some inputs, while their answers come back.
    async fn stream(
        &self,
        files: Range<usize>,
        check_duplicates: bool,
        mut answered: impl FnMut(&[Enrolment]) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        // The server takes files only as fast as it works, so at most one waits here.
        let (mut requests, to_server) = mpsc::channel(0);
        // For each input in turn: that it was sent, or why not.
        let (turns, mut next_turn) = mpsc::unbounded();
        let send = async move {
            for index in files {
                let request =
                    self.request(index).await.map(|it| EnrollRequest { check_duplicates, ..it });
                // A channel closes only when `receive` has failed, and that error is the one to report.
                let _ = turns.unbounded_send(request.as_ref().map(drop).map_err(String::clone));
                if let Ok(request) = request
                    && requests.send(request).await.is_err()
                {
                    break;
                }
            }
            anyhow::Ok(())
        };
        let receive = async {
            let mut answers =
                self.client.clone().enroll(to_server).await.map_err(Error::from)?.into_inner();
            while let Some(turn) = next_turn.next().await {
                let unanswered = || Code::Unavailable.because("the server closed the stream early");
                match turn {
                    Ok(()) => answered(
                        &answers
                            .message()
                            .await
                            .map_err(Error::from)?
                            .ok_or_else(unanswered)?
                            .enrolments,
                    )?,
                    Err(cause) => answered(&[failed(cause)])?,
                }
            }
            anyhow::Ok(())
        };
        tokio::try_join!(send, receive).map(drop)
    }

    async fn request(&self, index: usize) -> Result<EnrollRequest, String> {
        let input = &self.inputs[index];
        if let Some(clash) = self.clashes.get(&index).filter(|_| input.fault.is_none()) {
            return Err(clash.clone());
        }
        Ok(EnrollRequest {
            gallery: self.settings.gallery.clone(),
            file: Some(input.load().await?),
            subject: input.subject.clone().unwrap_or_default(),
            subject_field: self.settings.subject_field.clone().unwrap_or_default(),
            finger: input.finger.map(u32::from),
            impression: self.settings.impression.map(u32::from),
            dry_run: self.settings.dry_run,
            undelete: self.settings.undelete,
            check_duplicates: false,
            attributes: self.settings.attributes.of(input),
            attribute_fields: self.settings.attributes.fields(),
        })
    }
}

pub fn failed(cause: String) -> Enrolment {
    Enrolment {
        status: Status::Failed.into(),
        failure: Some(Code::Invalid.because(cause).into()),
        ..Enrolment::default()
    }
}
