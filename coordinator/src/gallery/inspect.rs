//! Shows what is read and extracted from a file, and touches no gallery.

use ridgeline_formats::Entry as FileEntry;
use ridgeline_node::blocking;
use ridgeline_proto::v1::{InspectRequest, InspectResponse, InspectedPrint, SkippedRecord};
use ridgeline_proto::{Context, Result, invalid, peer};

use super::search::Searcher;
use super::{intake, slaps};
use crate::cluster::CALL_TIMEOUT;
use crate::metastore::generation::Generation;

impl Searcher {
    pub async fn inspect(&self, request: InspectRequest) -> Result<InspectResponse> {
        let _place = self.admission.search()?;
        let InspectRequest { gallery, file, markup, image, enhanced, overlay } = request;
        let (file, markup) = (intake::required(file)?, intake::checked_markup(markup)?);
        let gallery = self.catalog.gallery_unless_default(&gallery).await?;
        let generation = gallery.map_or_else(Generation::builtin, |gallery| gallery.generation);
        let overrides = intake::probe_overrides(&file, &markup);
        let entries =
            blocking(move || intake::read(&file)?.for_inspection(&overrides).map_err(invalid))
                .await?;

        let mut response = InspectResponse::default();
        let cut = slaps::cut_probes(&self.workers, intake::chosen(entries, &markup)?, &markup);
        for entry in Context::within(CALL_TIMEOUT, cut).await? {
            match entry {
                FileEntry::Print(record) => {
                    let print = Some(intake::extract_request(&generation, &record, &markup));
                    let request = peer::InspectRequest { print, image, enhanced, overlay };
                    let mut found =
                        Context::within(CALL_TIMEOUT, self.workers.inspect(&generation, &request))
                            .await?;
                    let shift = slaps::shift(&record);
                    let centre = found
                        .pose
                        .iter_mut()
                        .flat_map(|pose| &mut pose.centre)
                        .map(|centre| (&mut centre.x, &mut centre.y));
                    for (x, y) in found
                        .minutiae
                        .iter_mut()
                        .map(|minutia| (&mut minutia.x, &mut minutia.y))
                        .chain(centre)
                    {
                        (*x, *y) = (*x + shift.x, *y + shift.y);
                    }
                    found.notes.extend(record.notes);
                    let (finger, latent) = (record.finger.into(), record.latent);
                    response.prints.push(InspectedPrint {
                        record: record.label,
                        finger,
                        latent,
                        r#box: record.bounds.into_iter().flatten().collect(),
                        ..found
                    });
                }
                FileEntry::Refused { label, cause } => {
                    let failure = Some(invalid(cause).into());
                    response.prints.push(InspectedPrint {
                        record: label,
                        failure,
                        ..Default::default()
                    });
                }
                FileEntry::Skipped(skipped) => {
                    response
                        .skipped
                        .push(SkippedRecord { record: skipped.label, reason: skipped.reason });
                }
            }
        }
        Ok(response)
    }
}
