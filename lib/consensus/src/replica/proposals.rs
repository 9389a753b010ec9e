//! Commands on their way into the log.
//!
//! A command is marked with the term in which it is sent, and only that term's leader takes it,
//! once. So it can be sent again freely within the term, and it is known to be lost as soon as an
//! entry of a later term is applied.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;

use super::Reply;
use crate::Error;

const MAX_WAITING_BYTES: usize = 64 << 20;
const RESEND_TICKS: u64 = 5;
const TIMEOUT_TICKS: u64 = 150;

/// The context of an entry or of a read request.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct RequestId {
    /// Random, and new each time a replica starts.
    #[prost(fixed64, tag = "1")]
    pub origin: u64,
    #[prost(uint64, tag = "2")]
    pub sequence: u64,
    /// The origin waits for nothing older.
    #[prost(uint64, tag = "3")]
    pub oldest: u64,
    #[prost(uint64, tag = "4")]
    pub term: u64,
}

pub struct Proposals {
    origin: u64,
    next: u64,
    waiting: BTreeMap<u64, Proposal>,
}

pub struct Proposal {
    command: Bytes,
    reply: Reply<Vec<u8>>,
    made_at: u64,
    /// The term in which it may be in the log.
    pub sent_in: Option<u64>,
    sent_at: u64,
}

impl Proposals {
    pub fn new(origin: u64) -> Self {
        Self { origin, next: 0, waiting: BTreeMap::new() }
    }

    pub fn add(&mut self, command: Bytes, reply: Reply<Vec<u8>>, now: u64) {
        let bytes: usize = self.waiting.values().map(|waiting| waiting.command.len()).sum();
        if bytes > MAX_WAITING_BYTES {
            return drop(reply.send(Err(Error::Overloaded)));
        }
        self.next += 1;
        let proposal = Proposal { command, reply, made_at: now, sent_in: None, sent_at: now };
        self.waiting.insert(self.next, proposal);
    }

    /// What is to be sent to the leader of `term` now.
    pub fn due(&mut self, term: u64, now: u64) -> Vec<(RequestId, Bytes)> {
        let oldest = self.waiting.keys().next().copied().unwrap_or(0);
        let mut due = Vec::new();
        for (&sequence, proposal) in &mut self.waiting {
            let overdue = now >= proposal.sent_at + RESEND_TICKS;
            // A proposal from an earlier term may still be committed, and the new leader would not
            // know it as a duplicate. It waits until it is answered or `begin_term` shows it lost.
            if proposal.sent_in.is_none_or(|sent_in| sent_in == term && overdue) {
                (proposal.sent_in, proposal.sent_at) = (Some(term), now);
                let request_id = RequestId { origin: self.origin, sequence, oldest, term };
                due.push((request_id, proposal.command.clone()));
            }
        }
        due
    }

    pub fn answer(&mut self, request_id: RequestId, reply: Vec<u8>) {
        if request_id.origin == self.origin
            && let Some(proposal) = self.waiting.remove(&request_id.sequence)
        {
            let _ = proposal.reply.send(Ok(reply));
        }
    }

    /// The first entry of `term` was applied, so what was sent earlier and still waits is lost.
    pub fn begin_term(&mut self, term: u64) {
        for proposal in self.waiting.values_mut() {
            proposal.sent_in.take_if(|sent_in| *sent_in < term);
        }
    }

    pub fn expire(&mut self, now: u64, leaderless: bool) {
        self.fail(&Error::NO_LEADER, |_| leaderless);
        self.fail(&Error::Unavailable("a majority of the replicas did not answer"), |proposal| {
            proposal.reply.is_closed() || now >= proposal.made_at + TIMEOUT_TICKS
        });
    }

    pub fn fail(&mut self, cause: &Error, chosen: impl Fn(&Proposal) -> bool) {
        for (_, proposal) in self.waiting.extract_if(.., |_, proposal| chosen(proposal)) {
            let _ = proposal.reply.send(Err(cause.clone()));
        }
    }
}
