//! How replicas come and go: at start, on request, and when the store is lost.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use super::Driver;
use crate::disk::Durability;
use crate::replica::Replica;
use crate::rocks::Rocks;
use crate::stored::{self, Record};
use crate::volume::{Holding, Volume};
use crate::{Error, GroupId, NodeId, Result, StateMachine};

type Records = Vec<(GroupId, Record)>;

/// Opens the store, or a new one if it is damaged and other nodes can fill that.
pub fn open_store(volume: &Volume) -> Result<(Arc<Rocks>, Records)> {
    let open = || {
        let rocks = Rocks::open(&volume.store())?;
        let records = stored::records(&rocks)?;
        Ok((Arc::new(rocks), records))
    };
    match open() {
        Err(damage @ Error::Damaged(_)) if volume.can_be_rebuilt() => {
            tracing::error!(%damage, "setting the store aside, to rebuild it from the other nodes");
            volume.set_store_aside()?;
            open()
        }
        opened => opened,
    }
}

impl<M: StateMachine> Driver<M> {
    /// Starts to load the groups that have a record. Those that have only a note start empty.
    pub(super) fn restore_groups(&mut self, records: Records) -> Result<()> {
        let mut queue = Vec::new();
        for (group, record) in records {
            match self.volume.holding(group) {
                Some(Holding::Removed) => {
                    self.engine.site.disk.write(stored::erase(group), Durability::Synced)?;
                    continue;
                }
                None => self.volume.note(group, holding_among(record.members.len()))?,
                Some(_) => {}
            }
            self.loading.insert(group);
            queue.push((group, record, self.engine.seed()));
        }
        for group in self.volume.groups() {
            if !self.loading.contains(&group) {
                let lost = self.rebuilding || self.volume.holding(group) == Some(Holding::Alone);
                self.engine
                    .start_empty(group, lost.then(|| Error::damaged("the replica was lost")));
            }
        }

        // Two for each core, so that one works while the other waits for the disk.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = queue.len().min(2 * cores);
        let queue = Arc::new(Mutex::new(queue));
        for _ in 0..threads {
            let (queue, site, inbox) =
                (queue.clone(), self.engine.site.clone(), self.inbox.clone());
            let next = move || queue.lock().unwrap().pop();
            std::thread::spawn(move || {
                while let Some((group, record, seed)) = next() {
                    let loaded = Replica::load(&site, group, record, seed);
                    inbox.post(move |driver| driver.finish_loading(group, loaded));
                }
            });
        }
        Ok(())
    }

    fn finish_loading(&mut self, group: GroupId, loaded: Result<Replica<M>>) {
        if self.loading.remove(&group) {
            match loaded {
                Ok(replica) => drop(self.engine.replicas.insert(group, replica)),
                Err(error) => self.engine.start_empty(group, Some(error.into_damage())),
            }
        }
    }

    pub fn bootstrap(&mut self, group: GroupId, founders: &[NodeId]) -> Result<()> {
        let distinct: BTreeSet<_> = founders.iter().filter(|&&node| node != 0).collect();
        if distinct.len() != founders.len() || !distinct.contains(&self.engine.site.node) {
            return Err(Error::Refused("the founders must differ, and include this node".into()));
        }
        // A second founding would bring back the replica's id without the votes it has cast.
        if self.volume.holding(group).is_some() {
            return Ok(());
        }
        let seed = self.engine.seed();
        let replica = Replica::bootstrap(&self.engine.site, group, founders, seed)?;
        self.volume.note(group, holding_among(founders.len()))?;
        self.engine.replicas.insert(group, replica);
        self.publish();
        Ok(())
    }

    pub fn join(&mut self, group: GroupId) -> Result<()> {
        if matches!(self.volume.holding(group), None | Some(Holding::Removed)) {
            self.volume.note(group, Holding::Replicated)?;
            self.engine.start_empty(group, None);
            self.publish();
        }
        Ok(())
    }

    pub fn remove(&mut self, group: GroupId) -> Result<()> {
        self.volume.note(group, Holding::Removed)?;
        self.loading.remove(&group);
        if let Some(replica) = self.engine.replicas.remove(&group) {
            replica.view().iter().for_each(|view| view.data.withdraw());
            replica.stop(&Error::NoReplica(group));
        }
        self.publish();
        self.engine.site.disk.write(stored::erase(group), Durability::Synced)
    }

    /// A failed checksum marks the whole store as damaged, since RocksDB cannot compact past it.
    pub(super) fn give_up_store(&mut self, damage: &Error) -> Result<()> {
        let replaceable = self.volume.can_be_rebuilt();
        self.loading.clear();
        for group in self.volume.groups() {
            let is_empty = self.replica(group).is_ok_and(|replica| replica.view().is_err());
            if !is_empty && !replaceable {
                self.engine.start_empty(group, Some(damage.clone()));
            }
        }
        if replaceable {
            self.rocks.close();
            self.volume.set_store_aside()?;
            self.rocks = Arc::new(Rocks::open(&self.volume.store())?);
            self.engine.site.disk = self.rocks.clone();
            self.rebuilding = true;
            for group in self.volume.groups() {
                self.engine.start_empty(group, Some(damage.clone()));
            }
        }
        Ok(())
    }

    /// Keeps the notes true, and deletes a damaged store once all that it held is back.
    pub(super) fn update_volume(&mut self) -> Result<()> {
        for (&group, replica) in &self.engine.replicas {
            if replica.view().is_ok() {
                let holding = if replica.is_alone() { Holding::Alone } else { Holding::Replicated };
                self.volume.note(group, holding)?;
            }
        }
        let is_back = |replica: &Replica<M>| replica.status().caught_up;
        if self.rebuilding && self.loading.is_empty() && self.engine.replicas.values().all(is_back)
        {
            tracing::info!("every replica has been rebuilt");
            self.rebuilding = false;
            for store in self.volume.stores_set_aside()? {
                std::thread::spawn(move || {
                    if let Err(error) = std::fs::remove_dir_all(&store) {
                        tracing::warn!(%error, path = %store.display(), "a damaged store remains");
                    }
                });
            }
        }
        Ok(())
    }

    pub fn store_bytes(&self) -> Result<u64> {
        self.volume.store_bytes()
    }

    /// Drops every applied entry from the logs, and gives the store, for its files to be rewritten.
    pub fn drop_applied_entries(&mut self) -> Result<Arc<Rocks>> {
        if !self.loading.is_empty() || !self.volume.stores_set_aside()?.is_empty() {
            return Err(Error::Unavailable("the node is still loading or rebuilding its replicas"));
        }
        let (needed, free) = (self.volume.store_bytes()? >> 20, self.free_bytes >> 20);
        if needed >= free {
            let cause =
                format!("a purge needs up to {needed} MiB of free disk, and has {free} MiB");
            return Err(Error::Refused(cause));
        }
        self.engine.replicas.values_mut().try_for_each(|replica| replica.compact(u64::MAX))?;
        Ok(self.rocks.clone())
    }
}

fn holding_among(members: usize) -> Holding {
    if members == 1 { Holding::Alone } else { Holding::Replicated }
}
