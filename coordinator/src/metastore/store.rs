//! A replicated map from text keys to JSON or protobuf records, changed by transactions.
//!
//! The log says what to write and never why, so replicas of different releases apply it alike.

use prost::Message;
use ridgeline_consensus::{Changes, Data, GroupId, Host, StateMachine};
use ridgeline_proto::peer::{KeyRange, KeyValue, Transaction};
use ridgeline_proto::{Bytes, Code, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The first byte of a log entry.
const FORMAT: u8 = 1;
const COMMITTED: &[u8] = &[1];

pub struct KeyValues;

impl StateMachine for KeyValues {
    fn load(
        _: GroupId,
        _: &Data,
        _: &ridgeline_consensus::Memory,
    ) -> Result<Self, ridgeline_consensus::Error> {
        Ok(Self)
    }

    fn apply(
        &self,
        _: u64,
        command: &[u8],
        changes: &mut Changes,
    ) -> Result<Vec<u8>, ridgeline_consensus::Error> {
        let transaction = command
            .strip_prefix(&[FORMAT])
            .and_then(|body| Transaction::decode(body).ok())
            .ok_or_else(|| ridgeline_consensus::Error::damaged("an unreadable log entry"))?;
        for KeyValue { key, value } in &transaction.expected {
            if changes.get(key.as_bytes())?.as_deref() != value.as_deref() {
                return Ok(Vec::new());
            }
        }
        for KeyRange { start, end } in transaction.erased {
            changes.delete_range(start, end);
        }
        for KeyValue { key, value } in transaction.written {
            match value {
                Some(value) => changes.put(key, value),
                None => changes.delete(key),
            }
        }
        Ok(COMMITTED.to_vec())
    }
}

#[derive(Clone)]
pub struct Store {
    host: Host<KeyValues>,
    group: GroupId,
    own_id: u64,
}

impl Store {
    pub fn new(host: Host<KeyValues>, group: GroupId, own_id: u64) -> Self {
        Self { host, group, own_id }
    }

    /// Sees every change committed before the call.
    pub async fn read(&self) -> Result<Records> {
        Ok(Records::new(self.host.read(self.group).await.map_err(no_quorum)?.data))
    }

    /// This replica's records, which may be behind.
    pub fn read_stale(&self) -> Result<Records> {
        Ok(Records::new(self.host.read_stale(self.group)?.data))
    }

    /// Runs `change` again until nothing that it read has changed under it.
    pub async fn update<T>(&self, change: impl Fn(&mut Records) -> Result<T>) -> Result<T> {
        loop {
            let mut records = self.read().await?;
            let outcome = change(&mut records)?;
            let Transaction { written, erased, .. } = &records.transaction;
            if written.is_empty() && erased.is_empty() || self.commit(&records.transaction).await? {
                return Ok(outcome);
            }
        }
    }

    /// Whether the transaction found what it expected.
    pub async fn commit(&self, transaction: &Transaction) -> Result<bool> {
        let command = [&[FORMAT][..], &transaction.encode_to_vec()].concat();
        Ok(self.host.propose(self.group, command).await.map_err(no_quorum)? == COMMITTED)
    }

    /// Fails when this node is down to its disk reserve.
    pub fn check_disk_space(&self) -> Result<()> {
        Ok(self.host.check_disk_space(self.group)?)
    }

    pub fn own_id(&self) -> u64 {
        self.own_id
    }

    pub fn is_led_here(&self) -> bool {
        self.host.leader(self.group) == Some(self.own_id)
    }
}

fn no_quorum(error: ridgeline_consensus::Error) -> ridgeline_proto::Error {
    let error = ridgeline_proto::Error::from(error);
    match error.code {
        Code::Unavailable => {
            error.code.because(format!("the coordinators have no quorum: {error}"))
        }
        _ => error,
    }
}

/// A reader of the store. Within [`Store::update`] it also takes the changes.
pub struct Records {
    data: Data,
    transaction: Transaction,
}

impl Records {
    fn new(data: Data) -> Self {
        Self { data, transaction: Transaction::default() }
    }

    pub fn bytes(&self, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.data.get(key.as_bytes())?)
    }

    pub fn get<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>> {
        let value = self.bytes(key)?.map(Bytes::from);
        self.transaction.expected.push(KeyValue { key: key.into(), value: value.clone() });
        value.map(|value| from_json(&value)).transpose()
    }

    /// Like [`Self::get`], for a record that is kept as protobuf.
    pub fn message<M: Message + Default>(&mut self, key: &str) -> Result<Option<M>> {
        let value = self.bytes(key)?.map(Bytes::from);
        self.transaction.expected.push(KeyValue { key: key.into(), value: value.clone() });
        value.map(from_protobuf).transpose()
    }

    /// The records whose keys begin with `prefix`, in the order of their keys.
    pub fn all<T: DeserializeOwned>(&mut self, prefix: &str) -> Result<Vec<T>> {
        let found = self.page(prefix, "", usize::MAX)?;
        let records = found.iter().map(|(_, value)| from_json(value)).collect();
        let expected = found.into_iter().map(|(key, value)| KeyValue { key, value: Some(value) });
        self.transaction.expected.extend(expected);
        records
    }

    /// Up to `limit` keys and values under `prefix`, from the key `from` on.
    pub fn page(&self, prefix: &str, from: &str, limit: usize) -> Result<Vec<(String, Bytes)>> {
        let mut found = Vec::new();
        self.scan(prefix, from, |key, value| {
            found.push((key.to_owned(), Bytes::copy_from_slice(value)));
            Ok(found.len() < limit)
        })?;
        Ok(found)
    }

    /// Like [`Self::message`], for a record that another expected key guards.
    pub fn peek<M: Message + Default>(&self, key: &str) -> Result<Option<M>> {
        self.bytes(key)?.map(|value| from_protobuf(Bytes::from(value))).transpose()
    }

    /// Visits the keys under `prefix` from the key `from` on, for as long as `visit` says true. It
    /// blocks, and copies nothing.
    pub fn scan(
        &self,
        prefix: &str,
        from: &str,
        mut visit: impl FnMut(&str, &[u8]) -> Result<bool>,
    ) -> Result<()> {
        let mut outcome = Ok(true);
        self.data.scan(prefix.as_bytes(), from.as_bytes(), |key, value| {
            outcome = visit(&String::from_utf8_lossy(key), value);
            Ok(outcome == Ok(true))
        })?;
        outcome.map(drop)
    }

    pub fn put(&mut self, key: &str, record: &impl Serialize) {
        self.transaction.written.push(KeyValue { key: key.into(), value: Some(to_json(record)) });
    }

    pub fn put_message(&mut self, key: &str, record: &impl Message) {
        self.put_bytes(key, record.encode_to_vec().into());
    }

    pub fn put_bytes(&mut self, key: &str, value: Bytes) {
        self.transaction.written.push(KeyValue { key: key.into(), value: Some(value) });
    }

    /// Deletes every key that begins with `folder` and a slash.
    pub fn delete_under(&mut self, folder: &str) {
        self.delete_range(format!("{folder}/"), format!("{folder}0"));
    }

    /// `end` itself stays.
    pub fn delete_range(&mut self, start: String, end: String) {
        self.transaction.erased.push(KeyRange { start, end });
    }

    pub fn delete(&mut self, key: &str) {
        self.transaction.written.push(KeyValue { key: key.into(), value: None });
    }
}

pub fn to_json(record: &impl Serialize) -> Bytes {
    serde_json::to_vec(record).expect("a record is plain data").into()
}

pub fn from_protobuf<M: Message + Default>(bytes: impl prost::bytes::Buf) -> Result<M> {
    M::decode(bytes)
        .map_err(|error| Code::Internal.because(format!("a stored record is unreadable: {error}")))
}

pub fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes)
        .map_err(|error| Code::Internal.because(format!("a stored record is unreadable: {error}")))
}
