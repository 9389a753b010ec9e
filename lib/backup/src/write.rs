//! Brings a folder up to date with every gallery, the casework and the audit trail.

use std::collections::BTreeMap;
use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ridgeline_proto::link::Link;
use ridgeline_proto::v1::operations_client::OperationsClient;
use ridgeline_proto::v1::{
    BackupGallery, BackupPrint, BeginBackupRequest, ExportListRequest, ExportModelsRequest,
    ExportPrintsRequest, ExportRecordsRequest, RecordSet,
};
use ridgeline_proto::{Bytes, Error, retry};

use crate::manifest::{FINISHED, Gallery, Manifest, UNFINISHED};
use crate::packs::{Pack, Packs};
use crate::progress::Progress;

const PRINTS_A_CALL: usize = 2000;
const MAX_PASSES: usize = 3;

/// Gives the new manifest, and the number of prints that were not in the folder already. A pass
/// that a correction or a failover ends is followed by another, which keeps what it had fetched.
pub async fn back_up(
    client: &OperationsClient<Link>,
    folder: &Path,
    progress: &mut dyn Progress,
) -> Result<(Manifest, u64)> {
    for _ in 1..MAX_PASSES {
        match pass(client, folder, progress).await {
            Err(error) if error.downcast_ref().is_some_and(Error::is_transient) => {}
            outcome => return outcome,
        }
    }
    pass(client, folder, progress).await
}

async fn pass(
    client: &OperationsClient<Link>,
    folder: &Path,
    progress: &mut dyn Progress,
) -> Result<(Manifest, u64)> {
    let begin = retry(|| async { client.clone().begin_backup(BeginBackupRequest {}).await });
    let begun = begin.await.map_err(Error::from)?.into_inner();
    ensure!(!begun.galleries.is_empty(), "there is no gallery to back up");

    let _lock = lock(folder)?;
    let read = |name| Manifest::read(folder, name).context("give a new folder");
    let earlier = Vec::from_iter([read(UNFINISHED)?, read(FINISHED)?].into_iter().flatten());
    ensure!(
        earlier.iter().all(|earlier| earlier.cluster == begun.cluster),
        "{} holds the backup of another cluster; give a new folder",
        folder.display()
    );
    let mut backup = Backup { client, progress, packs: Packs::of(folder), fetched: 0 };
    let mut manifest = Manifest { cluster: begun.cluster, began: begun.time, ..Default::default() };
    for (index, gallery) in begun.galleries.iter().enumerate() {
        let (name, layout, models) =
            (gallery.name.clone(), gallery.layout, backup.models(gallery).await?);
        manifest.galleries.push(Gallery { name, layout, models, shards: Vec::new() });
        backup.progress.begin("Backing up", gallery.shards.into(), "shards");
        for shard in 0..gallery.shards {
            let before = Vec::from_iter(earlier.iter().flat_map(|it| it.packs_of(layout, shard)));
            manifest.galleries[index].shards.push(backup.shard(gallery, shard, &before).await?);
            manifest.write(folder, UNFINISHED).context("cannot note the progress")?;
            backup.progress.advance(1);
        }
    }
    manifest.casework = backup.records(RecordSet::Casework).await?;
    manifest.audit = backup.records(RecordSet::Audit).await?;
    // The server refuses this if a gallery has been corrected, so prints and cases agree.
    for gallery in &begun.galleries {
        let request = ExportListRequest { gallery: Some(gallery.clone()), shard: 0, after: None };
        retry(|| async { client.clone().export_list(request.clone()).await })
            .await
            .map_err(Error::from)?;
    }
    manifest.write(folder, FINISHED).context("cannot write the manifest")?;
    std::fs::remove_file(folder.join(UNFINISHED))?;
    backup
        .packs
        .keep_only(manifest.packs())
        .context("the backup is whole, but old packs remain")?;

    Ok((manifest, backup.fetched))
}

/// Makes the folder, for its owner alone, and keeps a second backup out of it.
fn lock(folder: &Path) -> Result<File> {
    let open = || {
        DirBuilder::new().recursive(true).mode(0o700).create(Packs::of(folder).0)?;
        File::create(folder.join("lock"))
    };
    let lock = open().with_context(|| format!("cannot write to {}", folder.display()))?;
    lock.try_lock()
        .with_context(|| format!("another backup is writing to {}", folder.display()))?;
    Ok(lock)
}

struct Backup<'a> {
    client: &'a OperationsClient<Link>,
    progress: &'a mut dyn Progress,
    packs: Packs,
    fetched: u64,
}

impl Backup<'_> {
    async fn models(&self, gallery: &BackupGallery) -> Result<Pack> {
        let request = ExportModelsRequest { gallery: Some(gallery.clone()) };
        let models = retry(|| async { self.client.clone().export_models(request.clone()).await });
        let mut writer = self.packs.writer();
        writer.push(models.await.map_err(Error::from)?.get_ref())?;
        Ok(writer.finish()?.remove(0))
    }

    /// An earlier pack stays if all its prints are as they were. Else those that are go to a new one.
    async fn shard(
        &mut self,
        gallery: &BackupGallery,
        shard: u32,
        before: &[&Pack],
    ) -> Result<Vec<Pack>> {
        let mut missing = self.list(gallery, shard).await?;
        let (mut kept, mut writer) = (Vec::new(), self.packs.writer());
        for &pack in before {
            let mut prints: Vec<BackupPrint> = self.packs.read(pack).unwrap_or_else(|error| {
                self.progress.warn(&format!("{error:#}; its prints are fetched again"));
                Vec::new()
            });
            prints.retain(|print| {
                let listed =
                    BackupPrint { source: Bytes::new(), template: Bytes::new(), ..print.clone() };
                missing.get(&print.id) == Some(&listed) && missing.remove(&print.id).is_some()
            });
            if prints.len() as u64 == pack.items {
                kept.push(pack.clone());
            } else {
                prints.iter().try_for_each(|print| writer.push(print))?;
            }
        }
        for ids in Vec::from_iter(missing.into_keys()).chunks(PRINTS_A_CALL) {
            let request =
                ExportPrintsRequest { gallery: Some(gallery.clone()), shard, prints: ids.to_vec() };
            let export =
                retry(|| async { self.client.clone().export_prints(request.clone()).await });
            let mut prints = export.await.map_err(Error::from)?.into_inner();
            while let Some(print) = prints.message().await.map_err(Error::from)? {
                writer.push(&print)?;
                self.fetched += 1;
            }
        }
        kept.extend(writer.finish()?);
        Ok(kept)
    }

    async fn list(
        &self,
        gallery: &BackupGallery,
        shard: u32,
    ) -> Result<BTreeMap<u64, BackupPrint>> {
        let mut request = ExportListRequest { gallery: Some(gallery.clone()), shard, after: None };
        let mut prints = BTreeMap::new();
        loop {
            let page = retry(|| async { self.client.clone().export_list(request.clone()).await });
            let page = page.await.map_err(Error::from)?.into_inner();
            request.after = page.prints.last().cloned();
            prints.extend(page.prints.into_iter().map(|print| (print.id, print)));
            if !page.more {
                return Ok(prints);
            }
        }
    }

    async fn records(&self, set: RecordSet) -> Result<Vec<Pack>> {
        let request = ExportRecordsRequest { set: set.into() };
        let export = retry(|| async { self.client.clone().export_records(request).await });
        let mut records = export.await.map_err(Error::from)?.into_inner();
        let mut writer = self.packs.writer();
        while let Some(record) = records.message().await.map_err(Error::from)? {
            writer.push(&record)?;
        }
        writer.finish()
    }
}
