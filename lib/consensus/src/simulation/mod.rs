//! Runs the engine from a seed, under every fault that it is meant to survive.
//!
//! All along it checks that replicas agree, that a write is applied at most once, and that a read
//! sees every write acknowledged before it. At the end the faults stop, and the groups must recover
//! with every acknowledged write. `RIDGELINE_SEEDS=0..5000` gives the long run.

mod disk;
mod history;
mod world;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::Rng;
use rand::seq::IndexedRandom;
use ridgeline_proto::peer::{MemberRole, ReplicaStatus};
use tokio::sync::oneshot;

pub use self::disk::MemoryDisk;
pub use self::history::List;
use self::history::{Read, Write};
use self::world::{GROUPS, NODES, World};
use crate::quorum_loss::recover_group;
use crate::{Change, Error, GroupId, NodeId, RecoveryOutcome};

const QUICK_SEEDS: Range<u64> = 0..10;
const STEPS: u32 = 2500;
const MAX_STEPS_TO_RECOVER: u32 = 1000;

#[derive(Debug, Default, PartialEq)]
struct Tally {
    faults: u64,
    losses: u64,
    snapshots: u64,
    writes: u64,
    reads: u64,
}

struct Run {
    world: World,
    next_number: u32,
}

impl Run {
    fn pick<T: Copy>(&mut self, among: &[T]) -> T {
        *among.choose(&mut self.world.random).unwrap()
    }

    fn request(&mut self) {
        let (node, group) = (self.pick(&NODES), self.pick(&GROUPS));
        if self.world.random.random_bool(0.5) {
            self.write(node, group);
        } else if let Some(replica) = self.world.replica(node, group) {
            let (reply, answer) = oneshot::channel();
            replica.read(reply);
            let history = self.world.histories.get_mut(&group).unwrap();
            history.reads.push(Read { at_least: history.known, answer });
        }
    }

    fn write(&mut self, node: NodeId, group: GroupId) {
        self.next_number += 1;
        let (number, (reply, answer)) = (self.next_number, oneshot::channel());
        if let Some(replica) = self.world.replica(node, group) {
            replica.propose(number.to_be_bytes().to_vec().into(), reply);
            self.world.histories.get_mut(&group).unwrap().writes.push(Write { number, answer });
        }
    }

    fn fault(&mut self, tally: &mut Tally) {
        let (node, other, group) = (self.pick(&NODES), self.pick(&NODES), self.pick(&GROUPS));
        let leader = self.leader_status(group).map_or(node, |status| status.leader);
        let target = self.pick(&[node, leader]);
        tally.faults += 1;
        match self.world.random.random_range(0..18) {
            0 => self.world.crash(target),
            1 => self.world.node(target).disk.fail_next_sync(),
            2 => {
                NODES.into_iter().for_each(|node| self.world.crash(node));
                NODES
                    .into_iter()
                    .filter(|&node| node != target)
                    .for_each(|node| self.world.start(node));
            }
            3 => self.world.node(target).paused = true,
            4 => self
                .world
                .cuts
                .extend(NODES.iter().flat_map(|&node| [(node, target), (target, node)])),
            5 => drop(self.world.cuts.insert((node, other))),
            6 => self.world.noise = self.pick(&[0.02, 0.1, 0.3]),
            7 | 8 => self.reconfigure(group, node),
            9 => tally.losses += u64::from(self.lose_data(node, group)),
            _ => {
                tally.faults -= 1;
                self.heal(&[node, other]);
            }
        }
    }

    fn reconfigure(&mut self, group: GroupId, node: NodeId) {
        let Some(status) = self.leader_status(group) else { return };
        let mut changes =
            vec![Change::AddVoter(node), Change::AddLearner(node), Change::TransferLeader(node)];
        if voters(&status).len() > 3 {
            changes.extend([Change::Remove(node); 3]);
        }
        let change = self.pick(&changes);
        let _ = self.world.replica(status.leader, group).unwrap().reconfigure(change);
    }

    /// Destroys a node's disk or damages one replica, if the groups can spare it.
    fn lose_data(&mut self, node: NodeId, group: GroupId) -> bool {
        if !GROUPS.into_iter().all(|group| self.is_whole(group)) {
            return false;
        }
        if self.world.random.random_bool(0.5) {
            self.world.crash(node);
            self.world.node(node).disk = Default::default();
        } else if let Some(Ok(view)) = self.world.replica(node, group).map(|replica| replica.view())
        {
            view.data.mark_damaged(Error::damaged("on purpose"));
        }
        true
    }

    fn heal(&mut self, nodes: &[NodeId]) {
        self.world.cuts.retain(|(from, to)| !nodes.contains(from) && !nodes.contains(to));
        self.world.noise = self.pick(&[0.0, self.world.noise]);
        for &node in nodes {
            self.world.node(node).paused = false;
            self.world.start(node);
        }
    }

    fn leader_status(&mut self, group: GroupId) -> Option<ReplicaStatus> {
        let status =
            |node| Some(self.world.replica(node, group)?.status()).filter(|it| it.leader == node);
        NODES.into_iter().filter_map(status).max_by_key(|status| status.term)
    }

    /// Whether the group has three voters or more, and every member is up and knows the members.
    fn is_whole(&mut self, group: GroupId) -> bool {
        let Some(status) = self.leader_status(group) else { return false };
        voters(&status).len() >= 3
            && status.members.iter().all(|member| {
                self.world.replica(member.node, group).is_some_and(|replica| {
                    let own = replica.status();
                    (replica.id(), own.term, &own.members)
                        == (member.replica, status.term, &status.members)
                        && replica.fault().is_none()
                        && member.role() != MemberRole::CatchingUp
                })
            })
    }

    /// Whether the group takes writes, and every member holds all that were ever acknowledged.
    fn has_recovered(&mut self, group: GroupId, known_before: usize) -> bool {
        let Some(status) = self.leader_status(group) else { return false };
        if self.world.histories[&group].known == known_before {
            self.write(status.leader, group);
            return false;
        }
        self.is_whole(group)
            && status.members.iter().all(|member| {
                let data =
                    self.world.replica(member.node, group).unwrap().view().unwrap().data.clone();
                let history = self.world.histories.get_mut(&group).unwrap();
                history.observe(&data) >= Some(history.known)
            })
    }
}

fn voters(status: &ReplicaStatus) -> Vec<NodeId> {
    let voters = status.members.iter().filter(|member| member.role() == MemberRole::Voter);
    voters.map(|voter| voter.node).collect()
}

fn simulate(seed: u64, tally: &mut Tally) {
    let mut run = Run { world: World::new(seed), next_number: 0 };
    for _ in 0..STEPS {
        if run.world.random.random_bool(0.03) {
            run.fault(tally);
        }
        run.request();
        run.world.step();
    }

    NODES.into_iter().for_each(|node| run.world.crash(node));
    run.heal(&NODES);
    run.world.noise = 0.0;
    for group in GROUPS {
        let known = run.world.histories[&group].known;
        let recovered = (0..MAX_STEPS_TO_RECOVER).any(|_| {
            run.world.step();
            run.has_recovered(group, known)
        });
        let statuses =
            NODES.map(|node| run.world.replica(node, group).map(|it| (it.id(), it.status())));
        assert!(recovered, "the group did not recover: {statuses:?}");
        tally.writes += run.world.histories[&group].acknowledged;
        tally.reads += run.world.histories[&group].served;
    }
    tally.snapshots += run.world.snapshots;
}

#[test]
fn no_acknowledged_write_is_lost_and_replicas_agree() {
    let seeds = std::env::var("RIDGELINE_SEEDS").map_or(QUICK_SEEDS, |range| {
        let (first, end) = range.split_once("..").expect("RIDGELINE_SEEDS is like 0..5000");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let mut tally = Tally::default();
    let fails =
        |&seed: &u64| catch_unwind(AssertUnwindSafe(|| simulate(seed, &mut tally))).is_err();
    let failed: Vec<u64> = seeds.clone().filter(fails).collect();
    println!("seeds {seeds:?}: {tally:?}");
    assert!(failed.is_empty(), "{} seeds failed: {failed:?}", failed.len());
    assert!(tally.writes > 0 && tally.reads > 0 && tally.snapshots > 0, "too little happened");
}

#[test]
fn a_seed_always_gives_the_same_run() {
    let [mut first, mut second] = <[Tally; 2]>::default();
    simulate(99, &mut first);
    simulate(99, &mut second);
    assert_eq!(first, second);
}

#[test]
fn a_new_replica_catches_up_although_the_log_outgrows_its_limit_during_each_snapshot() {
    let (mut run, group) = (Run { world: World::new(0), next_number: 0 }, GROUPS[0]);
    run.world.snapshot_steps = 100;
    let became_voter = (0..600).any(|_| {
        run.world.step();
        let Some(status) = run.leader_status(group) else { return false };
        run.write(status.leader, group);
        let _ = run.world.replica(status.leader, group).unwrap().reconfigure(Change::AddVoter(4));
        voters(&status).contains(&4)
    });
    assert!(became_voter, "it is still behind after {} snapshots", run.world.snapshots);
}

#[test]
fn a_learner_that_is_cut_off_refuses_at_once_so_that_another_replica_is_asked() {
    let (mut run, group) = (Run { world: World::new(0), next_number: 0 }, GROUPS[0]);
    for _ in 0..200 {
        run.world.step();
        let Some(ReplicaStatus { leader, .. }) = run.leader_status(group) else { continue };
        let _ = run.world.replica(leader, group).unwrap().reconfigure(Change::AddLearner(4));
    }
    run.world.cuts.extend(NODES.iter().flat_map(|&node| [(node, 4), (4, node)]));
    (0..150).for_each(|_| run.world.step());

    let ((read, mut view), (write, mut reply)) = (oneshot::channel(), oneshot::channel());
    let learner = run.world.replica(4, group).unwrap();
    assert!(learner.view().is_ok());
    learner.read(read);
    learner.propose(vec![0; 4].into(), write);
    learner.tick(false);
    assert!(view.try_recv().unwrap().is_err() && reply.try_recv().unwrap().is_err());
}

#[test]
fn writes_go_on_while_the_lead_is_offered_to_a_voter_that_is_cut_off() {
    let (mut run, group) = (Run { world: World::new(0), next_number: 0 }, GROUPS[0]);
    (0..100).for_each(|_| run.world.step());
    let leader = run.leader_status(group).unwrap().leader;
    let cut = leader % 3 + 1;
    run.world.cuts.insert((leader, cut));
    for _ in 0..200 {
        run.world.replica(leader, group).unwrap().reconfigure(Change::TransferLeader(cut)).unwrap();
        run.write(leader, group);
        run.world.step();
    }
    assert!(run.world.histories[&group].acknowledged > 180);
}

#[test]
fn a_lone_survivor_that_is_recovered_keeps_its_whole_log_and_takes_writes() {
    let (mut run, group) = (Run { world: World::new(0), next_number: 0 }, GROUPS[0]);
    for _ in 0..100 {
        run.write(1, group);
        run.world.step();
    }
    // The leader's log ends with a change of members that is not committed, and names the lost.
    let survivor = run.leader_status(group).unwrap().leader;
    let lost = Vec::from_iter(NODES.into_iter().filter(|node| *node != survivor));
    lost.iter().for_each(|node| run.world.crash(*node));
    run.world.replica(survivor, group).unwrap().reconfigure(Change::AddLearner(4)).unwrap();
    run.world.step();
    run.world.crash(survivor);

    let disk = run.world.node(survivor).disk.clone();
    let outcome = |lost| recover_group(&*disk, group, lost).unwrap().outcome;
    assert_eq!(outcome(&lost[..1]), RecoveryOutcome::HasMajority);
    assert_eq!(outcome(&lost), RecoveryOutcome::Recovered);
    run.world.start(survivor);
    let known = run.world.histories[&group].known;
    for _ in 0..20 {
        run.write(survivor, group);
        run.world.step();
    }
    assert!(known > 0 && run.world.histories[&group].known >= known + 15);
    assert_eq!(voters(&run.leader_status(group).unwrap()), [survivor]);
}
