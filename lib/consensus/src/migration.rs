//! Converts a folder of format 1 by copying each group into a store of its own.
//!
//! The old store is only read, and the folder keeps its old format version until every copy is on
//! the disk. So after a failure or a crash the old release still opens it, and this starts again.

use std::sync::Arc;

use crate::disk::{Disk, Durability, Edit, Reader, with_prefix};
use crate::parallel::in_parallel;
use crate::rocks::{Rocks, SharedStore};
use crate::stored::{self, LogState, Record};
use crate::volume::{Replication, Volume};
use crate::{Changes, Data, Error, GroupId, Result, StateMachine};

const BATCH_BYTES: usize = 4 << 20;

pub fn migrate<M: StateMachine>(volume: &Volume) -> Result<()> {
    let (folder, old) = (volume.folder(), volume.folder().shared_store());
    folder.discard(&folder.stores())?;
    folder.delete_discarded()?;
    if old.exists() {
        let (needed, free) = (folder.bytes_in(&old)?, folder.free_bytes()?);
        if needed >= free {
            return Err(Error::Refused(format!(
                "{} must be converted to this release's format, which needs {} MiB of free disk, \
                 and there are {} MiB; nothing was changed. Enlarge the disk, or, where other \
                 nodes hold its replicas, start this one with an empty folder",
                old.display(),
                needed.div_ceil(1 << 20),
                free >> 20
            )));
        }
        tracing::info!(path = %old.display(), mib = needed >> 20, "converting a store of format 1");
        match copy_groups::<M>(volume) {
            Ok(true) => {}
            // The groups that are missing will be refilled, and until then the old store is kept.
            Ok(false) => return folder.finish_migration(true),
            Err(error) => {
                folder.discard(&folder.stores()).and_then(|()| folder.delete_discarded())?;
                return Err(error);
            }
        }
    }
    folder.finish_migration(false)
}

/// Says whether all were copied. A damaged group is left out only if other nodes can refill it.
fn copy_groups<M: StateMachine>(volume: &Volume) -> Result<bool> {
    let can_refill = |group: &GroupId| volume.replication(*group) == Some(Replication::Replicated);
    let opened = SharedStore::open(&volume.folder().shared_store())
        .and_then(|old| Ok((stored::records(&old)?, old)));
    let (mut records, old) = match opened {
        Err(Error::Damaged(_)) if volume.groups().iter().all(can_refill) => return Ok(false),
        opened => opened?,
    };
    records.retain(|(group, _)| volume.replication(*group) != Some(Replication::Removed));
    let copied = in_parallel(&records, |(group, record)| {
        let path = volume.folder().store(*group);
        let new = Arc::new(Rocks::open(&path)?);
        let copied = copy_group::<M>(&old, new.clone(), *group, record);
        new.close();
        match copied {
            Err(damage @ Error::Damaged(_)) if can_refill(group) => {
                tracing::error!(group, %damage, "a replica was not converted, and will be refilled");
                volume.folder().discard(&path).map(|()| false)
            }
            copied => copied.map(|()| true),
        }
    });
    copied.into_iter().try_fold(true, |all, copied| Ok(copied? && all))
}

fn copy_group<M: StateMachine>(
    old: &SharedStore,
    new: Arc<Rocks>,
    group: GroupId,
    record: &Record,
) -> Result<()> {
    old.scan(stored::entry_keys(group), &mut |key, entry| {
        new.write(vec![Edit::Put(key.into(), entry.into())], Durability::Buffered).map(|()| true)
    })?;
    // Format 1 kept the derived values among the others. `Changes` sorts them out.
    let data = Data::new(new.clone(), group, record.slot, M::DERIVED_KEYS);
    let [prefix, _] = stored::data_prefixes(group, record.slot);
    let (mut changes, mut bytes) = (Changes::new(&data), 0);
    old.scan(with_prefix(prefix.clone()), &mut |key, value| {
        changes.put(&key[prefix.len()..], value);
        bytes += key.len() + value.len();
        if bytes >= BATCH_BYTES {
            bytes = 0;
            let full = std::mem::replace(&mut changes, Changes::new(&data));
            new.write(full.into_batch(), Durability::Buffered)?;
        }
        Ok(true)
    })?;
    let state = LogState::read(old, group)?.ok_or_else(|| Error::damaged("no Raft state"))?;
    let mut batch = changes.into_batch();
    batch.extend([state.put(group), record.put(group)]);
    new.write(batch, Durability::Synced)
}
