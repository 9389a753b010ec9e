//! A copy of a group's data, as a stream of checksummed chunks.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crc32fast::Hasher;
use ridgeline_proto::peer::envelope::Content;
use ridgeline_proto::peer::{Envelope, Membership, RaftMessage, SnapshotChunk, SnapshotHeader};

use crate::disk::{Disk, Durability, with_prefix};
use crate::stored::{Record, Slot, data_prefixes};
use crate::{Changes, Data, Error, GroupId, Memory, NodeId, ReplicaId, Result, StateMachine, View};

/// The version of the stream, and of the state machines' keys and values in it.
const FORMAT: u32 = 1;
const CHUNK_BYTES: usize = 1 << 20;
/// How long either end of a snapshot waits for the next chunk to move.
pub const CHUNK_TIMEOUT: Duration = Duration::from_secs(30);

pub type Groups = Arc<Mutex<BTreeSet<GroupId>>>;

/// The right to receive a group's snapshot. Installing one erases all other copies, so two must
/// never be on their way in together.
pub struct SnapshotPermit(pub Groups, pub GroupId);

impl Drop for SnapshotPermit {
    fn drop(&mut self) {
        self.0.lock().unwrap().remove(&self.1);
    }
}

/// Sends the group's data as it is now. `envelope` holds Raft's request for the snapshot.
pub fn send(
    disk: &dyn Disk,
    envelope: &Envelope,
    sink: &mut dyn FnMut(SnapshotChunk) -> Result<()>,
) -> Result<()> {
    let request = request(envelope)?;
    disk.frozen(&mut |frozen| {
        // The record is read from the same frozen state as the data, so the index is exactly that
        // of the data. Data from a later term than the request must not be sent under that term.
        let record = Record::read(frozen, envelope.group)?
            .filter(|record| record.replica == request.from && record.applied_term <= request.term)
            .ok_or(Error::Unavailable("the sender no longer leads"))?;
        let header = SnapshotHeader {
            envelope: Some(envelope.clone()),
            index: record.applied,
            term: record.applied_term,
            membership: Some(Membership { members: record.members }),
            format: FORMAT,
        };
        sink(SnapshotChunk { header: Some(header), ..SnapshotChunk::default() })?;

        let mut checksum = Hasher::new();
        let mut emit = |pairs: Vec<u8>, last| {
            checksum.update(&pairs);
            let checksum = checksum.clone().finalize();
            sink(SnapshotChunk { header: None, pairs: pairs.into(), checksum, last })
        };
        let mut pairs = Vec::new();
        for prefix in data_prefixes(envelope.group, record.slot) {
            frozen.scan(with_prefix(prefix.clone()), &mut |key, value| {
                for field in [&key[prefix.len()..], value] {
                    pairs.extend_from_slice(&(field.len() as u32).to_be_bytes());
                    pairs.extend_from_slice(field);
                }
                if pairs.len() >= CHUNK_BYTES {
                    pairs.chunks(CHUNK_BYTES).try_for_each(|chunk| emit(chunk.to_vec(), false))?;
                    pairs.clear();
                }
                Ok(true)
            })?;
        }
        emit(pairs, true)
    })
}

pub fn request(envelope: &Envelope) -> Result<&RaftMessage> {
    match &envelope.content {
        Some(Content::Message(message)) => Ok(message),
        _ => Err(malformed("it names no replica")),
    }
}

/// Whom a snapshot is from and for, and how far its data has come.
pub struct SnapshotMeta {
    pub group: GroupId,
    pub from_node: NodeId,
    pub from: ReplicaId,
    pub leader_term: u64,
    /// What the receiver's record becomes.
    pub record: Record,
}

impl SnapshotMeta {
    /// Reads the first chunk. The data is to go into `slot`.
    pub fn read(first: SnapshotChunk, slot: Slot) -> Result<Self> {
        let header = first.header.ok_or_else(|| malformed("it has no header"))?;
        if header.format != FORMAT {
            return Err(malformed(&format!("it has format version {}", header.format)));
        }
        let envelope = header.envelope.unwrap_or_default();
        let request = request(&envelope)?;
        Ok(Self {
            group: envelope.group,
            from_node: envelope.from_node,
            from: request.from,
            leader_term: request.term,
            record: Record {
                replica: request.to,
                slot,
                applied: header.index,
                applied_term: header.term,
                members: header.membership.unwrap_or_default().members,
            },
        })
    }
}

/// Data that is erased when it is dropped, unless it was taken into use.
pub struct Staging(Option<Data>);

impl Staging {
    pub fn keep(mut self) {
        self.0 = None;
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.0.as_ref().map(Data::erase) {
            tracing::debug!(%error, "an unused snapshot stays until the next start");
        }
    }
}

/// A whole snapshot, on the disk and loaded, that Raft has yet to accept.
pub struct Received<M> {
    pub meta: SnapshotMeta,
    pub view: View<M>,
    pub staging: Staging,
}

/// Writes the chunks after the first beside the data in use, and loads a machine from them.
pub fn receive<M: StateMachine>(
    disk: Arc<dyn Disk>,
    memory: &Memory,
    meta: SnapshotMeta,
    next_chunk: &mut dyn FnMut() -> Result<Option<SnapshotChunk>>,
) -> Result<Received<M>> {
    let data = Data::new(disk.clone(), meta.group, meta.record.slot, M::DERIVED_KEYS);
    let staging = Staging(Some(data.clone()));
    let (mut checksum, mut unread) = (Hasher::new(), Vec::new());
    loop {
        let chunk = next_chunk()?.ok_or_else(|| malformed("it is cut short"))?;
        checksum.update(&chunk.pairs);
        if checksum.clone().finalize() != chunk.checksum {
            return Err(malformed("a checksum is wrong"));
        }
        unread.extend_from_slice(&chunk.pairs);
        // Chunks are cut without regard to pairs. An incomplete pair waits for the next chunk.
        let (mut changes, mut rest) = (Changes::new(&data), unread.as_slice());
        while let Some((key, after_key)) = split_field(rest)
            && let Some((value, after_value)) = split_field(after_key)
        {
            changes.put(key, value);
            rest = after_value;
        }
        unread.drain(..unread.len() - rest.len());
        disk.write(changes.into_batch(), Durability::Buffered)?;
        match (chunk.last, unread.is_empty()) {
            (false, _) => {}
            (true, true) => break,
            (true, false) => return Err(malformed("it ends inside a value")),
        }
    }
    let machine = Arc::new(M::load(meta.group, &data, memory)?);
    machine.fits()?;
    Ok(Received { view: View { machine, data, applied: meta.record.applied }, meta, staging })
}

fn split_field(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_be_bytes(*length) as usize)
}

fn malformed(cause: &str) -> Error {
    Error::Refused(format!("the snapshot was refused: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disk::Reader;
    use crate::simulation::{List, MemoryDisk};

    /// Of a list that is longer than a chunk.
    fn chunks() -> Vec<SnapshotChunk> {
        let disk = Arc::new(MemoryDisk::default());
        disk.write(vec![Record::default().put(7)], Durability::Synced).unwrap();
        let data = Data::new(disk.clone(), 7, 0, &[]);
        data.write_derived(|changes| changes.put("list", vec![1; 2 * CHUNK_BYTES])).unwrap();
        let content = Some(Content::Message(RaftMessage::default()));
        let mut chunks = Vec::new();
        let mut keep = |chunk| {
            chunks.push(chunk);
            Ok(())
        };
        send(&*disk, &Envelope { group: 7, content, ..Envelope::default() }, &mut keep).unwrap();
        chunks
    }

    fn receive_all(disk: &Arc<MemoryDisk>, chunks: Vec<SnapshotChunk>) -> Result<Received<List>> {
        let mut chunks = chunks.into_iter();
        let meta = SnapshotMeta::read(chunks.next().unwrap(), 5)?;
        receive(disk.clone(), &Memory::default(), meta, &mut || Ok(chunks.next()))
    }

    #[test]
    fn a_value_larger_than_a_chunk_arrives_whole() {
        let chunks = chunks();
        assert!(chunks.iter().all(|chunk| chunk.pairs.len() <= CHUNK_BYTES));
        let received = receive_all(&Arc::default(), chunks).unwrap();
        assert!(received.view.data.get(b"list").unwrap() == Some(vec![1; 2 * CHUNK_BYTES]));
    }

    #[test]
    fn a_snapshot_that_is_altered_cut_short_or_newer_is_refused_and_leaves_nothing() {
        let harms: [fn(&mut Vec<SnapshotChunk>); 4] = [
            |chunks| chunks[2].pairs = vec![2; CHUNK_BYTES].into(),
            |chunks| drop(chunks.remove(2)),
            |chunks| drop(chunks.pop()),
            |chunks| chunks[0].header.as_mut().unwrap().format += 1,
        ];
        for harm in harms {
            let (disk, mut chunks) = (Arc::default(), chunks());
            harm(&mut chunks);
            assert!(matches!(receive_all(&disk, chunks), Err(Error::Refused(_))));
            disk.scan(vec![]..vec![u8::MAX], &mut |_, _| panic!("a key was left")).unwrap();
        }
    }
}
