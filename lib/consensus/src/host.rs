//! The handle on a node's groups.

use std::path::Path;
use std::sync::Arc;

use ridgeline_proto::link::Dial;
use ridgeline_proto::peer::{ReplicaState, ReplicasResponse};
use tokio::sync::{Mutex, oneshot, watch};
use tokio::time::sleep;

use crate::driver::{Driver, Inbox, Published, PublishedReplica};
use crate::folder::Folder;
use crate::replica::{Replica, Reply};
use crate::snapshot::Groups;
use crate::{
    Change, Error, GroupId, MAX_COMMAND_BYTES, Memory, NodeId, Result, Settings, StateMachine, View,
};

const RECONFIGURE_TICKS: u32 = 100;
/// How long a purge waits for followers to get the entries that it is to drop.
const FOLLOWER_TICKS: u32 = 50;
const TRANSFER_TICKS: u32 = 30;

/// Runs one node's replicas. They stop when the last clone is dropped.
pub struct Host<M: StateMachine>(pub(crate) Arc<Shared<M>>);

pub(crate) struct Shared<M: StateMachine> {
    node: NodeId,
    folder: Folder,
    /// Opening or closing a store holds up the Raft thread, so it is given one at a time.
    changing_stores: Mutex<()>,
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
            folder: Folder(path.to_owned()),
            changing_stores: Mutex::default(),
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
        let _changing = self.0.changing_stores.lock().await;
        self.0.inbox.call(move |driver| driver.bootstrap(group, &founders)).await
    }

    /// Starts an empty replica, which the leader fills once it has added this node.
    pub async fn join(&self, group: GroupId) -> Result<()> {
        let _changing = self.0.changing_stores.lock().await;
        self.0.inbox.call(move |driver| driver.join(group)).await
    }

    /// Erases this node's replica. It does not take the node out of the group.
    pub async fn remove(&self, group: GroupId) -> Result<()> {
        let changing = self.0.changing_stores.lock().await;
        self.0.inbox.call(move |driver| driver.remove(group)).await?;
        drop(changing);
        self.in_folder(Folder::delete_discarded).await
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
        self.0.published.borrow().replica(group)?.view.clone()
    }

    async fn ask<T: Send + 'static>(
        &self,
        group: GroupId,
        request: impl FnOnce(&mut Replica<M>, Reply<T>) + Send + 'static,
    ) -> Result<T> {
        let is_awaited = |replica: &PublishedReplica<M>| replica.is_loading_alone;
        let mut published = self.0.published.clone();
        drop(published.wait_for(|now| !now.replica(group).is_ok_and(is_awaited)).await);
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
        let any_disk_low = self.0.published.borrow().replica(group)?.any_disk_low;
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
        let leader = self.0.published.borrow().replica(group).ok()?.status.leader;
        (leader != 0).then_some(leader)
    }

    pub fn status(&self) -> ReplicasResponse {
        let published = self.0.published.borrow();
        ReplicasResponse {
            replicas: published.replicas.values().map(|replica| replica.status.clone()).collect(),
            free_bytes: published.free_bytes,
            reserve_bytes: self.0.settings.reserve_bytes,
        }
    }

    /// The size of this node's files.
    pub async fn store_bytes(&self) -> Result<u64> {
        let groups = Vec::from_iter(self.0.published.borrow().replicas.keys().copied());
        self.in_folder(|folder| {
            groups.into_iter().map(|it| folder.bytes_in(&folder.store(it))).sum()
        })
        .await
    }

    async fn in_folder<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Folder) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let folder = self.0.folder.clone();
        tokio::task::spawn_blocking(move || work(&folder)).await.unwrap_or(Err(Error::STOPPED))
    }

    /// Whether every replica has caught up since it started.
    pub fn is_ready(&self) -> bool {
        let is_running = self.0.published.has_changed().is_ok();
        is_running && self.0.published.borrow().replicas.values().all(|it| it.status.caught_up)
    }

    /// Erases from this node's files all that its replicas have deleted, and every applied entry.
    /// A member that is down gets a snapshot afterwards. If one group fails, the others are still done.
    pub async fn purge_files(&self) -> Result<()> {
        let mut outcome = self.in_folder(Folder::delete_discarded).await;
        for group in self.status().replicas.iter().map(|replica| replica.group) {
            outcome = outcome.and(self.purge_store(group).await);
        }
        if !self.in_folder(Folder::stores_set_aside).await?.is_empty() {
            return Err(Error::Unavailable("the node keeps a damaged store until it is refilled"));
        }
        outcome
    }

    async fn purge_store(&self, group: GroupId) -> Result<()> {
        let status = self.0.inbox.call(move |driver| Ok(driver.replica(group)?.status())).await?;
        if status.state() == ReplicaState::Damaged {
            return Err(Error::Unavailable(
                "a damaged replica keeps its data until it is refilled",
            ));
        }
        // During an import a follower is always a few entries behind, and must not lose them.
        let applied = status.applied;
        for _ in 0..FOLLOWER_TICKS {
            let held =
                move |driver: &mut Driver<M>| Ok(driver.replica(group)?.held_by_live_members());
            if self.0.inbox.call(held).await? >= applied {
                break;
            }
            sleep(self.0.settings.tick).await;
        }
        self.0.inbox.call(move |driver| driver.replica(group)?.compact(applied)).await?;

        let store = self.0.published.borrow().replica(group)?.store.clone();
        self.in_folder(move |folder| {
            let (needed, free) = (store.bytes_to_purge()? >> 20, folder.free_bytes()? >> 20);
            if needed > free {
                let cause = format!("a purge needs {needed} MiB of free disk, and has {free} MiB");
                return Err(Error::Refused(cause));
            }
            store.purge()
        })
        .await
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
        for _ in 0..TRANSFER_TICKS {
            if self.0.inbox.call(transfer_leadership).await.unwrap_or(0) == 0 {
                return;
            }
            sleep(self.0.settings.tick).await;
        }
    }

    /// Returns once the stores are closed. Later calls fail.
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
