//! A group's own key space.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use crate::disk::{Batch, Disk, Durability, Edit, with_prefix};
use crate::stored::{Slot, data_prefixes};
use crate::{Error, GroupId, Result};

/// Reads one replica's data. Calls block.
///
/// Once the replica is removed, replaced by a snapshot or found damaged, every read fails, so that
/// a slow reader never takes erased data for absent data.
#[derive(Clone)]
pub struct Data(Arc<Space>);

struct Space {
    disk: Arc<dyn Disk>,
    /// Of the replicated keys and of the derived ones.
    prefixes: [Vec<u8>; 2],
    derived_keys: &'static [u8],
    withdrawn: OnceLock<Error>,
}

impl Data {
    pub(crate) fn new(
        disk: Arc<dyn Disk>,
        group: GroupId,
        slot: Slot,
        derived_keys: &'static [u8],
    ) -> Self {
        let prefixes = data_prefixes(group, slot);
        Self(Arc::new(Space { disk, prefixes, derived_keys, withdrawn: OnceLock::new() }))
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let value = self.0.disk.get(&self.whole_key(key))?;
        self.check().map(|()| value)
    }

    /// Visits, in order, the keys that begin with `prefix` and are not below `from`, for as long
    /// as `visit` says true.
    pub fn scan(
        &self,
        prefix: &[u8],
        from: &[u8],
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<bool>,
    ) -> Result<()> {
        let (space, mut keys) = (self.space_of(prefix), with_prefix(self.whole_key(prefix)));
        keys.start = [space, from].concat().clamp(keys.start, keys.end.clone());
        self.0.disk.scan(keys, &mut |key, value| visit(&key[space.len()..], value))?;
        self.check()
    }

    /// A scan for large values that the caller checks itself. A portable build of RocksDB spends
    /// longer on their checksums than on reading them.
    pub fn scan_unchecked(
        &self,
        prefix: &[u8],
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<bool>,
    ) -> Result<()> {
        let (keys, skipped) = (with_prefix(self.whole_key(prefix)), self.space_of(prefix).len());
        self.0.disk.scan_unchecked(keys, &mut |key, value| visit(&key[skipped..], value))?;
        self.check()
    }

    /// Writes past the log, on this replica alone. Only for what is derived
    /// from the replicated data and changes no answer. A snapshot carries it along.
    pub fn write_derived(&self, write: impl FnOnce(&mut Changes)) -> Result<()> {
        let mut changes = Changes::new(self);
        write(&mut changes);
        self.check()?;
        self.0.disk.write(changes.into_batch(), Durability::Buffered)?;
        // The space may have been erased just before the write.
        if let Err(Error::Unavailable(_)) = self.check() {
            self.erase()?;
        }
        Ok(())
    }

    /// Reports that the data makes no sense. The replica stops serving and is rebuilt.
    pub fn mark_damaged(&self, cause: Error) -> Error {
        self.0.withdrawn.get_or_init(|| cause.into_damage()).clone()
    }

    /// Fails if the data is no longer to be used.
    pub fn check(&self) -> Result<()> {
        self.0.withdrawn.get().cloned().map_or(Ok(()), Err)
    }

    /// To be called before the data is erased.
    pub(crate) fn withdraw(&self) {
        self.0.withdrawn.get_or_init(|| Error::Unavailable("the replica was replaced or removed"));
    }

    pub(crate) fn erase(&self) -> Result<()> {
        let spaces = self.0.prefixes.clone().map(with_prefix).map(Edit::DeleteRange);
        self.0.disk.write(spaces.into(), Durability::Buffered)
    }

    fn space_of(&self, key: &[u8]) -> &[u8] {
        let is_derived = key.first().is_some_and(|first| self.0.derived_keys.contains(first));
        &self.0.prefixes[usize::from(is_derived)]
    }

    fn whole_key(&self, key: &[u8]) -> Vec<u8> {
        [self.space_of(key), key].concat()
    }
}

/// Writes that reach the store together.
pub struct Changes {
    data: Data,
    ranges: Vec<(Vec<u8>, Vec<u8>)>,
    /// Later than every range that covers them. `None` deletes.
    values: BTreeMap<Vec<u8>, Option<Vec<u8>>>,
}

impl Changes {
    pub(crate) fn new(data: &Data) -> Self {
        Self { data: data.clone(), ranges: Vec::new(), values: BTreeMap::new() }
    }

    /// The data without these changes.
    pub fn data(&self) -> &Data {
        &self.data
    }

    /// The value with these changes made.
    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        match self.values.get(key) {
            Some(value) => Ok(value.clone()),
            None if self.ranges.iter().any(|(from, to)| **from <= *key && *key < **to) => Ok(None),
            None => self.data.get(key),
        }
    }

    pub fn put(&mut self, key: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) {
        self.values.insert(key.into(), Some(value.into()));
    }

    pub fn delete(&mut self, key: impl Into<Vec<u8>>) {
        self.values.insert(key.into(), None);
    }

    /// Deletes from `from` up to but not including `to`: derived keys if `from` is one, and
    /// otherwise replicated keys.
    pub fn delete_range(&mut self, from: impl Into<Vec<u8>>, to: impl Into<Vec<u8>>) {
        let (from, to) = (from.into(), to.into());
        if from < to {
            self.values.retain(|key, _| *key < from || to <= *key);
            self.ranges.push((from, to));
        }
    }

    pub(crate) fn into_batch(self) -> Batch {
        let whole = |key: Vec<u8>| self.data.whole_key(&key);
        let ranges = self.ranges.into_iter().map(|(from, to)| {
            let space = self.data.space_of(&from);
            Edit::DeleteRange([space, &from].concat()..[space, &to].concat())
        });
        let values = self.values.into_iter().map(|(key, value)| match value {
            Some(value) => Edit::Put(whole(key), value),
            None => Edit::Delete(whole(key)),
        });
        ranges.chain(values).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simulation::MemoryDisk;

    fn keys(data: &Data, prefix: &str, from: &str) -> Vec<String> {
        let mut keys = Vec::new();
        let visit = |key: &[u8], _: &[u8]| {
            keys.push(String::from_utf8_lossy(key).into_owned());
            Ok(true)
        };
        data.scan(prefix.as_bytes(), from.as_bytes(), visit).unwrap();
        keys
    }

    #[test]
    fn changes_take_effect_in_order_and_in_their_own_group() {
        let disk = Arc::new(MemoryDisk::default());
        let (data, neighbour) = (Data::new(disk.clone(), 1, 0, &[]), Data::new(disk, 2, 0, &[]));
        for data in [&data, &neighbour] {
            data.write_derived(|changes| {
                ["a1", "a2", "b"].iter().for_each(|k| changes.put(*k, ""))
            })
            .unwrap();
        }
        data.write_derived(|changes| {
            changes.put("a3", "");
            changes.delete_range("a2", "b");
            changes.put("a4", "new");
            assert_eq!(changes.get(b"a2").unwrap(), None);
            assert_eq!(changes.get(b"a4").unwrap().unwrap(), b"new");
        })
        .unwrap();
        assert_eq!(keys(&data, "", ""), ["a1", "a4", "b"]);
        assert_eq!(keys(&data, "a", "a2"), ["a4"]);
        assert!(keys(&data, "a", "c").is_empty());
        assert_eq!(keys(&neighbour, "", ""), ["a1", "a2", "b"]);
    }

    #[test]
    fn withdrawn_data_fails_rather_than_reads_as_empty() {
        let data = Data::new(Arc::new(MemoryDisk::default()), 1, 0, &[]);
        data.withdraw();
        assert!(data.get(b"a").is_err());
        assert!(data.scan(b"", b"", |_, _| Ok(true)).is_err());
    }
}
