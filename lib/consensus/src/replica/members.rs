//! Changes to a group's members and leader, one voter at a time.

use bytes::Bytes;
use prost::Message as _;
use raft::ProgressState;
use raft::eraftpb::{ConfChange, ConfChangeType};
use ridgeline_proto::peer::{Member, MemberRole, Membership, Successor};

use super::Replica;
use crate::{Error, NodeId, ReplicaId, Result, StateMachine};

/// A member this close to the commit index will not hold up commits as a voter or as the leader.
const CAUGHT_UP_ENTRIES: u64 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Adds a learner, which the leader promotes once it has caught up.
    AddVoter(NodeId),
    AddLearner(NodeId),
    Remove(NodeId),
    TransferLeader(NodeId),
}

impl<M: StateMachine> Replica<M> {
    /// Sets the change going, and says whether it has already been made. Call it until it has.
    pub fn reconfigure(&mut self, change: Change) -> Result<bool> {
        if self.leader().is_some_and(|leader| change == Change::TransferLeader(leader)) {
            return Ok(true);
        }
        if !self.leads() {
            return Err(Error::NotLeader(self.leader()));
        }
        let (Change::AddVoter(node)
        | Change::AddLearner(node)
        | Change::Remove(node)
        | Change::TransferLeader(node)) = change;
        let present = self.member_on(node);
        // The node is taken to have a founder's id, until it names its own.
        let with_role = |role: MemberRole| Member {
            replica: present.map_or(node, |member| member.replica),
            node,
            role: role.into(),
        };
        match (change, present.map(|member| member.role())) {
            _ if node == 0 => return Err(Error::Refused("0 is no node's id".into())),
            (Change::AddVoter(_), None | Some(MemberRole::Learner)) => {
                self.propose_member(node, Some(with_role(MemberRole::CatchingUp)));
            }
            (Change::AddLearner(_), None) => {
                self.propose_member(node, Some(with_role(MemberRole::Learner)));
            }
            (Change::Remove(_), Some(_)) => {
                self.check_removal(node)?;
                self.propose_member(node, None);
            }
            (Change::TransferLeader(_), Some(MemberRole::Voter)) => {
                // A leader takes no write during a transfer, so it begins none that would have to wait.
                let transferee = with_role(MemberRole::Voter).replica;
                if self.keeps_up(transferee) {
                    self.raft.transfer_leader(transferee);
                }
            }
            (Change::TransferLeader(_), _) => {
                return Err(Error::Refused(format!("node {node:016x} is not a voter")));
            }
            // The members already are as asked. That is final only if no other change is pending.
            _ => return Ok(self.may_reconfigure()),
        }
        Ok(false)
    }

    fn check_removal(&self, node: NodeId) -> Result<()> {
        if node == self.env.node {
            return Err(Error::Refused("the leader cannot be removed: transfer first".into()));
        }
        let staying = || self.voters().filter(|voter| voter.node != node);
        let answers = |voter: &&Member| self.live_peer(voter.replica).is_some();
        // The leader counts itself. Without a live majority of the remaining voters, the group
        // could not even commit the change that would undo this one.
        if 2 * (1 + staying().filter(answers).count()) <= staying().count() {
            return Err(Error::Unavailable("too few of the remaining voters answer"));
        }
        Ok(())
    }

    /// Passes the lead to the live voter with the longest log, and says whether there is one.
    pub fn transfer_leadership(&mut self) -> bool {
        let matched = |replica: &ReplicaId| self.raft.raft.prs().get(*replica).map(|p| p.matched);
        let live =
            self.voters().map(|voter| voter.replica).filter(|id| self.live_peer(*id).is_some());
        let transferee = live.max_by_key(matched).filter(|_| self.leads());
        if let (Some(transferee), None) = (transferee, self.raft.raft.lead_transferee) {
            self.raft.transfer_leader(transferee);
        }
        transferee.is_some()
    }

    /// A node has another replica than the one addressed. That one takes its place, as a learner.
    pub(super) fn replace(&mut self, node: NodeId, successor: Successor) {
        // A late answer that names a replica which has been replaced already changes nothing.
        let Some(old) = self.member_on(node).filter(|old| old.replica == successor.addressed)
        else {
            return;
        };
        let role =
            if old.role() == MemberRole::Learner { old.role() } else { MemberRole::CatchingUp };
        self.propose_member(
            node,
            Some(Member { replica: successor.present, node, role: role.into() }),
        );
    }

    pub(super) fn promote_caught_up(&mut self) {
        let has_caught_up = |member: &&Member| {
            member.role() == MemberRole::CatchingUp && self.keeps_up(member.replica)
        };
        if let Some(&member) = self.record.members.iter().find(has_caught_up) {
            self.propose_member(
                member.node,
                Some(Member { role: MemberRole::Voter.into(), ..member }),
            );
        }
    }

    /// Whether a member answers this leader, and has nearly all of its log.
    fn keeps_up(&self, replica: ReplicaId) -> bool {
        let raft = &self.raft.raft;
        self.live_peer(replica).is_some()
            && raft.prs().get(replica).is_some_and(|progress| {
                progress.recent_active
                    && progress.matched > 0
                    && progress.state != ProgressState::Snapshot
                    && progress.matched + CAUGHT_UP_ENTRIES >= raft.raft_log.committed
            })
    }

    /// Whether this is a leader whose applied members are the latest in the log.
    fn may_reconfigure(&self) -> bool {
        self.leads() && self.raft.raft.apply_to_current_term() && !self.raft.raft.has_pending_conf()
    }

    /// Proposes the members with that on `node` replaced. Does nothing during another change.
    fn propose_member(&mut self, node: NodeId, member: Option<Member>) {
        if self.may_reconfigure() {
            let others = self.record.members.iter().copied().filter(|other| other.node != node);
            let membership = Membership { members: others.chain(member).collect() };
            let _ =
                self.raft.propose_conf_change(membership.encode_to_vec(), ConfChange::default());
        }
    }

    pub(super) fn apply_members(&mut self, membership: &Bytes) -> Result<()> {
        // The entry holds the whole new list, and Raft takes single changes, so they are found by
        // comparing the lists. A replacement removes a voter and adds a learner: at most one vote
        // changes, which keeps the old and the new majorities overlapping.
        let members = Membership::decode(membership.clone())?.members;
        let old = std::mem::replace(&mut self.record.members, members.clone());
        let is_gone = |old: &&Member| members.iter().all(|new| new.replica != old.replica);
        let removals = old.iter().filter(is_gone).map(|old| (old, ConfChangeType::RemoveNode));
        let additions =
            members.iter().filter(|new| !old.contains(new)).map(|new| match new.role() {
                MemberRole::Voter => (new, ConfChangeType::AddNode),
                _ => (new, ConfChangeType::AddLearnerNode),
            });
        for (member, change_type) in removals.chain(additions) {
            // The raft crate would let a removed leader go on leading.
            if change_type == ConfChangeType::RemoveNode
                && member.replica == self.id()
                && self.leads()
            {
                let term = self.raft.raft.term;
                self.raft.raft.become_follower(term, raft::INVALID_ID);
            }
            let change =
                ConfChange { change_type, node_id: member.replica, ..ConfChange::default() };
            self.raft.apply_conf_change(&change).map_err(Error::damaged)?;
        }
        Ok(())
    }

    /// Whether this replica is the only voter.
    pub fn is_alone(&self) -> bool {
        self.voters().map(|voter| voter.replica).eq([self.id()])
    }

    fn voters(&self) -> impl Iterator<Item = &Member> {
        self.record.members.iter().filter(|member| member.role() == MemberRole::Voter)
    }

    pub(super) fn member_on(&self, node: NodeId) -> Option<Member> {
        self.record.members.iter().find(|member| member.node == node).copied()
    }
}
