//! One node's part in one group.

mod advance;
mod exchange;
mod gate;
mod members;
mod proposals;
mod reads;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use raft::{RawNode, StateRole};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use ridgeline_proto::peer::{Member, MemberRole, ReplicaState, ReplicaStatus};
use tokio::sync::oneshot;

pub use self::exchange::{Outbox, Outgoing};
use self::gate::Gate;
pub use self::members::Change;
use self::proposals::Proposals;
use self::reads::Reads;
use crate::disk::{Disk, Durability, Edit};
use crate::log::Log;
use crate::snapshot::Received;
use crate::stored::{self, LogState, Record};
use crate::{Data, Error, GroupId, NodeId, ReplicaId, Result, Settings, StateMachine, View};

pub type Reply<T> = oneshot::Sender<Result<T>>;

const ELECTION_TICKS: std::ops::Range<usize> = 10..16;
/// Callers wait through an election, but not through a lost quorum.
const MAX_LEADERLESS_TICKS: u64 = 25;

/// What the replicas of a node share.
#[derive(Clone)]
pub struct Site {
    pub node: NodeId,
    pub disk: Arc<dyn Disk>,
    pub settings: Settings,
}

pub struct Replica<M> {
    site: Site,
    group: GroupId,
    raft: RawNode<Log>,
    record: Record,
    /// `None` in an empty replica, which stores nothing and never votes until a snapshot fills it.
    view: Option<View<M>>,
    /// Why an empty replica stands in for one that had data.
    damage: Option<Error>,
    /// A snapshot that Raft has accepted, until the next write.
    incoming: Option<Received<M>>,
    proposals: Proposals,
    reads: Reads<M>,
    gate: Gate,
    peers: BTreeMap<ReplicaId, Peer>,
    disk_low: bool,
    held_by_all: u64,
    random: ChaCha8Rng,
    /// The ticks since this replica started.
    now: u64,
    leader_seen_at: u64,
    election_ticks: usize,
}

/// What the last message from another replica told.
struct Peer {
    node: NodeId,
    heard_at: u64,
    disk_low: bool,
}

impl<M: StateMachine> Replica<M> {
    /// Stores a new group. Its log begins after entry 1, so a later member always gets a snapshot.
    pub fn bootstrap(site: &Site, group: GroupId, founders: &[NodeId], seed: u64) -> Result<Self> {
        let voter = |&node| Member { replica: node, node, role: MemberRole::Voter.into() };
        let members = founders.iter().map(voter).collect();
        let record = Record { replica: site.node, slot: 0, applied: 1, applied_term: 1, members };
        let state = LogState { term: 1, vote: 0, committed: 1, compacted: 1, compacted_term: 1 };
        site.disk.write(vec![record.put(group), state.put(group)], Durability::Synced)?;
        Self::load(site, group, record, seed)
    }

    /// May take long.
    pub fn load(site: &Site, group: GroupId, record: Record, seed: u64) -> Result<Self> {
        for keys in stored::other_slots(group, record.slot) {
            site.disk.scan(keys.clone(), &mut |_, _| {
                site.disk.write(vec![Edit::DeleteRange(keys.clone())], Durability::Buffered)?;
                Ok(false)
            })?;
        }
        let log = Log::load(group, site.disk.clone(), &record)?;
        let data = Data::new(site.disk.clone(), group, record.slot);
        let machine = Arc::new(M::load(group, &data, &site.settings.memory)?);
        let view = View { machine, data, applied: record.applied };
        let mut replica = Self::new(site, group, log, record, ChaCha8Rng::seed_from_u64(seed));
        replica.view = Some(view);
        replica.campaign_if_first();
        Ok(replica)
    }

    /// A replica with a new id, which the leader is to fill.
    pub fn empty(site: &Site, group: GroupId, damage: Option<Error>, seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let record = Record { replica: random.random_range(1..=u64::MAX), ..Record::default() };
        let log = Log::empty(group, site.disk.clone());
        Self { damage, ..Self::new(site, group, log, record, random) }
    }

    fn new(site: &Site, group: GroupId, log: Log, record: Record, mut random: ChaCha8Rng) -> Self {
        let config = raft::Config {
            id: record.replica,
            applied: record.applied,
            heartbeat_tick: 1,
            election_tick: ELECTION_TICKS.start,
            max_election_tick: ELECTION_TICKS.end,
            check_quorum: true,
            pre_vote: true,
            max_size_per_msg: 1 << 20,
            max_inflight_msgs: 64,
            max_committed_size_per_ready: 4 << 20,
            ..raft::Config::default()
        };
        let logger = slog::Logger::root(slog::Discard, slog::o!());
        Self {
            site: site.clone(),
            group,
            raft: RawNode::new(&config, log, &logger).expect("the configuration is valid"),
            record,
            view: None,
            damage: None,
            incoming: None,
            proposals: Proposals::new(random.random()),
            reads: Reads::new(random.random()),
            gate: Gate::default(),
            peers: BTreeMap::new(),
            disk_low: false,
            held_by_all: 0,
            now: 0,
            leader_seen_at: 0,
            election_ticks: random.random_range(ELECTION_TICKS),
            random,
        }
    }

    pub fn tick(&mut self, disk_low: bool) {
        self.now += 1;
        self.disk_low = disk_low;
        // The raft crate would draw this itself, from a source that has no seed.
        if self.raft.raft.election_elapsed == 0 {
            self.election_ticks = self.random.random_range(ELECTION_TICKS);
        }
        self.raft.raft.set_randomized_election_timeout(self.election_ticks);
        self.raft.tick();
        self.campaign_if_first();
        self.promote_caught_up();

        if self.leader().is_some() {
            self.leader_seen_at = self.now;
        }
        let leaderless = self.now - self.leader_seen_at >= MAX_LEADERLESS_TICKS;
        self.proposals.expire(self.now, leaderless);
        self.reads.expire(self.now, leaderless);
    }

    /// Spares a sole voter, and a new group, the wait for an election timeout.
    fn campaign_if_first(&mut self) {
        let is_first = self.record.members.first().is_some_and(|first| first.replica == self.id());
        if self.is_alone() || (is_first && self.raft.raft.term == 1 && self.now < 10) {
            let _ = self.raft.campaign();
        }
    }

    pub fn propose(&mut self, command: Bytes, reply: Reply<Vec<u8>>) {
        match self.view() {
            Ok(_) => self.proposals.add(command, reply, self.now),
            Err(error) => drop(reply.send(Err(error))),
        }
    }

    pub fn read(&mut self, reply: Reply<View<M>>) {
        match self.view() {
            Ok(_) => self.reads.add(reply, self.now),
            Err(error) => drop(reply.send(Err(error))),
        }
    }

    pub fn view(&self) -> Result<&View<M>> {
        let empty = Error::Unavailable("the replica is waiting for its data");
        self.view.as_ref().ok_or_else(|| self.damage.clone().unwrap_or(empty))
    }

    /// Why the data must no longer be used, if it must not.
    pub fn fault(&self) -> Option<Error> {
        self.view.as_ref()?.data.check().err()
    }

    /// Tells all who wait that they wait in vain.
    pub fn stop(mut self, cause: &Error) {
        self.proposals.fail(cause, |_| true);
        self.reads.fail(cause, |_| true);
    }

    pub fn id(&self) -> ReplicaId {
        self.record.replica
    }

    fn leads(&self) -> bool {
        self.raft.raft.state == StateRole::Leader
    }

    fn leader(&self) -> Option<NodeId> {
        self.node_of(self.raft.raft.leader_id)
    }

    pub fn status(&self) -> ReplicaStatus {
        let state = match (&self.view, &self.damage) {
            (Some(_), _) => ReplicaState::Serving,
            (None, Some(_)) => ReplicaState::Damaged,
            (None, None) => ReplicaState::Empty,
        };
        ReplicaStatus {
            group: self.group,
            state: state.into(),
            leader: self.leader().unwrap_or(0),
            term: self.raft.raft.term,
            committed: self.raft.raft.raft_log.committed,
            applied: self.record.applied,
            members: self.record.members.clone(),
            caught_up: self.reads.caught_up(),
            log_bytes: self.raft.store().bytes(),
            damage: self.damage.as_ref().map(Error::to_string).unwrap_or_default(),
        }
    }
}
