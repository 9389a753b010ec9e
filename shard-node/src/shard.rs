//! The state machine of a shard.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use prost::Message;
use ridgeline_consensus::{Changes, Claim, Data, Error, GroupId, Memory, Result, StateMachine};

use crate::Generation;
use crate::attributes::TagTable;
use crate::index::{self, BYTES_A_PRINT, Index};
use crate::stored::{self, Totals};
use crate::write::{Command, Effects, Transaction};

/// The part of a replica that is in memory.
pub struct Shard {
    contents: Mutex<Contents>,
    /// The memory of the indexes. Once they have outgrown it, they are dropped until a restart,
    /// and this holds the cause.
    claim: Mutex<Result<Claim>>,
    /// What the command being applied does to the contents.
    pending: Mutex<Option<Effects>>,
    pub(crate) tags: Arc<TagTable>,
    /// Held while segments are rewritten.
    pub(crate) upkeep: Mutex<()>,
}

/// The shard at one moment. A clone is cheap and never changes.
#[derive(Clone)]
pub(crate) struct Contents {
    pub totals: Totals,
    pub indexes: BTreeMap<Generation, Arc<Index>>,
}

impl Contents {
    pub fn resident_bytes(&self) -> u64 {
        self.indexes.values().map(|index| index.resident_bytes() as u64).sum()
    }

    pub fn index_mut(&mut self, generation: Generation) -> &mut Index {
        Arc::make_mut(self.indexes.entry(generation).or_default())
    }
}

impl Shard {
    pub(crate) fn contents(&self) -> Contents {
        self.contents.lock().unwrap().clone()
    }

    /// Changes the totals and, if they are held, the indexes. `change` must be quick, since the
    /// Raft thread may be waiting.
    pub(crate) fn change(&self, totals: Option<Totals>, change: impl FnOnce(&mut Contents)) {
        let (mut contents, mut held) = (self.contents.lock().unwrap(), self.claim.lock().unwrap());
        contents.totals = totals.unwrap_or(contents.totals);
        let Ok(claim) = &mut *held else { return };
        change(&mut contents);
        let bytes = contents.resident_bytes();
        if !claim.resize(bytes) {
            *held = Err(too_large(contents.totals, bytes, claim));
            contents.indexes.clear();
        }
    }
}

fn too_large(Totals { prints, .. }: Totals, bytes: u64, claim: &Claim) -> Error {
    let cause = format!(
        "the index of a shard of {prints} prints needs about {} MiB of memory, and this node has {} \
         MiB left of its limit of {} MiB; add shard nodes, or restart it with a higher --memory-limit-mib",
        bytes.div_ceil(1 << 20),
        claim.available_bytes() >> 20,
        claim.memory().limit() >> 20,
    );
    tracing::error!("{cause}");
    Error::Refused(cause)
}

impl StateMachine for Shard {
    const DERIVED_KEYS: &'static [u8] = &index::DERIVED_KEYS;

    fn load(_: GroupId, data: &Data, memory: &Memory) -> Result<Self> {
        let totals: Totals = stored::decode(data.get(stored::TOTALS)?)?.unwrap_or_default();
        let mut claim = memory.claim();
        let (indexes, claim) = match index::load(data, &mut claim)? {
            Some(indexes) => (indexes, Ok(claim)),
            None => {
                let bytes = (totals.prints * BYTES_A_PRINT).max(claim.available_bytes() + 1);
                (BTreeMap::new(), Err(too_large(totals, bytes, &claim)))
            }
        };
        let (contents, claim) = (Mutex::new(Contents { totals, indexes }), Mutex::new(claim));
        let tags = Arc::new(TagTable::load(data)?);
        Ok(Self { contents, claim, tags, pending: Mutex::default(), upkeep: Mutex::default() })
    }

    fn fits(&self) -> Result<()> {
        self.claim.lock().unwrap().as_ref().map(drop).map_err(Error::clone)
    }

    fn apply(&self, index: u64, command: &[u8], changes: &mut Changes) -> Result<Vec<u8>> {
        let totals = self.contents.lock().unwrap().totals;
        let effects = Effects { totals, added: Vec::new(), removed: Vec::new(), tags: Vec::new() };
        let mut transaction = Transaction { index, changes, effects };
        let outcome = transaction.apply(Command::decode(command)?)?;
        let effects = transaction.effects;
        changes.put(stored::TOTALS, effects.totals.encode_to_vec());
        *self.pending.lock().unwrap() = Some(effects);
        Ok(outcome.encode_to_vec())
    }

    fn written(&self) {
        let Some(effects) = self.pending.lock().unwrap().take() else { return };
        effects.tags.into_iter().for_each(|(subject, tags)| self.tags.set(subject, tags));
        self.change(Some(effects.totals), |contents| {
            for (generation, row) in effects.removed {
                contents.index_mut(generation).remove(row);
            }
            for (generation, row, entry) in effects.added {
                contents.index_mut(generation).push(row, entry);
            }
        });
    }
}
