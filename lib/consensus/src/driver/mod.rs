//! The thread that owns the engine and gives it time, messages and a disk.

mod groups;
mod published;
mod transport;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use ridgeline_proto::link::Dial;
use ridgeline_proto::peer::Envelope;
use tokio::sync::{oneshot, watch};

pub use self::published::{Published, PublishedReplica};
use self::transport::Transport;
use crate::engine::Engine;
use crate::migration::migrate;
use crate::parallel::in_parallel;
use crate::replica::Replica;
use crate::rocks::Rocks;
use crate::snapshot::{Received, SnapshotPermit};
use crate::volume::Volume;
use crate::{Error, GroupId, NodeId, Result, Settings, StateMachine, scrub};

/// Bounds the time between two syncs, and between two ticks.
const MAX_JOBS_A_PASS: usize = 1024;

type Job<M> = Box<dyn FnOnce(&mut Driver<M>) + Send>;

/// The way to the driver. Its callers wait for their answers, which bounds the queue.
pub struct Inbox<M>(Sender<Job<M>>);

impl<M> Clone for Inbox<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M> Inbox<M> {
    /// A driver that has stopped drops the job.
    pub fn post(&self, job: impl FnOnce(&mut Driver<M>) + Send + 'static) {
        let _ = self.0.send(Box::new(job));
    }

    pub async fn call<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Driver<M>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.post(move |driver| drop(reply.send(job(driver))));
        answer.await.unwrap_or(Err(Error::STOPPED))
    }
}

pub struct Driver<M> {
    pub engine: Engine<M>,
    pub stopping: bool,
    volume: Volume,
    /// One for each group that is running or loading.
    stores: BTreeMap<GroupId, Arc<Rocks>>,
    transport: Transport<M>,
    inbox: Inbox<M>,
    published: watch::Sender<Published<M>>,
    loading: BTreeSet<GroupId>,
    /// Cached until the snapshots that were offered are stored.
    permits: Vec<SnapshotPermit>,
    /// A damaged store lies beside those in use.
    rebuilding: bool,
    free_bytes: u64,
    reclaim: Option<JoinHandle<()>>,
    scrub: Option<JoinHandle<()>>,
    scrubbed_at: Instant,
}

impl<M: StateMachine> Driver<M> {
    /// Opens the folder and starts the thread. The replicas load afterwards.
    pub fn start(
        path: &Path,
        node: NodeId,
        dial: Arc<dyn Dial>,
        settings: Settings,
    ) -> Result<(Inbox<M>, watch::Receiver<Published<M>>)> {
        // A node has many stores, and the usual soft limit of 1,024 files is too low for them.
        rlimit::increase_nofile_limit(u64::MAX).map_err(Error::at(path))?;
        let volume = Volume::open(path, migrate::<M>)?;
        let (sender, jobs) = mpsc::channel();
        let inbox = Inbox(sender);
        let (published, watcher) = watch::channel(Published::nothing());
        let mut driver = Self {
            engine: Engine::new(node, settings, rand::random()),
            stopping: false,
            transport: Transport::new(dial, inbox.clone()),
            inbox: inbox.clone(),
            published,
            loading: BTreeSet::new(),
            permits: Vec::new(),
            rebuilding: !volume.folder().stores_set_aside()?.is_empty(),
            free_bytes: volume.folder().free_bytes()?,
            reclaim: None,
            scrub: None,
            scrubbed_at: Instant::now(),
            volume,
            stores: BTreeMap::new(),
        };
        driver.restore_groups()?;
        driver.publish();
        let thread = std::thread::Builder::new().name("raft".into());
        thread.spawn(move || driver.run(jobs)).expect("a thread can be started");
        Ok((inbox, watcher))
    }

    fn run(mut self, jobs: Receiver<Job<M>>) {
        let served = catch_unwind(AssertUnwindSafe(|| self.serve(&jobs)));
        let failure = served.unwrap_or(Err(Error::Unavailable("the Raft thread panicked"))).err();
        if let Some(error) = &failure {
            tracing::error!(%error, "the replicas have stopped");
        }
        self.engine.replicas.clear();
        in_parallel(&Vec::from_iter(self.stores.values()), |store| store.close());
        self.published.send_replace(Published { failure, ..Published::nothing() });
    }

    fn serve(&mut self, jobs: &Receiver<Job<M>>) -> Result<()> {
        let mut next_tick = Instant::now();
        let mut busy = false;
        while !self.stopping {
            let wait = if busy { Duration::ZERO } else { next_tick - Instant::now() };
            let first = jobs.recv_timeout(wait).ok();
            for job in first.into_iter().chain(jobs.try_iter()).take(MAX_JOBS_A_PASS) {
                job(self);
            }
            // Missed ticks are not made up, or a node that was stalled would depose its leaders.
            if Instant::now() >= next_tick {
                self.tick()?;
                next_tick = Instant::now() + self.engine.settings.tick;
            }
            busy = self.engine.advance(&mut |node, sent| self.transport.send(node, sent))?;
            self.replace_damaged_stores()?;
            self.permits.clear();
            self.publish();
        }
        Ok(())
    }

    fn tick(&mut self) -> Result<()> {
        self.free_bytes = self.volume.folder().free_bytes()?;
        let disk_low = self.is_disk_low();
        for replica in self.engine.replicas.values_mut() {
            replica.tick(disk_low);
        }
        self.scrub_if_due();
        self.reclaim_if_due();
        self.update_volume()
    }

    fn is_disk_low(&self) -> bool {
        self.free_bytes < self.engine.settings.reserve_bytes
    }

    /// The store itself remembers what the scrub finds.
    fn scrub_if_due(&mut self) {
        if self.scrub.as_ref().is_some_and(|scrub| !scrub.is_finished()) {
            self.scrubbed_at = Instant::now();
        } else if self.scrubbed_at.elapsed() >= self.engine.settings.scrub_interval {
            let stores = Vec::from_iter(self.stores.values().cloned());
            let scrub =
                move || stores.iter().for_each(|store| drop(scrub::read_everything(&**store)));
            self.scrub = Some(std::thread::spawn(scrub));
        }
    }

    /// Frees the space of the copies that snapshots have replaced, or have left unfinished.
    fn reclaim_if_due(&mut self) {
        let is_due = |store: &&Arc<Rocks>| store.has_dropped_a_slot() && store.damage().is_none();
        let stores = Vec::from_iter(self.stores.values().filter(is_due).cloned());
        if !stores.is_empty() && self.reclaim.as_ref().is_none_or(JoinHandle::is_finished) {
            self.reclaim = Some(std::thread::spawn(move || {
                for error in stores.iter().filter_map(|store| store.reclaim().err()) {
                    tracing::debug!(%error, "the space of an old copy was not freed yet");
                }
            }));
        }
    }

    pub fn replica(&mut self, group: GroupId) -> Result<&mut Replica<M>> {
        if self.loading.contains(&group) {
            return Err(Error::LOADING);
        }
        self.engine.replicas.get_mut(&group).ok_or(Error::NoReplica(group))
    }

    pub fn offer(&mut self, snapshot: Received<M>, permit: SnapshotPermit) -> Result<()> {
        self.permits.push(permit);
        self.replica(snapshot.meta.group)?.offer(snapshot)
    }

    pub fn receive(&mut self, envelope: Envelope) {
        if let Some(replica) = self.engine.replicas.get_mut(&envelope.group) {
            replica.receive(envelope, &mut |node, sent| self.transport.send(node, sent));
        }
    }
}
