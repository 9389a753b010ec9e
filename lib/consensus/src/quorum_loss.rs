//! Gives a group that has lost its majority a new one, by striking the lost members off.
//!
//! This goes around Raft. A write that only the lost members held is gone, although it was
//! acknowledged. Where a group has several survivors, each must be told of the same losses, and
//! they then elect the one with the longest log.

use std::path::Path;

use prost::Message;
use ridgeline_proto::peer::{LogEntry, Member, MemberRole, Membership};

use crate::disk::{Disk, Durability, Edit};
use crate::migration::migrate;
use crate::rocks::Rocks;
use crate::stored::{Record, entry_keys};
use crate::volume::{Replication, Volume};
use crate::{GroupId, NodeId, Result, StateMachine};

/// What was found of one group.
pub struct Recovery {
    pub group: GroupId,
    /// The nodes that had a vote before.
    pub voters: Vec<NodeId>,
    pub outcome: RecoveryOutcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecoveryOutcome {
    /// It still has a majority and repairs itself, so it was left alone.
    HasMajority,
    Recovered,
    /// This node has no whole copy with a vote, so it was left alone.
    NoCopy,
}

/// Works on the folder of a node that is stopped. With no `lost` nodes it only reports.
pub fn recover_groups<M: StateMachine>(path: &Path, lost: &[NodeId]) -> Result<Vec<Recovery>> {
    let mut volume = Volume::open(path, migrate::<M>)?;
    let recover_one = |group| {
        let store = Rocks::open(&volume.folder().store(group))?;
        let recovery = match store.damage() {
            Some(_) => Ok(Recovery { group, voters: Vec::new(), outcome: RecoveryOutcome::NoCopy }),
            None => recover_group(&store, group, lost),
        };
        store.close();
        recovery
    };
    let recoveries = volume.groups().into_iter().map(recover_one).collect::<Result<Vec<_>>>()?;
    for recovery in recoveries.iter().filter(|it| it.outcome == RecoveryOutcome::Recovered) {
        // Until the group has grown again, nobody could refill this store.
        volume.note(recovery.group, Replication::Alone)?;
    }
    Ok(recoveries)
}

pub(crate) fn recover_group(disk: &dyn Disk, group: GroupId, lost: &[NodeId]) -> Result<Recovery> {
    let mut record = Record::read(disk, group)?.unwrap_or_default();
    let voting = || record.members.iter().filter(|member| member.role() == MemberRole::Voter);
    let voters = Vec::from_iter(voting().map(|member| member.node));
    let survives = |member: &Member| !lost.contains(&member.node);
    if !voting().any(|member| member.replica == record.replica) {
        return Ok(Recovery { group, voters, outcome: RecoveryOutcome::NoCopy });
    } else if 2 * voting().filter(|member| survives(member)).count() > voters.len() {
        return Ok(Recovery { group, voters, outcome: RecoveryOutcome::HasMajority });
    }

    // The entries that are not applied yet are kept, since they may have been acknowledged. Those
    // that list the members must not bring the lost ones back.
    let mut batch = Vec::new();
    disk.scan(entry_keys(group), &mut |key, value| {
        let mut entry = LogEntry::decode(value)?;
        if entry.reconfigures {
            let mut membership = Membership::decode(entry.context)?;
            membership.members.retain(survives);
            entry.context = membership.encode_to_vec().into();
            batch.push(Edit::Put(key.into(), entry.encode_to_vec()));
        }
        Ok(true)
    })?;
    record.members.retain(survives);
    batch.push(record.put(group));
    disk.write(batch, Durability::Synced)?;
    Ok(Recovery { group, voters, outcome: RecoveryOutcome::Recovered })
}
