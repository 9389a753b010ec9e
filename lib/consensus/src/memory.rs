//! The memory that the machines of one host share.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// A limit, and how much of it is claimed. Clones share both.
#[derive(Clone, Debug)]
pub struct Memory {
    limit: u64,
    claimed: Arc<AtomicU64>,
}

impl Default for Memory {
    fn default() -> Self {
        Self::limited_to(u64::MAX)
    }
}

impl Memory {
    pub fn limited_to(limit: u64) -> Self {
        Self { limit, claimed: Arc::default() }
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    pub fn claimed(&self) -> u64 {
        self.claimed.load(Ordering::Relaxed)
    }

    /// A claim on nothing yet.
    pub fn claim(&self) -> Claim {
        Claim { memory: self.clone(), bytes: 0 }
    }
}

/// One machine's part, which is given back when it is dropped.
pub struct Claim {
    memory: Memory,
    bytes: u64,
}

impl Claim {
    /// Says whether the limit allows it. If not, the claim stays as it was.
    #[must_use]
    pub fn resize(&mut self, bytes: u64) -> bool {
        let Memory { limit, claimed } = &self.memory;
        let resized = |all: u64| Some(all - self.bytes + bytes).filter(|all| all <= limit);
        let allowed = claimed.fetch_update(Ordering::Relaxed, Ordering::Relaxed, resized).is_ok();
        if allowed {
            self.bytes = bytes;
        }
        allowed
    }

    /// The most that it could be resized to.
    pub fn available_bytes(&self) -> u64 {
        self.memory.limit - (self.memory.claimed() - self.bytes)
    }

    pub fn memory(&self) -> &Memory {
        &self.memory
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.memory.claimed.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn claims_share_the_limit_and_give_it_back() {
        let memory = Memory::limited_to(10);
        let (mut first, mut second) = (memory.claim(), memory.claim());
        assert!(first.resize(7) && !second.resize(4) && second.resize(3));
        assert_eq!((first.available_bytes(), memory.claimed()), (7, 10));
        drop(first);
        assert!(second.resize(10));
    }
}
