//! One node's part in one group.

mod duplicates;
mod exchange;
mod members;
mod proposals;
mod reads;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use prost::Message as _;
use raft::eraftpb::{Entry, EntryType};
use raft::{Progress, ProgressState, RawNode, Ready, StateRole};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use ridgeline_proto::peer::{Member, MemberRole, ReplicaState, ReplicaStatus};
use tokio::sync::oneshot;

use self::duplicates::DuplicateFilter;
pub use self::exchange::{Outbox, Outgoing};
pub use self::members::Change;
use self::proposals::{Proposals, RequestId};
use self::reads::Reads;
use crate::disk::{Batch, Disk, Durability, Edit};
use crate::log::Log;
use crate::snapshot::Received;
use crate::stored::{self, LogState, Record};
use crate::{
    Changes, Data, Error, GroupId, NodeId, ReplicaId, Result, Settings, StateMachine, View,
};

pub type Reply<T> = oneshot::Sender<Result<T>>;

const ELECTION_TICKS: std::ops::Range<usize> = 10..16;
/// Callers wait through an election, but not through a lost quorum.
const MAX_LEADERLESS_TICKS: u64 = 25;
/// How many times its limit a log may grow for the sake of a member that is catching up.
const CATCH_UP_ALLOWANCE: u64 = 64;

/// What a replica runs on.
#[derive(Clone)]
pub struct Environment {
    pub node: NodeId,
    pub disk: Arc<dyn Disk>,
    pub settings: Settings,
}

pub struct Replica<M> {
    env: Environment,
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
    duplicates: DuplicateFilter,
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
    pub fn bootstrap(
        env: &Environment,
        group: GroupId,
        founders: &[NodeId],
        seed: u64,
    ) -> Result<Self> {
        let voter = |&node| Member { replica: node, node, role: MemberRole::Voter.into() };
        let members = founders.iter().map(voter).collect();
        let record = Record { replica: env.node, slot: 0, applied: 1, applied_term: 1, members };
        let state = LogState { term: 1, vote: 0, committed: 1, compacted: 1, compacted_term: 1 };
        env.disk.write(vec![record.put(group), state.put(group)], Durability::Synced)?;
        Self::load(env, group, record, seed)
    }

    /// May take long.
    pub fn load(env: &Environment, group: GroupId, record: Record, seed: u64) -> Result<Self> {
        for keys in stored::other_slots(group, record.slot) {
            env.disk.scan(keys.clone(), &mut |_, _| {
                env.disk.write(vec![Edit::DeleteRange(keys.clone())], Durability::Buffered)?;
                Ok(false)
            })?;
        }
        let log = Log::load(group, env.disk.clone(), &record)?;
        let data = Data::new(env.disk.clone(), group, record.slot, M::DERIVED_KEYS);
        let machine = Arc::new(M::load(group, &data, &env.settings.memory)?);
        let view = View { machine, data, applied: record.applied };
        let mut replica = Self::new(env, group, log, record, ChaCha8Rng::seed_from_u64(seed));
        replica.view = Some(view);
        replica.campaign_early();
        Ok(replica)
    }

    /// A replica with a new id, which the leader is to fill.
    pub fn empty(env: &Environment, group: GroupId, damage: Option<Error>, seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let record = Record { replica: random.random_range(1..=u64::MAX), ..Record::default() };
        let log = Log::empty(group, env.disk.clone());
        Self { damage, ..Self::new(env, group, log, record, random) }
    }

    fn new(
        env: &Environment,
        group: GroupId,
        log: Log,
        record: Record,
        mut random: ChaCha8Rng,
    ) -> Self {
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
            env: env.clone(),
            group,
            raft: RawNode::new(&config, log, &logger).expect("the configuration is valid"),
            record,
            view: None,
            damage: None,
            incoming: None,
            proposals: Proposals::new(random.random()),
            reads: Reads::new(random.random()),
            duplicates: DuplicateFilter::default(),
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
        self.campaign_early();
        self.promote_caught_up();

        // Raft forgets a silent leader only by campaigning, which a learner never does.
        if self.leads() || self.live_peer(self.raft.raft.leader_id).is_some() {
            self.leader_seen_at = self.now;
        }
        let leaderless = self.now - self.leader_seen_at >= MAX_LEADERLESS_TICKS;
        self.proposals.expire(self.now, leaderless);
        self.reads.expire(self.now, leaderless);
    }

    /// Spares a sole voter, and a new group, the wait for an election timeout.
    fn campaign_early(&mut self) {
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

    pub fn disk(&self) -> Arc<dyn Disk> {
        self.env.disk.clone()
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

/// Stores what Raft has decided, and applies what it has committed.
impl<M: StateMachine> Replica<M> {
    /// Adds to the batch what must be stored before [`Self::advance`].
    pub fn prepare(&mut self, batch: &mut Batch, outbox: Outbox) -> Option<Ready> {
        self.send_requests(outbox);
        if !self.raft.has_ready() {
            return None;
        }
        let mut ready = self.raft.ready();
        // A leader whose term is on the disk can send entries while it syncs them.
        if self.raft.store().state().term == self.raft.raft.term {
            self.send(ready.take_messages(), outbox);
        }
        // A snapshot comes before the entries that follow it. Its record and the hard state go into
        // one batch, so a crash leaves either the old replica or the whole new one.
        if let Some(received) = self.incoming.take() {
            self.install(received, batch);
            let hard_state = self.raft.raft.hard_state();
            self.raft.mut_store().set_hard_state(&hard_state, batch);
        }
        // An empty replica stores nothing. It has not voted, and it gets a new id if it restarts.
        if self.view.is_some() {
            let log = self.raft.mut_store();
            log.append(ready.entries(), batch);
            if let Some(hard_state) = ready.hs() {
                log.set_hard_state(hard_state, batch);
            }
        }
        Some(ready)
    }

    fn install(&mut self, received: Received<M>, batch: &mut Batch) {
        let Received { meta, view, staging } = received;
        tracing::info!(group = self.group, index = view.applied, "installed a snapshot");
        // Readers of the old data must fail before it is erased, or they would read it as empty.
        if let Some(old) = self.view.replace(view) {
            old.data.withdraw();
        }
        staging.keep();
        self.damage = None;
        self.record = meta.record;
        self.raft.mut_store().restart(self.record.applied, self.record.applied_term, batch);
        batch.extend(stored::other_slots(self.group, self.record.slot).map(Edit::DeleteRange));
        batch.push(self.record.put(self.group));
        // A proposal that was sent may be inside the snapshot, so sending it again could apply it
        // twice.
        let unknown = Error::Unavailable("the replica fell behind while the write was on its way");
        self.proposals.fail(&unknown, |proposal| proposal.sent_in.is_some());
    }

    /// Goes on once the batch is stored. An error is the disk's.
    pub fn advance(&mut self, mut ready: Ready, outbox: Outbox) -> Result<()> {
        if ready.ss().is_some() && self.leads() {
            tracing::debug!(group = self.group, term = self.raft.raft.term, "became leader");
        }
        for read in ready.take_read_states() {
            if let Ok(request_id) = RequestId::decode(read.request_ctx.as_slice()) {
                self.reads.confirm(request_id, read.index);
            }
        }
        self.send(ready.take_messages(), outbox);
        // These are votes and acknowledgements, which promise that the batch is on the disk.
        self.send(ready.take_persisted_messages(), outbox);
        let mut committed = ready.take_committed_entries();
        let mut rest = self.raft.advance_append(ready);
        self.send(rest.take_messages(), outbox);
        committed.extend(rest.take_committed_entries());

        for entry in committed {
            // No entry may be applied after one that failed. The engine replaces the replica.
            if self.fault().is_some() {
                return Ok(());
            }
            self.apply(&entry)?;
        }
        // Raft allows the next change of members only once it knows that the last is applied.
        self.raft.advance_apply_to(self.record.applied);
        if let (Some(view), None) = (&self.view, self.fault()) {
            self.reads.release(view);
        }
        self.compact_if_due()
    }

    fn apply(&mut self, entry: &Entry) -> Result<()> {
        let mut view = self.view()?.clone();
        let mut changes = Changes::new(&view.data);
        let reconfigures = entry.entry_type != EntryType::EntryNormal;
        let outcome = if reconfigures {
            self.apply_members(&entry.context).map(|()| None)
        } else if entry.context.is_empty() {
            // This is the empty entry with which a new leader commits the entries of earlier terms.
            Ok(None)
        } else {
            RequestId::decode(entry.context.clone()).map_err(Error::from).and_then(|request_id| {
                Ok(Some((request_id, view.machine.apply(entry.index, &entry.data, &mut changes)?)))
            })
        };
        let Ok(answer) = outcome.map_err(|error| view.data.mark_damaged(error)) else {
            return Ok(());
        };

        if entry.term > self.record.applied_term {
            self.proposals.begin_term(entry.term);
        }
        (self.record.applied, self.record.applied_term) = (entry.index, entry.term);
        // The applied index shares a batch with the data, so each entry takes effect exactly once.
        let mut batch = changes.into_batch();
        batch.push(self.record.put(self.group));
        // Data can be applied again from the log, but votes are counted by the members on the disk.
        let durability = if reconfigures { Durability::Synced } else { Durability::Buffered };
        self.env.disk.write(batch, durability)?;
        self.raft.mut_store().mark_applied(entry.index);
        if let Some((request_id, reply)) = answer {
            // Memory follows the store, so a search never meets a row whose record is not there
            // yet.
            view.machine.written();
            self.proposals.answer(request_id, reply);
        }
        view.applied = entry.index;
        self.view = Some(view);
        Ok(())
    }

    /// Drops the entries that every member holds, and those that one has lacked for too long.
    fn compact_if_due(&mut self) -> Result<()> {
        if self.leads() {
            let matched = self.raft.raft.prs().iter().map(|(_, progress)| progress.matched);
            self.held_by_all = matched.min().unwrap_or(0).min(self.record.applied);
        }
        let (log, settings) = (self.raft.store(), &self.env.settings);
        let mut index = self.held_by_all;
        if log.bytes() > settings.max_log_bytes {
            // A member that loses the entries after its snapshot needs another, and during an
            // import that would never end. So they are kept while it answers and the disk has room.
            let may_grow =
                !self.disk_low && log.bytes() / CATCH_UP_ALLOWANCE < settings.max_log_bytes;
            let most = if may_grow { self.held_by_live_members() } else { u64::MAX };
            if most > log.state().compacted {
                index = index.max(log.index_leaving(settings.max_log_bytes / 4 * 3).min(most));
            }
        } else if index < log.state().compacted + settings.compact_entries {
            return Ok(());
        }
        self.compact(index)
    }

    /// The index up to which entries can be dropped without costing a live member a snapshot.
    pub fn held_by_live_members(&self) -> u64 {
        let held = |progress: &Progress| match progress.state {
            ProgressState::Replicate => progress.matched,
            ProgressState::Snapshot => progress.pending_snapshot,
            // After a snapshot this is its index, until the member has answered.
            ProgressState::Probe => progress.next_idx.saturating_sub(1),
        };
        let followers = self.raft.raft.prs().iter().filter(|_| self.leads());
        let live = followers.filter(|(replica, _)| self.live_peer(**replica).is_some());
        // One that is already behind the log needs a snapshot in any case.
        let compacted = self.raft.store().state().compacted;
        let reachable = live.map(|(_, progress)| held(progress)).filter(|held| *held >= compacted);
        reachable.min().unwrap_or(u64::MAX)
    }

    /// Drops the applied entries up to `index`.
    pub fn compact(&mut self, index: u64) -> Result<()> {
        let index = index.min(self.record.applied);
        if index <= self.raft.store().state().compacted {
            return Ok(());
        }
        let mut batch = Batch::new();
        self.raft.mut_store().compact(index, &mut batch);
        self.env.disk.write(batch, Durability::Buffered)
    }
}
