//! The handle on a node's groups.

use std::path::Path;
use std::sync::Arc;

use ridgeline_proto::link::Dial;
use ridgeline_proto::peer::ReplicasResponse;
use tokio::sync::{oneshot, watch};
use tokio::time::sleep;

use crate::driver::{Driver, Inbox, Published, Standing};
use crate::replica::{Replica, Reply};
use crate::service::Groups;
use crate::{
    Change, Error, GroupId, MAX_COMMAND_BYTES, Memory, NodeId, Result, Settings, StateMachine, View,
};

const RECONFIGURE_TICKS: u32 = 100;
const HAND_OVER_TICKS: u32 = 30;

/// Runs one node's replicas. They stop when the last clone is dropped.
pub struct Host<M: StateMachine>(pub(crate) Arc<Shared<M>>);

pub(crate) struct Shared<M: StateMachine> {
    node: NodeId,
    pub settings: Settings,
    pub inbox: Inbox<M>,
    pub published: watch::Receiver<Published<M>>,
    /// The groups whose snapshot is on its way in.
    pub receiving: Groups,
}

impl<M: StateMachine> Drop for Shared<M> {
    fn drop(&mut self) {
        self.inbox.post(|driver| driver.stopping = true);
    }
}

impl<M: StateMachine> Clone for Host<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M: StateMachine> Host<M> {
    /// Opens or makes the folder. It blocks, and must be called inside a tokio runtime. The
    /// replicas load in the background.
    pub fn open(
        path: &Path,
        node: NodeId,
        dial: Arc<dyn Dial>,
        settings: Settings,
    ) -> Result<Self> {
        let (inbox, published) = Driver::start(path, node, dial, settings.clone())?;
        Ok(Self(Arc::new(Shared {
            node,
            settings,
            inbox,
            published,
            receiving: Groups::default(),
        })))
    }

    /// Starts this node's replica of a new group. Every founder must be given the same list.
    /// It does nothing on a node that has, or ever had, a replica of the group.
    pub async fn bootstrap(&self, group: GroupId, founders: &[NodeId]) -> Result<()> {
        let founders = founders.to_vec();
        self.0.inbox.call(move |driver| driver.bootstrap(group, &founders)).await
    }

    /// Starts an empty replica, which the leader fills once it has added this node.
    pub async fn join(&self, group: GroupId) -> Result<()> {
        self.0.inbox.call(move |driver| driver.join(group)).await
    }

    /// Erases this node's replica. It does not take the node out of the group.
    pub async fn remove(&self, group: GroupId) -> Result<()> {
        self.0.inbox.call(move |driver| driver.remove(group)).await
    }

    /// Gives the machine's reply once a majority has synced the command and this replica has
    /// applied it. Any replica will do. The command is applied once, or after an error at most once.
    pub async fn propose(&self, group: GroupId, command: Vec<u8>) -> Result<Vec<u8>> {
        if command.len() > MAX_COMMAND_BYTES {
            let cause = format!(
                "a write of {} bytes is past the limit of {MAX_COMMAND_BYTES}",
                command.len()
            );
            return Err(Error::Refused(cause));
        }
        self.ask(group, |replica, reply| replica.propose(command.into(), reply)).await
    }

    /// A view that holds every write acknowledged before the call. Any replica will do.
    pub async fn read(&self, group: GroupId) -> Result<View<M>> {
        self.ask(group, Replica::read).await
    }

    /// This replica's state as it is, however far behind.
    pub fn read_stale(&self, group: GroupId) -> Result<View<M>> {
        self.0.published.borrow().standing(group)?.view.clone()
    }

    async fn ask<T: Send + 'static>(
        &self,
        group: GroupId,
        request: impl FnOnce(&mut Replica<M>, Reply<T>) + Send + 'static,
    ) -> Result<T> {
        let is_awaited = |standing: &Standing<M>| standing.worth_awaiting;
        let mut published = self.0.published.clone();
        drop(published.wait_for(|now| !now.standing(group).is_ok_and(is_awaited)).await);
        let (reply, answer) = oneshot::channel();
        self.0.inbox.post(move |driver| match driver.replica(group) {
            Ok(replica) => request(replica, reply),
            Err(error) => drop(reply.send(Err(error))),
        });
        answer.await.unwrap_or(Err(Error::STOPPED))
    }

    /// Fails when this node or a live member is down to its disk reserve. To be asked before a
    /// write that adds data, and not before one that frees it.
    pub fn check_disk_space(&self, group: GroupId) -> Result<()> {
        let any_disk_low = self.0.published.borrow().standing(group)?.any_disk_low;
        if any_disk_low { Err(Error::DiskFull(self.0.node)) } else { Ok(()) }
    }

    pub fn memory(&self) -> &Memory {
        &self.0.settings.memory
    }

    /// Changes the members or the leader. This node must lead the group.
    pub async fn reconfigure(&self, group: GroupId, change: Change) -> Result<()> {
        for _ in 0..RECONFIGURE_TICKS {
            match self.0.inbox.call(move |driver| driver.replica(group)?.reconfigure(change)).await
            {
                Ok(true) => return Ok(()),
                Ok(false) | Err(Error::NotLeader(None)) => sleep(self.0.settings.tick).await,
                Err(error) => return Err(error),
            }
        }
        Err(Error::Unavailable("the change was not confirmed in time"))
    }

    /// The leader's node, as far as this replica knows.
    pub fn leader(&self, group: GroupId) -> Option<NodeId> {
        let leader = self.0.published.borrow().standing(group).ok()?.status.leader;
        (leader != 0).then_some(leader)
    }

    pub fn status(&self) -> ReplicasResponse {
        let published = self.0.published.borrow();
        ReplicasResponse {
            replicas: published.replicas.values().map(|standing| standing.status.clone()).collect(),
            free_bytes: published.free_bytes,
            reserve_bytes: self.0.settings.reserve_bytes,
        }
    }

    /// The size of this node's files.
    pub async fn store_bytes(&self) -> Result<u64> {
        self.0.inbox.call(|driver| driver.store_bytes()).await
    }

    /// Whether every replica has caught up since it started.
    pub fn is_ready(&self) -> bool {
        let is_running = self.0.published.has_changed().is_ok();
        is_running && self.0.published.borrow().replicas.values().all(|it| it.status.caught_up)
    }

    /// Removes from this node's files all that its replicas have deleted, and every applied entry.
    /// A member that lags gets a snapshot afterwards. It rewrites the whole store.
    pub async fn purge_files(&self) -> Result<()> {
        let rocks = self.0.inbox.call(Driver::drop_applied_entries).await?;
        tokio::task::spawn_blocking(move || rocks.rewrite()).await.unwrap_or(Err(Error::STOPPED))
    }

    /// Gives away the groups that this node leads, where another voter is alive.
    pub async fn transfer_leadership(&self) {
        let transfer_leadership = |driver: &mut Driver<M>| {
            Ok(driver
                .engine
                .replicas
                .values_mut()
                .map(Replica::transfer_leadership)
                .filter(|&it| it)
                .count())
        };
        for _ in 0..HAND_OVER_TICKS {
            if self.0.inbox.call(transfer_leadership).await.unwrap_or(0) == 0 {
                return;
            }
            sleep(self.0.settings.tick).await;
        }
    }

    /// Returns once the store is closed. Later calls fail.
    pub async fn shut_down(&self) {
        self.0.inbox.post(|driver| driver.stopping = true);
        let mut published = self.0.published.clone();
        while published.changed().await.is_ok() {}
    }

    /// Waits until the replicas stop by themselves, as when the disk fails. After `shut_down` it waits for ever.
    pub async fn failed(&self) -> Error {
        let mut published = self.0.published.clone();
        while published.changed().await.is_ok() {}
        let failure = published.borrow().failure.clone();
        match failure {
            Some(failure) => failure,
            None => std::future::pending().await,
        }
    }
}
