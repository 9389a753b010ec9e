//! How replicas come and go: at start, on request, and when a store is damaged.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use super::Driver;
use crate::parallel::in_parallel;
use crate::replica::Replica;
use crate::rocks::Rocks;
use crate::stored::Record;
use crate::volume::Replication;
use crate::{Error, GroupId, NodeId, Result, StateMachine};

impl<M: StateMachine> Driver<M> {
    /// Starts to load the groups that have a record. Those that have only a note start empty.
    pub(super) fn restore_groups(&mut self) -> Result<()> {
        let folder = self.volume.folder().clone();
        let mut groups = BTreeSet::from_iter(folder.groups_in(&folder.stores())?);
        groups.extend(self.volume.groups());
        let (removed, groups): (Vec<_>, Vec<_>) = (groups.into_iter())
            .partition(|&group| self.volume.replication(group) == Some(Replication::Removed));
        removed.into_iter().try_for_each(|group| folder.discard(&folder.store(group)))?;

        let mut queue = Vec::new();
        let stores = in_parallel(&groups, |&group| Rocks::open(&folder.store(group)));
        for (group, store) in groups.into_iter().zip(stores) {
            let store = Arc::new(store?);
            match (Record::read(&*store, group), self.volume.replication(group)) {
                (Ok(Some(record)), note) => {
                    let replication = replication_among(record.members.len());
                    self.volume.note(group, note.unwrap_or(replication))?;
                    self.loading.insert(group);
                    let env = self.engine.environment(store.clone());
                    queue.push((env, group, record, self.engine.seed()));
                }
                // The node stopped while it was making this store.
                (Ok(None), None) => {
                    store.close();
                    folder.discard(&folder.store(group))?;
                    continue;
                }
                (Ok(None), Some(note)) => {
                    let lost = self.rebuilding || note == Replication::Alone;
                    let damage = lost.then(|| Error::damaged("the replica was lost"));
                    self.engine.start_empty(group, store.clone(), damage);
                }
                (Err(error), _) => {
                    self.engine.start_empty(group, store.clone(), Some(error.into_damage()))
                }
            }
            self.stores.insert(group, store);
        }
        self.delete_discarded();

        // Two for each core, so that one works while the other waits for the disk.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = queue.len().min(2 * cores);
        let queue = Arc::new(Mutex::new(queue));
        for _ in 0..threads {
            let (queue, inbox) = (queue.clone(), self.inbox.clone());
            let next = move || queue.lock().unwrap().pop();
            std::thread::spawn(move || {
                while let Some((env, group, record, seed)) = next() {
                    let loaded = Replica::load(&env, group, record, seed);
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
                Err(error) => self.engine.start_empty(
                    group,
                    self.stores[&group].clone(),
                    Some(error.into_damage()),
                ),
            }
        }
    }

    pub fn bootstrap(&mut self, group: GroupId, founders: &[NodeId]) -> Result<()> {
        let distinct: BTreeSet<_> = founders.iter().filter(|&&node| node != 0).collect();
        if distinct.len() != founders.len() || !distinct.contains(&self.engine.node) {
            return Err(Error::Refused("the founders must differ, and include this node".into()));
        }
        // A second founding would bring back the replica's id without the votes it has cast.
        if self.volume.replication(group).is_some() {
            return Ok(());
        }
        let store = self.open_store(group)?;
        let (env, seed) = (self.engine.environment(store), self.engine.seed());
        let replica = Replica::bootstrap(&env, group, founders, seed)?;
        self.volume.note(group, replication_among(founders.len()))?;
        self.engine.replicas.insert(group, replica);
        self.publish();
        Ok(())
    }

    pub fn join(&mut self, group: GroupId) -> Result<()> {
        if matches!(self.volume.replication(group), None | Some(Replication::Removed)) {
            let store = self.open_store(group)?;
            self.volume.note(group, Replication::Replicated)?;
            self.engine.start_empty(group, store, None);
            self.publish();
        }
        Ok(())
    }

    fn open_store(&mut self, group: GroupId) -> Result<Arc<Rocks>> {
        let store = Arc::new(Rocks::open(&self.volume.folder().store(group))?);
        self.stores.insert(group, store.clone());
        Ok(store)
    }

    /// Leaves the store among the discarded ones, for the caller to delete.
    pub fn remove(&mut self, group: GroupId) -> Result<()> {
        self.volume.note(group, Replication::Removed)?;
        self.loading.remove(&group);
        if let Some(replica) = self.engine.replicas.remove(&group) {
            replica.view().iter().for_each(|view| view.data.withdraw());
            replica.stop(&Error::NoReplica(group));
        }
        self.publish();
        self.stores.remove(&group).inspect(|store| store.close());
        self.volume.folder().discard(&self.volume.folder().store(group))
    }

    /// RocksDB cannot compact past a failed checksum, so the replica needs a new store. The only
    /// replica of a group keeps its own, and stops serving.
    pub(super) fn replace_damaged_stores(&mut self) -> Result<()> {
        let damaged = (self.stores.iter())
            .filter_map(|(&group, store)| Some((group, store.clone(), store.damage()?.clone())));
        for (group, mut store, damage) in Vec::from_iter(damaged) {
            // The loader will meet the damage, or else it is dealt with once the loader is done.
            let Some(replica) = self.engine.replicas.get(&group) else { continue };
            if self.volume.replication(group) == Some(Replication::Replicated) {
                store.close();
                self.volume.folder().set_aside(&self.volume.folder().store(group))?;
                self.rebuilding = true;
                store = self.open_store(group)?;
            } else if replica.view().is_err() {
                continue;
            }
            self.engine.start_empty(group, store, Some(damage));
        }
        Ok(())
    }

    /// Keeps the notes true, and deletes a damaged store once all that it held is back.
    pub(super) fn update_volume(&mut self) -> Result<()> {
        for (&group, replica) in &self.engine.replicas {
            if replica.view().is_ok() {
                let replication =
                    if replica.is_alone() { Replication::Alone } else { Replication::Replicated };
                self.volume.note(group, replication)?;
            }
        }
        let is_back = |replica: &Replica<M>| replica.status().caught_up;
        if self.rebuilding && self.loading.is_empty() && self.engine.replicas.values().all(is_back)
        {
            tracing::info!("every replica has been rebuilt");
            self.rebuilding = false;
            for store in self.volume.folder().stores_set_aside()? {
                self.volume.folder().discard(&store)?;
            }
            self.delete_discarded();
        }
        Ok(())
    }

    fn delete_discarded(&self) {
        let folder = self.volume.folder().clone();
        std::thread::spawn(move || {
            if let Err(error) = folder.delete_discarded() {
                tracing::warn!(%error, "a discarded store remains until the next purge");
            }
        });
    }
}

fn replication_among(members: usize) -> Replication {
    if members == 1 { Replication::Alone } else { Replication::Replicated }
}
