//! What can be known of the replicas without waiting for the driver.

use std::collections::BTreeMap;
use std::sync::Arc;

use ridgeline_proto::peer::{ReplicaState, ReplicaStatus};

use super::Driver;
use crate::rocks::Rocks;
use crate::volume::Replication;
use crate::{Error, GroupId, ReplicaId, Result, StateMachine, View};

pub struct Published<M> {
    pub replicas: BTreeMap<GroupId, PublishedReplica<M>>,
    pub free_bytes: u64,
    /// Why the driver stopped by itself.
    pub failure: Option<Error>,
}

pub struct PublishedReplica<M> {
    pub id: Option<ReplicaId>,
    pub store: Arc<Rocks>,
    pub status: ReplicaStatus,
    pub view: Result<View<M>>,
    pub any_disk_low: bool,
    /// It is loading, and there is no other replica to turn to.
    pub is_loading_alone: bool,
}

impl<M> Published<M> {
    pub fn nothing() -> Self {
        Self { replicas: BTreeMap::new(), free_bytes: 0, failure: None }
    }

    pub fn replica(&self, group: GroupId) -> Result<&PublishedReplica<M>> {
        self.replicas.get(&group).ok_or(Error::NoReplica(group))
    }
}

impl<M: StateMachine> Driver<M> {
    pub fn publish(&self) {
        let running = self.engine.replicas.iter().map(|(group, replica)| PublishedReplica {
            store: self.stores[group].clone(),
            id: Some(replica.id()),
            status: replica.status(),
            view: replica.view().cloned(),
            any_disk_low: self.is_disk_low() || replica.any_disk_low(),
            is_loading_alone: false,
        });
        let loading = self.loading.iter().map(|&group| PublishedReplica {
            id: None,
            store: self.stores[&group].clone(),
            status: ReplicaStatus {
                group,
                state: ReplicaState::Loading.into(),
                ..Default::default()
            },
            view: Err(Error::LOADING),
            any_disk_low: self.is_disk_low(),
            is_loading_alone: self.volume.replication(group) == Some(Replication::Alone),
        });
        self.published.send_replace(Published {
            replicas: running
                .chain(loading)
                .map(|replica| (replica.status.group, replica))
                .collect(),
            free_bytes: self.free_bytes,
            failure: None,
        });
    }
}
