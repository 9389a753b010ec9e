//! The subcommands that read latents from files: `add` and `search`.

use std::path::PathBuf;

use anyhow::Result;
use ridgeline_formats::{finger, resolution};
use ridgeline_proto::v1::{
    self, AddLiftRequest, Lift, LiftRequest, MarkLiftRequest, Marking, SearchUnsolvedRequest,
};
use ridgeline_proto::{Code, Error};
use serde_json::json;

use super::lists;
use crate::connection::{CaseworkClient, Target};
use crate::inputs::{self, Input};
use crate::output::{Outcome, Output, complain, printable};
use crate::search::options::MarkupArgs;

#[derive(clap::Args)]
struct Latents {
    /// Files, folders and CSV manifests
    #[arg(value_name = "LATENT", required = true)]
    paths: Vec<PathBuf>,
    /// Pixels an inch; always obeyed [default: from the manifest, the file or the ridges]
    #[arg(long, value_name = "N", value_parser = resolution::parse_ppi)]
    ppi: Option<f32>,
    #[command(flatten)]
    markup: MarkupArgs,
    /// Use only this record of a transaction, by the label that inspect shows
    #[arg(long, value_name = "LABEL", default_value = "", hide_default_value = true)]
    record: String,
}

#[derive(clap::Args)]
pub struct AddArgs {
    /// The case that they belong to; it is opened if it is new
    #[arg(long, value_name = "NAME")]
    case: String,
    /// What the case calls the lift; one file can be several lifts [default: the file's name]
    #[arg(long, value_name = "NAME", default_value = "", hide_default_value = true)]
    name: String,
    #[command(flatten)]
    latents: Latents,
    /// The fingers that it may be, such as 2,3 or "right index"
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = finger::parse)]
    finger: Vec<u8>,
    #[command(flatten)]
    pub target: Target,
}

#[derive(clap::Args)]
pub struct SearchArgs {
    #[command(flatten)]
    latents: Latents,
    /// Filed latents shown [default: 20]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    top: Option<u32>,
    #[command(flatten)]
    pub target: Target,
}

impl Latents {
    async fn load(&self, input: &Input) -> Result<v1::File, Error> {
        let file = input.load().await.map_err(|cause| Code::Invalid.because(cause))?;
        Ok(v1::File { ppi: self.ppi.or(file.ppi), ..file })
    }

    fn markup(&self) -> Option<v1::Markup> {
        Some(v1::Markup { record: self.record.clone(), ..self.markup.message() })
    }
}

/// Reports one file's fault, and ends the run at a fault that every file would meet.
fn report(name: &str, error: Error, output: Output) -> Result<()> {
    match error.code {
        Code::NotFound | Code::Unauthenticated | Code::Forbidden => return Err(error.into()),
        _ if output.json => output.line(&json!({ "probe": name, "error": error.message }))?,
        _ => complain(name, "", &error.message),
    }
    Ok(())
}

pub async fn add(mut client: CaseworkClient, args: AddArgs, output: Output) -> Result<Outcome> {
    let mut failures = 0;
    for input in inputs::gather(&args.latents.paths, args.target.place.data.as_deref()) {
        let outcomes =
            file_all(&mut client, &args, &input).await.unwrap_or_else(|error| vec![Err(error)]);
        for outcome in outcomes {
            failures += usize::from(outcome.is_err());
            match outcome {
                Ok(lift) if output.json => output.line(&lists::lift_line(&lift))?,
                Ok(Lift { id, name, case, .. }) => output.text(printable(&format!(
                    "Filed {name} under the case {case} as lift {id}."
                )))?,
                Err(error) => report(&input.name(), error, output)?,
            }
        }
    }
    Ok(Outcome::of_failures(failures))
}

async fn file_all(
    client: &mut CaseworkClient,
    args: &AddArgs,
    input: &Input,
) -> Result<Vec<Result<Lift, Error>>, Error> {
    let (gallery, file) = (&args.target.gallery, args.latents.load(input).await?);
    let fingers = args.finger.iter().map(|&finger| finger.into()).collect();
    let marking =
        Marking { markup: args.latents.markup(), ppi: file.ppi, fingers, ..Marking::default() };
    let request = AddLiftRequest {
        gallery: gallery.clone(),
        case: args.case.clone(),
        file: Some(file),
        lift_name: args.name.clone(),
        markup: marking.markup.clone(),
        fingers: marking.fingers.clone(),
    };
    let is_marked =
        marking != Marking { markup: Some(v1::Markup::default()), ..Marking::default() };
    let mut outcomes = Vec::new();
    for Lift { id: lift, name, marking: before, marking_entry, .. } in
        client.add_lift(request).await?.into_inner().lifts
    {
        // A lift that the case has already keeps its marking, unless this call gives one.
        if is_marked {
            let Marking { cores, deltas, pattern, .. } = before.unwrap_or_default();
            let marking = Some(Marking { cores, deltas, pattern, ..marking.clone() });
            client
                .mark_lift(MarkLiftRequest {
                    gallery: gallery.clone(),
                    lift: lift.clone(),
                    marking,
                    after: Some(marking_entry),
                })
                .await?;
        }
        let filed = client
            .file_latent(LiftRequest { gallery: gallery.clone(), lift, ..Default::default() })
            .await;
        outcomes.push(filed.map(tonic::Response::into_inner).map_err(Error::from).map_err(
            |error| error.code.because(format!("{name} is in its case, but is not filed: {error}")),
        ));
    }
    Ok(outcomes)
}

pub async fn search(
    mut client: CaseworkClient,
    args: SearchArgs,
    output: Output,
) -> Result<Outcome> {
    let mut failures = 0;
    for input in inputs::gather(&args.latents.paths, args.target.place.data.as_deref()) {
        let search = async {
            let request = SearchUnsolvedRequest {
                gallery: args.target.gallery.clone(),
                file: Some(args.latents.load(&input).await?),
                markup: args.latents.markup(),
                top: args.top,
            };
            Ok(client.search_unsolved(request).await?.into_inner())
        };
        match search.await {
            Ok(found) => lists::links(&input.name(), found, output)?,
            Err(error) => {
                failures += 1;
                report(&input.name(), error, output)?;
            }
        }
    }
    Ok(Outcome::of_failures(failures))
}
