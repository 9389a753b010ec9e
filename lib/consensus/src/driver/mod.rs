//! The thread that owns the engine and gives it time, messages and a disk.

mod groups;
mod published;

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use ridgeline_proto::link::Dial;
use ridgeline_proto::peer::Envelope;
use tokio::sync::{oneshot, watch};

pub use self::published::{Published, Standing};
use crate::engine::Engine;
use crate::replica::{Replica, Site};
use crate::rocks::Rocks;
use crate::service::Turn;
use crate::snapshot::Received;
use crate::transport::Transport;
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
    rocks: Arc<Rocks>,
    transport: Transport<M>,
    inbox: Inbox<M>,
    published: watch::Sender<Published<M>>,
    loading: BTreeSet<GroupId>,
    /// Held until the snapshots that were offered are stored.
    turns: Vec<Turn>,
    /// A damaged store lies beside the one in use.
    rebuilding: bool,
    free_bytes: u64,
    scrub: Option<JoinHandle<Result<()>>>,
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
        let volume = Volume::open(path)?;
        let (rocks, records) = groups::open_store(&volume)?;
        let (sender, jobs) = mpsc::channel();
        let inbox = Inbox(sender);
        let (published, watcher) = watch::channel(Published::nothing(rocks.clone()));
        let mut driver = Self {
            engine: Engine::new(Site { node, disk: rocks.clone(), settings }, rand::random()),
            stopping: false,
            transport: Transport::new(dial, inbox.clone()),
            inbox: inbox.clone(),
            published,
            loading: BTreeSet::new(),
            turns: Vec::new(),
            rebuilding: !volume.stores_set_aside()?.is_empty(),
            free_bytes: volume.free_bytes()?,
            scrub: None,
            scrubbed_at: Instant::now(),
            volume,
            rocks,
        };
        driver.restore_groups(records)?;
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
        self.rocks.close();
        self.published
            .send_replace(Published { failure, ..Published::nothing(self.rocks.clone()) });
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
                next_tick = Instant::now() + self.engine.site.settings.tick;
            }
            let disk = self.engine.site.disk.clone();
            let advanced =
                self.engine.advance(&mut |node, sent| self.transport.send(node, sent, &disk));
            busy = match self.rocks.damage().cloned() {
                Some(damage) => self.give_up_store(&damage).map(|()| false)?,
                None => advanced?,
            };
            self.turns.clear();
            self.publish();
        }
        Ok(())
    }

    fn tick(&mut self) -> Result<()> {
        self.free_bytes = self.volume.free_bytes()?;
        let disk_low = self.is_disk_low();
        for replica in self.engine.replicas.values_mut() {
            replica.tick(disk_low);
        }
        self.scrub_if_due();
        self.update_volume()
    }

    fn is_disk_low(&self) -> bool {
        self.free_bytes < self.engine.site.settings.reserve_bytes
    }

    /// The store itself remembers what the scrub finds.
    fn scrub_if_due(&mut self) {
        if self.scrub.as_ref().is_some_and(|scrub| !scrub.is_finished()) {
            self.scrubbed_at = Instant::now();
        } else if self.scrubbed_at.elapsed() >= self.engine.site.settings.scrub_interval {
            let rocks = self.rocks.clone();
            self.scrub = Some(std::thread::spawn(move || scrub::read_everything(&*rocks)));
        }
    }

    pub fn replica(&mut self, group: GroupId) -> Result<&mut Replica<M>> {
        if self.loading.contains(&group) {
            return Err(Error::LOADING);
        }
        self.engine.replicas.get_mut(&group).ok_or(Error::NoReplica(group))
    }

    pub fn offer(&mut self, snapshot: Received<M>, turn: Turn) -> Result<()> {
        self.turns.push(turn);
        self.replica(snapshot.label.group)?.offer(snapshot)
    }

    pub fn receive(&mut self, envelope: Envelope) {
        if let Some(replica) = self.engine.replicas.get_mut(&envelope.group) {
            let disk = &self.engine.site.disk;
            replica.receive(envelope, &mut |node, sent| self.transport.send(node, sent, disk));
        }
    }
}
