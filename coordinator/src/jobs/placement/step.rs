//! The next step that brings one shard's Raft group to where it belongs. It is a pure function.

use std::collections::BTreeMap;

use ridgeline_proto::peer::{MemberRole, ReplicaState, ReplicaStatus};

use crate::metastore::gallery::Move;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Start an empty replica on the node.
    Create(u64),
    /// Have the leader fill it, and give it a vote once it has caught up.
    Add(u64),
    /// Record that the move is made, so that calls go to the new node.
    Arrive(Move),
    Lead(u64),
    Remove(u64),
    Erase(u64),
}

/// One group, as the nodes report it.
pub struct Group<'a> {
    /// Of each node that answered: its replica, if it has one.
    pub replicas: BTreeMap<u64, Option<&'a ReplicaStatus>>,
}

impl Group<'_> {
    pub fn leader(&self) -> Option<(u64, &ReplicaStatus)> {
        let replicas = self.replicas.iter().filter_map(|(node, held)| Some((*node, (*held)?)));
        replicas.filter(|(node, it)| it.leader == *node).max_by_key(|(_, it)| it.term)
    }

    /// A voter is removed only when all that stay have a vote, so a move never lowers the number
    /// of copies. Without a leader nothing is touched.
    pub fn next_step(&self, placed: &[u64], moving: Option<Move>) -> Option<Step> {
        let (leader, status) = self.leader()?;
        let member = |node: &u64| status.members.iter().find(|member| member.node == *node);
        let votes = |node: &u64| member(node).is_some_and(|it| it.role() == MemberRole::Voter);
        let serves = |node: &u64| {
            let replica = self.replicas.get(node).copied().flatten();
            votes(node) && replica.is_some_and(|it| it.state() == ReplicaState::Serving)
        };
        if let Some(moving) = moving.filter(|moving| serves(&moving.to)) {
            return Some(Step::Arrive(moving));
        }

        let wanted: Vec<_> = placed.iter().copied().chain(moving.map(|it| it.to)).collect();
        for node in &wanted {
            match self.replicas.get(node) {
                Some(None) => return Some(Step::Create(*node)),
                Some(Some(_)) if member(node).is_none() => return Some(Step::Add(*node)),
                _ => {}
            }
        }
        let is_spare =
            |node: &u64| !wanted.contains(node) && (!votes(node) || placed.iter().all(votes));
        match status.members.iter().map(|member| member.node).find(is_spare) {
            Some(spare) if spare == leader => placed.iter().copied().find(serves).map(Step::Lead),
            Some(spare) => Some(Step::Remove(spare)),
            None => {
                let holders = self.replicas.iter().filter_map(|(node, held)| held.and(Some(*node)));
                let is_left_over = |node: &u64| !wanted.contains(node) && member(node).is_none();
                holders.into_iter().find(is_left_over).map(Step::Erase)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ridgeline_proto::peer::Member;

    use super::*;

    /// Node 1 leads. Nodes 1 to 4 answer, and those up to `holders` have a replica.
    fn step(
        holders: u64,
        (voters, learners): (&[u64], &[u64]),
        placed: &[u64],
        moving: Option<Move>,
    ) -> Option<Step> {
        let member =
            |role: MemberRole| move |&node: &u64| Member { replica: node, node, role: role.into() };
        let voters = voters.iter().map(member(MemberRole::Voter));
        let status = ReplicaStatus {
            leader: 1,
            state: ReplicaState::Serving.into(),
            members: voters.chain(learners.iter().map(member(MemberRole::CatchingUp))).collect(),
            ..Default::default()
        };
        let replicas = (1..=4).map(|node| (node, (node <= holders).then_some(&status))).collect();
        Group { replicas }.next_step(placed, moving)
    }

    #[test]
    fn a_move_adds_before_it_removes() {
        let moving = Move { from: 3, to: 4 };
        let (old, new, all) = (&[1, 2, 3][..], &[1, 2, 4][..], &[1, 2, 3, 4][..]);
        assert_eq!(step(3, (old, &[]), old, None), None);
        assert_eq!(step(3, (old, &[]), old, Some(moving)), Some(Step::Create(4)));
        assert_eq!(step(4, (old, &[]), old, Some(moving)), Some(Step::Add(4)));
        assert_eq!(step(4, (old, &[4]), old, Some(moving)), None);
        assert_eq!(step(4, (all, &[]), old, Some(moving)), Some(Step::Arrive(moving)));
        assert_eq!(step(4, (all, &[]), new, None), Some(Step::Remove(3)));
        assert_eq!(step(4, (new, &[]), new, None), Some(Step::Erase(3)));
    }

    #[test]
    fn no_copy_goes_while_another_is_being_rebuilt_and_a_leader_hands_over_first() {
        assert_eq!(step(4, (&[1, 2, 3], &[4]), &[1, 2, 4], None), None);
        assert_eq!(step(4, (&[1, 2, 3], &[4]), &[1, 2, 3], None), Some(Step::Remove(4)));
        assert_eq!(step(4, (&[1, 2, 3, 4], &[]), &[2, 3, 4], None), Some(Step::Lead(2)));
    }
}
