//! The features of a filed latent, which are kept so that each search need not extract them.

use ridgeline_formats::Entry as FileEntry;
use ridgeline_proto::peer::{Extracted, FiledProbe, UnsolvedCursor};
use ridgeline_proto::v1::{File, Marking};
use ridgeline_proto::{Result, invalid};
use ridgeline_search::Plan;

use super::store::{CaseScope, CaseStore};
use crate::cluster::workers::Workers;
use crate::gallery::intake;
use crate::metastore::store::Store;

#[derive(Clone)]
pub struct FiledProbes {
    pub casework: Store,
    pub workers: Workers,
    pub case_store: CaseStore,
}

impl FiledProbes {
    /// The file must hold one probe, or the marking must name one.
    pub async fn make_probe(
        &self,
        scope: &CaseScope,
        file: File,
        marking: &Marking,
    ) -> Result<FiledProbe> {
        let markup = marking.markup.clone().unwrap_or_default();
        let entries = intake::probes(File { ppi: marking.ppi, ..file }, &markup).await?;
        let record = match &entries[..] {
            [FileEntry::Print(record)] => record,
            [FileEntry::Skipped(skipped)] => return Err(invalid(&skipped.reason)),
            [FileEntry::Refused { cause, .. }] => return Err(invalid(cause)),
            several => {
                let labels = Vec::from_iter(several.iter().map(intake::label));
                return Err(invalid(format!(
                    "the file has several probes; name one record of {labels:?}"
                )));
            }
        };
        let generation = scope.generation();
        let request = intake::extract_request(&generation, record, &markup);
        let probe = self.workers.probe(&generation, &request).await?;
        let fingers = Plan::for_fingers(&marking.fingers)?.fingers_for(&record.markup.fingers);
        let filed = |probe: &Extracted| FiledProbe {
            generation: generation.hash.clone(),
            features: probe.features.clone(),
            ppi: probe.ppi,
            iq: probe.iq,
            fingers: fingers.clone(),
            reading: probe.reading.clone(),
            others: Vec::new(),
        };
        Ok(FiledProbe { others: probe.others.iter().map(filed).collect(), ..filed(&probe) })
    }

    /// After a re-enrolment, it is made again from the lift's file and kept.
    pub async fn filed_probe(
        &self,
        scope: &CaseScope,
        cursor: &UnsolvedCursor,
    ) -> Result<FiledProbe> {
        let key = scope.keys.probe(&cursor.lift);
        let kept = self.casework.read_stale()?.message::<FiledProbe>(&key)?;
        if let Some(probe) = kept.filter(|probe| probe.generation == scope.generation().hash) {
            return Ok(probe);
        }
        let marking = |cursor: &UnsolvedCursor| {
            cursor.filing.as_ref().and_then(|filing| filing.marking.clone())
        };
        let (_, file) = self.case_store.lift_file(scope, &cursor.lift).await?;
        let probe = self.make_probe(scope, file, &marking(cursor).unwrap_or_default()).await?;
        let keep = self.casework.update(|records| {
            let current = records.message::<UnsolvedCursor>(&scope.keys.cursor(&cursor.lift))?;
            if current.is_some_and(|current| marking(&current) == marking(cursor)) {
                records.put_message(&key, &probe);
            }
            Ok(())
        });
        keep.await.map(|()| probe)
    }
}
