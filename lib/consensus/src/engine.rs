//! All the replicas of a node, which sync their stores together.

use std::collections::BTreeMap;
use std::sync::Arc;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::disk::{Batch, Disk, Durability};
use crate::parallel::in_parallel;
use crate::replica::{Environment, Outbox, Replica};
use crate::{Error, GroupId, NodeId, Result, Settings, StateMachine};

pub struct Engine<M> {
    pub node: NodeId,
    pub settings: Settings,
    pub replicas: BTreeMap<GroupId, Replica<M>>,
    random: ChaCha8Rng,
}

impl<M: StateMachine> Engine<M> {
    /// The seed must never have been used before, since ids are drawn from it.
    pub fn new(node: NodeId, settings: Settings, seed: u64) -> Self {
        Self { node, settings, replicas: BTreeMap::new(), random: ChaCha8Rng::seed_from_u64(seed) }
    }

    pub fn environment(&self, disk: Arc<dyn Disk>) -> Environment {
        Environment { node: self.node, disk, settings: self.settings.clone() }
    }

    pub fn seed(&mut self) -> u64 {
        self.random.random()
    }

    /// Puts an empty replica in the place of the group's. Whatever that one stored stays on the
    /// disk until a snapshot has arrived whole.
    pub fn start_empty(&mut self, group: GroupId, disk: Arc<dyn Disk>, damage: Option<Error>) {
        if let Some(damage) = &damage {
            tracing::error!(group, %damage, "stopped serving a replica");
        }
        let seed = self.seed();
        let empty = Replica::empty(&self.environment(disk), group, damage.clone(), seed);
        if let Some(old) = self.replicas.insert(group, empty) {
            old.stop(&damage.unwrap_or(Error::STOPPED));
        }
    }

    /// Stores, sends and applies what is pending, and says whether there was anything.
    /// After an error the engine is of no more use.
    pub fn advance(&mut self, outbox: Outbox) -> Result<bool> {
        let faults =
            self.replicas.iter().filter_map(|(group, replica)| Some((*group, replica.fault()?)));
        for (group, damage) in faults.collect::<Vec<_>>() {
            self.start_empty(group, self.replicas[&group].disk(), Some(damage));
        }

        let mut prepared = Vec::new();
        for (&group, replica) in &mut self.replicas {
            let mut batch = Batch::new();
            let Some(ready) = replica.prepare(&mut batch, outbox) else { continue };
            let disk = replica.disk();
            let written =
                if batch.is_empty() { Ok(()) } else { disk.write(batch, Durability::Buffered) };
            let unsynced = (ready.must_sync() && replica.view().is_ok()).then_some(disk);
            prepared.push((group, ready, written, unsynced));
        }
        // The syncs overlap, so a pass waits for the disk about once, however many groups it serves.
        let unsynced = Vec::from_iter(prepared.iter().filter_map(|(.., disk)| disk.clone()));
        let mut syncs =
            in_parallel(&unsynced, |disk| disk.write(Batch::new(), Durability::Synced)).into_iter();

        let busy = !prepared.is_empty();
        for (group, ready, written, disk) in prepared {
            let synced = disk.and_then(|_| syncs.next()).unwrap_or(Ok(()));
            let replica = self.replicas.get_mut(&group).expect("it was prepared above");
            // A replica whose batch is not stored must not go on, since it would acknowledge it.
            match written.and(synced).and_then(|()| replica.advance(ready, outbox)) {
                Err(damage @ Error::Damaged(_)) => {
                    let disk = replica.disk();
                    self.start_empty(group, disk, Some(damage));
                }
                advanced => advanced?,
            }
        }
        Ok(busy)
    }
}
