//! `ridgeline export`, and the `--export` of `inspect`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use ridgeline_proto::v1::{
    self, ExportLatentRequest, ExportLeadRequest, ExportLiftRequest, ExportSubjectRequest,
    InspectRequest,
};
use ridgeline_proto::{Error, retry};

use super::save;
use crate::connection::{Connection, Need, Target};
use crate::output::{Outcome, Output, annotate, printable, remark};

#[derive(clap::Args)]
pub struct Args {
    /// The file to write. Further transactions go to OUT-2 and so on
    #[arg(value_name = "OUT")]
    file: PathBuf,
    /// Write this subject's prints as a card, with the subject in field 2.014
    #[arg(long, required_unless_present = "lift", conflicts_with = "lift")]
    subject: Option<String>,
    /// Write this lift of a case as an LFFS, as it is now marked
    #[arg(long, value_name = "ID")]
    lift: Option<String>,
    /// Write the ULM for the lift and this print, which is one of its leads
    #[arg(long, value_name = "ID", requires = "lift", conflicts_with_all = ["subject", "Address"])]
    print: Option<String>,
    #[command(flatten)]
    address: Address,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct Address {
    /// The agency that sends the export, for field 1.008
    #[arg(long, value_name = "ORI")]
    origin: Option<String>,
    /// The agency that receives it, for field 1.007
    #[arg(long, value_name = "DAI")]
    destination: Option<String>,
    /// Whom the reply is for, in field 2.006
    #[arg(long, value_name = "TEXT")]
    attention: Option<String>,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("addressing").multiple(true).requires("export")
    .args(["origin", "destination", "attention", "case_number"]))]
pub struct LatentArgs {
    /// Write the latent with its markup as an LFFS. Further latents go to OUT-2.lffs and so on
    #[arg(long, value_name = "OUT.lffs")]
    export: Option<PathBuf>,
    /// The case that the export names, in field 2.010
    #[arg(long, value_name = "TEXT")]
    case_number: Option<String>,
    #[command(flatten)]
    address: Address,
}

impl Address {
    fn message(&self) -> Option<v1::Address> {
        let [origin, destination, attention] = [&self.origin, &self.destination, &self.attention]
            .map(|text| text.clone().unwrap_or_default());
        Some(v1::Address { origin, destination, attention })
    }
}

pub async fn run(args: Args, output: Output) -> Result<Outcome> {
    let connection = args.target.open(Need::Existing).await?;
    let exported = retry(|| async {
        let (mut client, gallery, address) =
            (connection.transactions(), args.target.gallery.clone(), args.address.message());
        match (args.lift.clone(), args.print.clone()) {
            (Some(lift), Some(print)) => {
                client.export_lead(ExportLeadRequest { gallery, lift, print }).await
            }
            (Some(lift), None) => {
                client.export_lift(ExportLiftRequest { gallery, lift, address }).await
            }
            (None, _) => {
                let subject = args.subject.clone().unwrap_or_default();
                client.export_subject(ExportSubjectRequest { gallery, subject, address }).await
            }
        }
    });
    let exported = exported.await.map_err(Error::from)?.into_inner();
    annotate(&args.file.to_string_lossy(), "", &exported.notes);
    for saved in save(&args.file, exported.transactions, None)? {
        if output.json {
            output.line(&saved)?
        } else {
            output.text(printable(&saved.in_words()))?
        }
    }
    Ok(Outcome::Done)
}

impl LatentArgs {
    /// Exports the file at `input`, which `inspected` holds, if that was asked for. It returns
    /// whether that failed.
    pub async fn run(
        &self,
        connection: &Connection,
        inspected: InspectRequest,
        input: &Path,
    ) -> Result<bool> {
        let Some(first) = &self.export else { return Ok(false) };
        let InspectRequest { gallery, file, markup, .. } = inspected;
        let (address, case_number) =
            (self.address.message(), self.case_number.clone().unwrap_or_default());
        let request = ExportLatentRequest { gallery, file, markup, address, case_number };
        match retry(|| async { connection.transactions().export_latent(request.clone()).await })
            .await
        {
            Ok(exported) => {
                let exported = exported.into_inner();
                annotate(&first.to_string_lossy(), "", &exported.notes);
                save(first, exported.transactions, Some(input))?
                    .iter()
                    .for_each(|saved| remark(&saved.in_words()));
                Ok(false)
            }
            Err(status) => {
                remark(&format!(
                    "error: {} was not written: {}",
                    first.display(),
                    Error::from(status)
                ));
                Ok(true)
            }
        }
    }
}
