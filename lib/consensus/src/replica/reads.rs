//! The read barrier.
//!
//! A read waits until a leader that still has its majority names its commit index, and until this
//! replica has applied that much. All the reads that wait share one request.

use super::Reply;
use super::proposals::RequestId;
use crate::{Error, View};

const RESEND_TICKS: u64 = 2;
const TIMEOUT_TICKS: u64 = 40;

pub struct Reads<M> {
    origin: u64,
    /// The last request's number.
    asked: u64,
    asked_at: u64,
    waiting: Vec<Read<M>>,
    /// The first index that a leader named. Until it is applied the replica is not caught up.
    first_index: Option<u64>,
    caught_up: bool,
}

pub struct Read<M> {
    reply: Reply<View<M>>,
    made_at: u64,
    /// Requests up to this number were sent before the read began.
    after: u64,
    index: Option<u64>,
}

impl<M> Reads<M> {
    pub fn new(origin: u64) -> Self {
        Self {
            origin,
            asked: 0,
            asked_at: 0,
            waiting: Vec::new(),
            first_index: None,
            caught_up: false,
        }
    }

    pub fn add(&mut self, reply: Reply<View<M>>, now: u64) {
        self.waiting.push(Read { reply, made_at: now, after: self.asked, index: None });
    }

    /// The request to send to the leader of `term` now, if any.
    pub fn due(&mut self, term: u64, now: u64) -> Option<RequestId> {
        let newest = self.waiting.last().filter(|read| read.index.is_none());
        // A read needs a request that was sent after it began. The first request is sent even if no
        // read waits, because its answer says when the replica has caught up.
        let unasked = self.asked == 0 || newest.is_some_and(|read| read.after == self.asked);
        let unanswered = newest.is_some() || self.first_index.is_none();
        (unasked || (unanswered && now >= self.asked_at + RESEND_TICKS)).then(|| {
            (self.asked, self.asked_at) = (self.asked + 1, now);
            RequestId { origin: self.origin, sequence: self.asked, oldest: self.asked, term }
        })
    }

    pub fn confirm(&mut self, request: RequestId, index: u64) {
        if request.origin != self.origin {
            return;
        }
        self.first_index.get_or_insert(index);
        // A read that began after this request was sent could miss a write if it took this index.
        for read in self.waiting.iter_mut().filter(|read| read.after < request.sequence) {
            read.index.get_or_insert(index);
        }
    }

    /// Answers the reads that the view now satisfies.
    pub fn release(&mut self, view: &View<M>) {
        let reached = |index: Option<u64>| index.is_some_and(|index| index <= view.applied);
        self.caught_up = reached(self.first_index);
        for read in self.waiting.extract_if(.., |read| reached(read.index)) {
            let _ = read.reply.send(Ok(view.clone()));
        }
    }

    pub fn caught_up(&self) -> bool {
        self.caught_up
    }

    pub fn expire(&mut self, now: u64, leaderless: bool) {
        self.fail(&Error::NO_LEADER, |_| leaderless);
        self.fail(&Error::Unavailable("the replica has not caught up with its leader"), |read| {
            read.reply.is_closed() || now >= read.made_at + TIMEOUT_TICKS
        });
    }

    pub fn fail(&mut self, cause: &Error, chosen: impl Fn(&Read<M>) -> bool) {
        for read in self.waiting.extract_if(.., |read| chosen(read)) {
            let _ = read.reply.send(Err(cause.clone()));
        }
    }
}
