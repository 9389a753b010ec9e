//! Fills a gallery with templates, as a restore does, and enrols files into it.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use futures::stream::{self, StreamExt, TryStreamExt};
use rayon::prelude::*;
use ridgeline_coordinator::print_id;
use ridgeline_fingerprint::template::Encoded;
use ridgeline_fingerprint::{TEMPLATE_PPI, Template};
use ridgeline_formats::{Content, Document, Entry, Overrides, Source};
use ridgeline_proto::v1::enrolment::Status;
use ridgeline_proto::v1::{
    BackupModels, BackupPrint, BeginRestoreRequest, EnrollRequest, File, FinishRestoreRequest,
    ImportPrintsRequest,
};
use ridgeline_worker::Models;
use sha2::{Digest, Sha256};

use crate::filler::Filler;
use crate::planted::Planted;
use crate::python;
use crate::report::Report;
use crate::server::Server;
use crate::timing::percentile;

const SHARDS: u32 = 8;
const PRINTS_A_CALL: usize = 128;
const CALLS_AT_ONCE: usize = 4;

/// What the benchmark's galleries are made of.
pub struct Contents<'a> {
    pub models: &'a Models,
    pub filler: &'a Filler,
    pub planted: &'a Planted,
}

impl Contents<'_> {
    /// Makes the default gallery, and measures the rate, the memory and the disk.
    pub async fn fill(
        &self,
        server: &Server,
        filler_prints: usize,
        prefix: &str,
        report: &mut Report,
    ) -> Result<()> {
        report.section(&format!("Enrolment of {filler_prints} templates"));
        let (start, prints) = (Instant::now(), filler_prints + self.planted.prints.len());
        let files = self.models.files().iter().map(|(name, it)| (name.clone(), it.clone().into()));
        let (generation, files) = (self.models.generation(), files.collect());
        let models = Some(BackupModels { generation, files, measured: None });
        let begin = BeginRestoreRequest { shards: SHARDS, models, ..Default::default() };
        server.operations().begin_restore(begin).await?;
        let import = async |first: usize| {
            let numbers = (first..prints.min(first + PRINTS_A_CALL)).into_par_iter();
            let prints = numbers.map(|number| self.print(number)).collect();
            let request = ImportPrintsRequest { prints, ..Default::default() };
            server.operations().import_prints(request).await.map(drop)
        };
        let calls = stream::iter((0..prints).step_by(PRINTS_A_CALL)).map(import);
        calls.buffer_unordered(CALLS_AT_ONCE).try_collect::<()>().await?;
        let finish = FinishRestoreRequest { prints: prints as u64, ..Default::default() };
        server.operations().finish_restore(finish).await?;
        server.embedded.shards.finish_upkeep();
        let rate = prints as f64 / start.elapsed().as_secs_f64();

        let (prints, resident) = server.size().await?;
        let disk = server.embedded.shards.host().store_bytes().await?;
        for (key, value) in [
            ("enrolment_prints_per_s", rate),
            ("resident_mb", resident as f64 / 1e6),
            ("resident_bytes_per_print", resident as f64 / prints as f64),
            ("disk_bytes_per_print", disk as f64 / prints as f64),
        ] {
            report.figure(&format!("{prefix}{key}"), value);
        }
        Ok(())
    }

    /// The planted prints come first. The filler's are people of ten fingers.
    fn print(&self, number: usize) -> BackupPrint {
        match number.checked_sub(self.planted.prints.len()) {
            None => {
                let (finger, template) = &self.planted.prints[number];
                without_image(finger.clone(), 0, template, number)
            }
            Some(at) => {
                let (subject, finger) = (format!("filler-{}", at / 10), at % 10 + 1);
                without_image(subject, finger as u8, &self.filler.template(at), number)
            }
        }
    }
}

/// Its source is eight pixels, which tell it from the subject's other prints.
fn without_image(subject: String, finger: u8, template: &Template, number: usize) -> BackupPrint {
    let source = Source::of_pixels(8, 1, &(number as u64).to_le_bytes()).to_bytes();
    BackupPrint {
        id: print_id(&subject, finger, &Sha256::digest(&source).into()),
        subject,
        finger: finger.into(),
        ppi: TEMPLATE_PPI,
        source: source.into(),
        template: template.encode().into(),
        ..BackupPrint::default()
    }
}

/// Returns once the file's print is durable.
pub async fn enrol(server: &Server, subject: String, file: File) -> Result<()> {
    let request = EnrollRequest { subject, file: Some(file), ..EnrollRequest::default() };
    let mut answers = server.galleries().enroll(stream::iter([request])).await?.into_inner();
    let answer = answers.message().await?.context("an enrolment got no answer")?;
    let is_added = answer.enrolments.iter().all(|it| it.status() == Status::Added);
    ensure!(is_added, "a print was not added: {answer:?}");
    Ok(())
}

/// Enrols each WSQ file of a folder by itself, and has NBIS extract the same pixels.
pub async fn measure_files(
    server: &Server,
    folder: &Path,
    python: Option<&Path>,
    scratch: &Path,
    report: &mut Report,
) -> Result<()> {
    report.section("A rolled WSQ file, from the request until it is durable");
    let mut times = Vec::new();
    for path in std::fs::read_dir(folder)? {
        let path = path?.path();
        if path.extension().is_none_or(|extension| extension != "wsq") {
            continue;
        }
        let (number, start) = (times.len(), Instant::now());
        let file =
            File { name: "rolled.wsq".into(), content: std::fs::read(path)?.into(), ppi: None };
        enrol(server, format!("rolled-{number}"), file.clone()).await?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
        for entry in Document::read(&file.content)?.for_enrolment(&Overrides::default())? {
            if let Entry::Print(record) = entry
                && let Content::Image(image) = record.source.decode()?
            {
                image.save(scratch.join(format!("rolled-{number}.png")))?;
            }
        }
    }
    ensure!(!times.is_empty(), "{} holds no WSQ file", folder.display());
    report.figure("enrolment_wsq_ms", percentile(&times, 50));
    if let Some(python) = python {
        python::run(python, include_str!("../nbis_peer.py"), scratch, report)?;
        report.ratio("enrolment_vs_nbis", "enrolment_wsq_ms", "nbis_ms");
    }
    Ok(())
}
