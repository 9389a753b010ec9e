//! `ridgeline delete-gallery`: removes a gallery, such as one whose name was mistyped.

use std::collections::BTreeSet;

use ridgeline_proto::Error;
use ridgeline_proto::v1::delete_request::Target;
use ridgeline_proto::v1::{DeleteGalleryRequest, DeleteRequest, ListPrintsRequest};
use serde_json::json;

use crate::connection::{Client, Need, Place};
use crate::output::{Outcome, Output};
use crate::words;

#[derive(clap::Args)]
pub struct Args {
    /// The gallery's name
    name: String,
    /// Delete its subjects first. Without this, a gallery that has prints is kept
    #[arg(long)]
    with_prints: bool,
    #[command(flatten)]
    place: Place,
}

pub async fn run(args: Args, output: Output) -> anyhow::Result<Outcome> {
    let connection = args.place.open(Need::Existing).await?;
    let (client, gallery) = (connection.galleries(), &args.name);
    let remove = async || {
        let answer =
            client.clone().delete_gallery(DeleteGalleryRequest { gallery: gallery.clone() }).await;
        answer.map(|answer| answer.into_inner().deleted).map_err(Error::from)
    };
    let mut prints = 0;
    if !remove().await? {
        anyhow::ensure!(
            args.with_prints,
            "the gallery {gallery:?} has prints; --with-prints deletes them too"
        );
        prints = delete_subjects(client.clone(), gallery).await?;
        anyhow::ensure!(remove().await?, "prints are still being enrolled in {gallery:?}");
    }
    if output.json {
        output.line(&json!({ "gallery": gallery, "deleted": prints }))?;
    } else {
        output.text(format_args!(
            "Deleted the gallery {gallery}, with {}.",
            words::count(prints, "print")
        ))?;
    }
    Ok(Outcome::Done)
}

/// One by one, so that each is audited and erased as any deleted subject is.
async fn delete_subjects(mut client: Client, gallery: &str) -> Result<usize, Error> {
    let request = ListPrintsRequest { gallery: gallery.into(), ..Default::default() };
    let (mut pages, mut subjects) =
        (client.list_prints(request).await?.into_inner(), BTreeSet::new());
    while let Some(page) = pages.message().await? {
        subjects.extend(page.prints.into_iter().map(|print| print.subject));
    }
    let mut prints = 0;
    for subject in subjects {
        let request = DeleteRequest {
            gallery: gallery.into(),
            target: Some(Target::Subject(subject)),
            force: false,
        };
        prints += client.delete(request).await?.into_inner().deleted.len();
    }
    Ok(prints)
}
