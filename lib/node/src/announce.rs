//! Tells the coordinators that this node is alive, and learns the other nodes from their answers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use ridgeline_proto::peer::roster_client::RosterClient;
use ridgeline_proto::peer::{AnnounceRequest, AnnounceResponse, Cluster, Role};
use ridgeline_proto::{Context, Result};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::directory::Directory;

pub const ANNOUNCE_EVERY: Duration = Duration::from_millis(500);
const ANSWER_WITHIN: Duration = Duration::from_secs(3);

pub async fn announce_to(directory: &Directory, address: &str) -> Result<AnnounceResponse> {
    let mut roster = RosterClient::new(directory.link_to_address(address)?);
    let request = AnnounceRequest { node: Some(directory.own()) };
    let call = async { Ok(roster.announce(request).await?.into_inner()) };
    let answer = Context::within(ANSWER_WITHIN, call).await?;
    if answer.cluster.is_some() && answer.cluster.as_ref() == directory.cluster() {
        answer.node.iter().for_each(|node| directory.heard(node.clone()));
        answer.others.iter().for_each(|node| directory.heard_of(node.clone()));
    }
    Ok(answer)
}

/// Waits until one of the coordinators at `seeds` is in a cluster.
pub async fn find_cluster(directory: &Directory, seeds: &[String]) -> Cluster {
    let mut told = BTreeSet::new();
    loop {
        let answers = join_all(seeds.iter().map(|seed| announce_to(directory, seed))).await;
        for (seed, answer) in seeds.iter().zip(answers) {
            match answer {
                Ok(AnnounceResponse { cluster: Some(cluster), .. }) => return cluster,
                Err(error) if told.insert((seed, error.message.clone())) => {
                    tracing::info!(coordinator = seed, %error, "waiting to join");
                }
                _ => {}
            }
        }
        sleep(ANNOUNCE_EVERY / 2).await;
    }
}

/// Never ends. Each coordinator has a task of its own, so that a hung one delays no other.
pub async fn keep_announcing(directory: Arc<Directory>, seeds: Vec<String>) {
    let (mut tasks, mut running) = (JoinSet::new(), BTreeMap::new());
    loop {
        directory.forget_the_departed(&seeds);
        let coordinators =
            directory.known().into_iter().filter(|node| node.role() == Role::Coordinator);
        let addresses: BTreeSet<_> =
            coordinators.map(|node| node.address).chain(seeds.clone()).collect();
        for address in &addresses {
            let start = || tasks.spawn(keep_announcing_to(directory.clone(), address.clone()));
            running.entry(address.clone()).or_insert_with(start);
        }
        running
            .extract_if(.., |address, _| !addresses.contains(address))
            .for_each(|(_, task)| task.abort());
        while tasks.try_join_next().is_some() {}
        sleep(ANNOUNCE_EVERY).await;
    }
}

async fn keep_announcing_to(directory: Arc<Directory>, address: String) {
    let mut last_failure = None;
    loop {
        let failure = announce_to(&directory, &address).await.err();
        match &failure {
            Some(error) if Some(error.code) != last_failure => {
                tracing::warn!(coordinator = address, %error, "cannot announce this node");
            }
            None if last_failure.is_some() => {
                tracing::info!(coordinator = address, "in touch again")
            }
            _ => {}
        }
        last_failure = failure.map(|error| error.code);
        sleep(ANNOUNCE_EVERY).await;
    }
}
