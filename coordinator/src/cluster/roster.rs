//! Hears the nodes' announcements, and decides whether this coordinator founds a cluster or joins one.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use futures::future::join_all;
use ridgeline_node::{ANNOUNCE_EVERY, Directory, announce_to, caller_cluster, new_id};
use ridgeline_proto::peer::roster_server::{self, RosterServer};
use ridgeline_proto::peer::{AnnounceRequest, AnnounceResponse, Cluster, Node, Role};
use ridgeline_proto::{Code, Result};
use tokio::time::{Instant, sleep};
use tonic::{Request, Response, Status};

/// How many rounds of announcements a new coordinator listens to before it founds a cluster.
const LISTENING_ROUNDS: u32 = 3;

pub struct Roster {
    directory: Arc<Directory>,
    /// Members of a cluster that called before this coordinator was in one: it replaces a node of
    /// theirs, and must not found a second cluster.
    members: Mutex<Vec<Node>>,
}

impl Roster {
    pub fn new(directory: Arc<Directory>) -> Self {
        Self { directory, members: Mutex::default() }
    }

    pub fn service(self: Arc<Self>) -> RosterServer<Self> {
        RosterServer::from_arc(self)
    }

    pub async fn find_or_found(&self, seeds: &[String]) -> Cluster {
        let listened = Instant::now() + ANNOUNCE_EVERY * LISTENING_ROUNDS;
        let mut told = BTreeSet::new();
        loop {
            let members = self.members.lock().unwrap().clone();
            let coordinators = members.iter().filter(|node| node.role() == Role::Coordinator);
            let addresses: Vec<_> =
                seeds.iter().chain(coordinators.map(|node| &node.address)).collect();
            let answers =
                join_all(addresses.iter().map(|address| announce_to(&self.directory, address)))
                    .await;

            let mut obstacles: Vec<_> = (addresses.iter().zip(&answers))
                .filter_map(|(address, answer)| {
                    Some(format!("{address}: {}", answer.as_ref().err()?))
                })
                .collect();
            if !members.is_empty() {
                obstacles
                    .push("nodes of an existing cluster call this one, so it founds none".into());
            }
            let may_found = members.is_empty() && Instant::now() > listened;
            if let Some(cluster) = decide(self.directory.own_id(), &answers, may_found) {
                return cluster;
            }
            for obstacle in obstacles.into_iter().filter(|obstacle| told.insert(obstacle.clone())) {
                tracing::info!(obstacle, "waiting for the other coordinators");
            }
            sleep(ANNOUNCE_EVERY / 2).await;
        }
    }
}

/// Any cluster that exists is joined. One is founded only when every listed coordinator says that
/// it is in none, and then only by the lowest id among them.
fn decide(own_id: u64, answers: &[Result<AnnounceResponse>], may_found: bool) -> Option<Cluster> {
    if let Some(cluster) = answers.iter().flatten().find_map(|answer| answer.cluster.clone()) {
        return Some(cluster);
    }
    let mut founders = Vec::new();
    for answer in answers {
        let id = answer.as_ref().ok()?.node.as_ref()?.id;
        if !founders.contains(&id) {
            founders.push(id);
        }
    }
    (may_found && founders.iter().min() == Some(&own_id))
        .then(|| Cluster { id: new_id(), founders })
}

#[tonic::async_trait]
impl roster_server::Roster for Roster {
    async fn announce(
        &self,
        request: Request<AnnounceRequest>,
    ) -> Result<Response<AnnounceResponse>, Status> {
        let in_a_cluster = caller_cluster(request.metadata().as_ref()).is_some();
        let node = request
            .into_inner()
            .node
            .ok_or_else(|| Code::Invalid.because("no node is announced"))?;
        let cluster = self.directory.cluster().cloned();
        let mut others = Vec::new();
        if in_a_cluster && cluster.is_some() {
            self.directory.heard(node);
            others = self.directory.up();
        } else if in_a_cluster {
            let mut members = self.members.lock().unwrap();
            members.retain(|member| member.address != node.address);
            members.push(node);
        }
        Ok(Response::new(AnnounceResponse { node: Some(self.directory.own()), cluster, others }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ridgeline_node::describe;

    fn answer(id: u64, cluster: Option<u64>) -> Result<AnnounceResponse> {
        let cluster = cluster.map(|id| Cluster { id, founders: vec![] });
        Ok(AnnounceResponse {
            node: Some(describe(id, Role::Coordinator)),
            cluster,
            others: vec![],
        })
    }

    #[test]
    fn only_the_lowest_of_wholly_new_coordinators_founds() {
        let new = [answer(5, None), answer(3, None), answer(9, None)];
        assert_eq!(decide(3, &new, true).unwrap().founders, [5, 3, 9]);
        assert_eq!(decide(5, &new, true), None);
        assert_eq!(decide(1, &new, true), None, "it is not on the list");
        assert_eq!(decide(3, &new, false), None);
    }

    #[test]
    fn a_wiped_coordinator_joins_or_waits_but_never_founds() {
        let unreachable = || Err(Code::Unavailable.because("down"));
        assert_eq!(decide(1, &[answer(1, None), unreachable(), answer(9, None)], true), None);
        assert_eq!(
            decide(1, &[answer(1, None), unreachable(), answer(9, Some(7))], true).unwrap().id,
            7
        );
    }
}
