//! What a replica hears from the others and tells them.

use std::sync::Arc;

use bytes::Bytes;
use prost::Message as _;
use raft::SnapshotStatus;
use raft::eraftpb::{Entry, Message, MessageType};
use ridgeline_proto::peer::envelope::Content;
use ridgeline_proto::peer::{Envelope, Successor};

use super::proposals::RequestId;
use super::{ELECTION_TICKS, Peer, Replica};
use crate::disk::Disk;
use crate::snapshot::Received;
use crate::{Error, NodeId, ReplicaId, Result, StateMachine, wire};

pub enum Outgoing {
    Control(Envelope),
    /// May be large.
    Entries(Envelope),
    /// A request to send a snapshot of this store, and to report how that went.
    Snapshot(Envelope, Arc<dyn Disk>),
}

pub type Outbox<'a> = &'a mut dyn FnMut(NodeId, Outgoing);

impl<M: StateMachine> Replica<M> {
    pub fn receive(&mut self, envelope: Envelope, outbox: Outbox) {
        let message = match envelope.content {
            Some(Content::Message(message)) => wire::to_message(message),
            Some(Content::Successor(successor)) => {
                return self.replace(envelope.from_node, successor);
            }
            None => None,
        };
        let Some(message) = message else { return };
        // The sender still knows this node by a replica that was lost. Answering in its name would
        // make promises for data that is gone, so the sender is told the new id instead.
        if message.to != self.id() {
            let successor = Successor { addressed: message.to, present: self.id() };
            let answer = self.envelope(Content::Successor(successor));
            return outbox(envelope.from_node, Outgoing::Control(answer));
        }
        let peer =
            Peer { node: envelope.from_node, heard_at: self.now, disk_low: envelope.disk_low };
        self.peers.insert(message.from, peer);
        self.held_by_all = self.held_by_all.max(envelope.held_by_all);
        self.step(message);
    }

    fn step(&mut self, message: Message) {
        let admitted = match message.msg_type {
            // Raft drops proposals during a transfer of leadership. They must not be noted as
            // admitted then, or they would be taken for duplicates if the transfer fails.
            MessageType::MsgPropose => {
                self.raft.raft.lead_transferee.is_none()
                    && self.admits(&message, |entry| &entry.context)
            }
            MessageType::MsgReadIndex => self.admits(&message, |entry| &entry.data),
            // An empty replica could not store its vote, and its empty log would approve anyone.
            MessageType::MsgRequestVote | MessageType::MsgRequestPreVote => self.view.is_some(),
            // A leader names as committed only what this replica has acknowledged.
            MessageType::MsgHeartbeat if message.commit > self.raft.raft.raft_log.last_index() => {
                if let Some(view) = &self.view {
                    view.data.mark_damaged(Error::damaged("acknowledged entries are missing"));
                }
                false
            }
            _ => true,
        };
        if admitted {
            // Raft refuses only what it could as well have lost.
            let _ = self.raft.step(message);
        }
    }

    fn admits(&mut self, message: &Message, request_id: fn(&Entry) -> &Bytes) -> bool {
        let [entry] = message.entries.as_slice() else { return false };
        let term = self.raft.raft.term;
        self.leads()
            && RequestId::decode(request_id(entry).clone())
                .is_ok_and(|request_id| self.duplicates.admits(request_id, term))
    }

    /// Sends the waiting commands and reads to the leader, which may be this replica.
    pub(super) fn send_requests(&mut self, outbox: Outbox) {
        // A leader drops read requests until it has committed in its term.
        if self.leader().is_none() || !self.raft.raft.commit_to_current_term() {
            return;
        }
        let term = self.raft.raft.term;
        for (request_id, data) in self.proposals.due(term, self.now) {
            let entry =
                Entry { data, context: request_id.encode_to_vec().into(), ..Entry::default() };
            self.tell_leader(MessageType::MsgPropose, entry, outbox);
        }
        if let Some(request_id) = self.reads.due(term, self.now) {
            let entry = Entry { data: request_id.encode_to_vec().into(), ..Entry::default() };
            self.tell_leader(MessageType::MsgReadIndex, entry, outbox);
        }
    }

    fn tell_leader(&mut self, msg_type: MessageType, entry: Entry, outbox: Outbox) {
        let (from, to, entries) = (self.id(), self.raft.raft.leader_id, vec![entry].into());
        let message = Message { msg_type, from, to, entries, ..Message::default() };
        if self.leads() { self.step(message) } else { self.send(vec![message], outbox) }
    }

    pub(super) fn send(&self, messages: Vec<Message>, outbox: Outbox) {
        for message in messages {
            let Some(node) = self.node_of(message.to) else { continue };
            let envelope = self.envelope(Content::Message(wire::from_message(&message)));
            match message.msg_type {
                MessageType::MsgSnapshot => outbox(node, Outgoing::Snapshot(envelope, self.disk())),
                MessageType::MsgAppend | MessageType::MsgPropose => {
                    outbox(node, Outgoing::Entries(envelope));
                }
                _ => outbox(node, Outgoing::Control(envelope)),
            }
        }
    }

    fn envelope(&self, content: Content) -> Envelope {
        Envelope {
            group: self.group,
            from_node: self.env.node,
            disk_low: if self.leads() { self.any_disk_low() } else { self.disk_low },
            held_by_all: if self.leads() { self.held_by_all } else { 0 },
            content: Some(content),
        }
    }

    /// Whether this node, or a member that is alive, is down to its disk reserve.
    pub fn any_disk_low(&self) -> bool {
        let is_low = |replica| self.live_peer(replica).is_some_and(|peer| peer.disk_low);
        self.disk_low || self.record.members.iter().any(|member| is_low(member.replica))
    }

    pub(super) fn live_peer(&self, replica: ReplicaId) -> Option<&Peer> {
        self.peers
            .get(&replica)
            .filter(|peer| self.now - peer.heard_at < ELECTION_TICKS.start as u64)
    }

    pub(super) fn node_of(&self, replica: ReplicaId) -> Option<NodeId> {
        let member = self.record.members.iter().find(|member| member.replica == replica);
        member.map(|member| member.node).or_else(|| self.peers.get(&replica).map(|peer| peer.node))
    }

    /// Offers Raft a snapshot, which it drops if the replica has come as far meanwhile.
    pub fn offer(&mut self, received: Received<M>) -> Result<()> {
        let meta = &received.meta;
        if meta.record.replica != self.id() || self.incoming.is_some() {
            return Err(Error::Unavailable("the snapshot is for another replica"));
        }
        let mut message = Message {
            msg_type: MessageType::MsgSnapshot,
            from: meta.from,
            to: self.id(),
            term: meta.leader_term,
            ..Message::default()
        };
        let metadata = message.mut_snapshot().mut_metadata();
        (metadata.index, metadata.term) = (meta.record.applied, meta.record.applied_term);
        metadata.set_conf_state(wire::conf_state(&meta.record.members));
        let peer = Peer { node: meta.from_node, heard_at: self.now, disk_low: false };
        self.peers.insert(meta.from, peer);
        self.step(message);
        // If Raft ignored the snapshot, `received` is dropped here, which erases its data.
        if self.raft.snap().is_some() {
            self.incoming = Some(received);
        }
        Ok(())
    }

    pub fn report_snapshot(&mut self, to: ReplicaId, arrived: bool) {
        let status = if arrived { SnapshotStatus::Finish } else { SnapshotStatus::Failure };
        self.raft.report_snapshot(to, status);
    }

    /// Stops the leader from streaming entries to a node that does not answer.
    pub fn report_unreachable(&mut self, node: NodeId) {
        if let Some(member) = self.member_on(node) {
            self.raft.report_unreachable(member.replica);
        }
    }
}
