//! What can be known of the replicas without waiting for the driver.

use std::collections::BTreeMap;
use std::sync::Arc;

use ridgeline_proto::peer::{ReplicaState, ReplicaStatus};

use super::Driver;
use crate::rocks::Rocks;
use crate::volume::Holding;
use crate::{Error, GroupId, ReplicaId, Result, StateMachine, View};

pub struct Published<M> {
    pub replicas: BTreeMap<GroupId, Standing<M>>,
    pub rocks: Arc<Rocks>,
    pub free_bytes: u64,
    /// Why the driver stopped by itself.
    pub failure: Option<Error>,
}

pub struct Standing<M> {
    pub id: Option<ReplicaId>,
    pub status: ReplicaStatus,
    pub view: Result<View<M>>,
    pub any_disk_low: bool,
    /// It is loading, and there is no other replica to turn to.
    pub worth_awaiting: bool,
}

impl<M> Published<M> {
    pub fn nothing(rocks: Arc<Rocks>) -> Self {
        Self { replicas: BTreeMap::new(), rocks, free_bytes: 0, failure: None }
    }

    pub fn standing(&self, group: GroupId) -> Result<&Standing<M>> {
        self.replicas.get(&group).ok_or(Error::NoReplica(group))
    }
}

impl<M: StateMachine> Driver<M> {
    pub fn publish(&self) {
        let running = self.engine.replicas.values().map(|replica| Standing {
            id: Some(replica.id()),
            status: replica.status(),
            view: replica.view().cloned(),
            any_disk_low: self.is_disk_low() || replica.any_disk_low(),
            worth_awaiting: false,
        });
        let loading = self.loading.iter().map(|&group| Standing {
            id: None,
            status: ReplicaStatus {
                group,
                state: ReplicaState::Loading.into(),
                ..Default::default()
            },
            view: Err(Error::LOADING),
            any_disk_low: self.is_disk_low(),
            worth_awaiting: self.volume.holding(group) == Some(Holding::Alone),
        });
        self.published.send_replace(Published {
            replicas: running
                .chain(loading)
                .map(|standing| (standing.status.group, standing))
                .collect(),
            rocks: self.rocks.clone(),
            free_bytes: self.free_bytes,
            failure: None,
        });
    }
}
