//! The simulation's state machine, and the checks on what clients and replicas see of it.

use std::collections::BTreeSet;

use tokio::sync::oneshot::Receiver;
use tokio::sync::oneshot::error::TryRecvError;

use crate::{Changes, Data, GroupId, Result, StateMachine, View};

/// A list of numbers. A command appends one, and the reply is the new length.
pub struct List;

impl StateMachine for List {
    fn load(_: GroupId, _: &Data, _: &crate::Memory) -> Result<Self> {
        Ok(Self)
    }

    fn apply(&self, _: u64, command: &[u8], changes: &mut Changes) -> Result<Vec<u8>> {
        let list = [&changes.get(b"list")?.unwrap_or_default(), command].concat();
        let length = list.len() as u32 / 4;
        changes.put("list", list);
        Ok(length.to_be_bytes().into())
    }
}

pub struct Write {
    pub number: u32,
    pub answer: Receiver<Result<Vec<u8>>>,
}

pub struct Read {
    /// How long the list was known to be when the read began.
    pub at_least: usize,
    pub answer: Receiver<Result<View<List>>>,
}

/// What is known of one group.
#[derive(Default)]
pub struct History {
    /// The longest list that any replica has held, as bytes. Every other must be a prefix of it.
    agreed: Vec<u8>,
    numbers: BTreeSet<[u8; 4]>,
    /// The greatest length that a client has been told.
    pub known: usize,
    pub writes: Vec<Write>,
    pub reads: Vec<Read>,
    pub acknowledged: u64,
    pub served: u64,
}

impl History {
    /// Checks that a replica agrees with all the others, and gives its list's length.
    pub fn observe(&mut self, data: &Data) -> Option<usize> {
        let list = data.get(b"list").ok()?.unwrap_or_default();
        let shared = list.len().min(self.agreed.len());
        assert!(list[..shared] == self.agreed[..shared], "replicas disagree");
        for number in list[shared..].as_chunks().0 {
            assert!(self.numbers.insert(*number), "a write was applied twice");
            self.agreed.extend(number);
        }
        Some(list.len() / 4)
    }

    /// Checks the answers that have come. The replicas must have been observed first.
    pub fn collect(&mut self) {
        for mut write in std::mem::take(&mut self.writes) {
            match write.answer.try_recv() {
                Ok(Ok(reply)) => {
                    let length = u32::from_be_bytes(reply.try_into().unwrap()) as usize;
                    let stored = self.agreed.as_chunks().0.get(length - 1);
                    assert_eq!(
                        stored,
                        Some(&write.number.to_be_bytes()),
                        "a write has the wrong reply"
                    );
                    self.known = self.known.max(length);
                    self.acknowledged += 1;
                }
                Err(TryRecvError::Empty) => self.writes.push(write),
                _ => {}
            }
        }
        for mut read in std::mem::take(&mut self.reads) {
            match read.answer.try_recv() {
                Ok(Ok(view)) => {
                    let Some(length) = self.observe(&view.data) else { continue };
                    assert!(length >= read.at_least, "a read missed an acknowledged write");
                    self.known = self.known.max(length);
                    self.served += 1;
                }
                Err(TryRecvError::Empty) => self.reads.push(read),
                _ => {}
            }
        }
    }
}
