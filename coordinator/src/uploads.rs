//! Bounds the bytes of the requests in progress, and ends uploads that stall.
//!
//! Large requests, ordinary ones and enrolment streams each have an allowance of their own, so that
//! photographs and imports never crowd out an ordinary search.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::{Body, BodyDataStream};
use futures::stream::{self, StreamExt};
use ridgeline_node::STALL_TIMEOUT;
use ridgeline_proto::{Bytes, Code, MAX_MESSAGE_BYTES, Result, invalid};
use tokio::time::{sleep, timeout};
use tonic::Status;

const MAX_ORDINARY_BYTES: u64 = 4 << 20;
/// About how many copies of a file exist on its way from the socket to a worker.
const COPIES: u64 = 4;
/// A gRPC message follows a flag and its length in four bytes.
const GRPC_PREFIX_BYTES: usize = 5;

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Ordinary,
    Large,
    Streamed,
}

pub struct Uploads {
    memory_bytes: u64,
    /// By class.
    reserved: [AtomicU64; 3],
}

impl Uploads {
    pub fn new(memory_bytes: u64) -> Arc<Self> {
        Arc::new(Self { memory_bytes, reserved: Default::default() })
    }

    /// For a request that is one message. The bytes stay reserved until it is dropped.
    pub fn begin(self: &Arc<Self>) -> Upload {
        Upload(Arc::new(Mutex::new(self.reservation(Class::Ordinary))))
    }

    fn reservation(self: &Arc<Self>, class: Class) -> Reservation {
        Reservation { uploads: self.clone(), class, bytes: 0 }
    }

    /// For a stream of messages, which is held back instead of refused.
    pub fn throttle(self: &Arc<Self>, body: Body) -> Body {
        let state =
            (body.into_data_stream(), Framing::default(), self.reservation(Class::Streamed));
        Body::from_stream(stream::try_unfold(
            state,
            async |(mut body, mut framing, mut reserved)| {
                // The service asks for more, so it has taken the last message into its own allowance.
                // A stream may rest for any time between two messages.
                let chunk = if framing.is_between_messages() {
                    reserved.release();
                    body.next().await.transpose().map_err(broke_off)?
                } else {
                    next_chunk(&mut body).await?
                };
                let Some(chunk) = chunk else { return Ok::<_, Status>(None) };
                if let Some(length) = framing.follow(&chunk) {
                    // It holds nothing while it waits, so streams cannot block each other for good.
                    reserved.release();
                    while let Err(refusal) = reserved.grow_to(length) {
                        if refusal.code != Code::Overloaded {
                            return Err(refusal.into());
                        }
                        sleep(Duration::from_millis(20)).await;
                    }
                }
                Ok(Some((chunk, (body, framing, reserved))))
            },
        ))
    }
}

struct Reservation {
    uploads: Arc<Uploads>,
    class: Class,
    bytes: u64,
}

impl Reservation {
    fn grow_to(&mut self, bytes: u64) -> Result<()> {
        let memory = self.uploads.memory_bytes;
        if bytes <= self.bytes {
            return Ok(());
        } else if bytes > memory / COPIES {
            return Err(invalid(format!(
                "the request is too large for a server with {} MiB of memory; crop or compress the \
                 image, or give the coordinators more memory",
                memory >> 20
            )));
        } else if self.class == Class::Ordinary && bytes > MAX_ORDINARY_BYTES {
            self.release();
            self.class = Class::Large;
        }
        // With its copies, each class may fill an eighth of the memory. A request that is larger
        // than that is taken when it is alone in its class.
        let grown = |all: u64| {
            let others = all - self.bytes;
            (others == 0 || others + bytes <= memory / COPIES / 8).then_some(others + bytes)
        };
        self.uploads.reserved[self.class as usize]
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, grown)
            .map_err(|_| {
                Code::Overloaded.because("too many uploads are in progress; retry shortly")
            })?;
        self.bytes = bytes;
        Ok(())
    }

    fn release(&mut self) {
        let bytes = std::mem::take(&mut self.bytes);
        self.uploads.reserved[self.class as usize].fetch_sub(bytes, Ordering::Relaxed);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.release();
    }
}

#[derive(Clone)]
pub struct Upload(Arc<Mutex<Reservation>>);

impl Upload {
    /// A large request is reserved whole, so that it is refused before it is sent. An ordinary one
    /// counts only what has come, so that clients which stall keep nobody out.
    pub fn announce(&self, bytes: u64) -> Result<()> {
        if bytes > MAX_ORDINARY_BYTES { self.grow_to(bytes) } else { Ok(()) }
    }

    pub fn grow_to(&self, bytes: u64) -> Result<()> {
        self.0.lock().unwrap().grow_to(bytes)
    }

    /// The body of a gRPC call, which fails when it stalls or does not fit.
    pub fn meter_grpc(&self, body: Body) -> Body {
        let mut framing = Framing::default();
        self.meter(body, move |chunk| framing.follow(chunk))
    }

    /// The same for HTTP, where the length is announced in a header.
    pub fn meter_http(&self, body: Body) -> Body {
        self.meter(body, |_| None)
    }

    fn meter(
        &self,
        body: Body,
        announced: impl FnMut(&[u8]) -> Option<u64> + Send + 'static,
    ) -> Body {
        let state = (body.into_data_stream(), self.clone(), announced, 0);
        Body::from_stream(stream::try_unfold(
            state,
            |(mut body, upload, mut announced, before)| async move {
                let Some(chunk) = next_chunk(&mut body).await? else {
                    return Ok::<_, Status>(None);
                };
                let received = before + chunk.len() as u64;
                upload.announce(announced(&chunk).unwrap_or(0))?;
                upload.grow_to(received)?;
                Ok(Some((chunk, (body, upload, announced, received))))
            },
        ))
    }
}

/// Reads a refused body to its end without keeping it. Most clients read no answer until they have
/// sent it all, and would otherwise see only a broken connection.
pub async fn discard(body: Body) {
    let mut body = body.into_data_stream();
    while let Ok(Some(_)) = next_chunk(&mut body).await {}
}

async fn next_chunk(body: &mut BodyDataStream) -> Result<Option<Bytes>> {
    let stalled = |_| {
        let seconds = STALL_TIMEOUT.as_secs();
        Code::TimedOut.because(format!("the upload stalled for {seconds} seconds"))
    };
    timeout(STALL_TIMEOUT, body.next()).await.map_err(stalled)?.transpose().map_err(broke_off)
}

fn broke_off(cause: axum::Error) -> ridgeline_proto::Error {
    Code::Unavailable.because(format!("the upload broke off: {cause}"))
}

/// Finds where the messages of a gRPC body begin.
#[derive(Default)]
struct Framing {
    prefix: Vec<u8>,
    /// Of the message that has begun.
    unread: usize,
}

impl Framing {
    fn is_between_messages(&self) -> bool {
        self.prefix.is_empty() && self.unread == 0
    }

    /// Gives the length of the last message that begins in the chunk, if any does. A length past
    /// the limit is left for gRPC to refuse.
    fn follow(&mut self, mut chunk: &[u8]) -> Option<u64> {
        let mut length = None;
        loop {
            let skipped = self.unread.min(chunk.len());
            (self.unread, chunk) = (self.unread - skipped, &chunk[skipped..]);
            let Some(&byte) = chunk.split_off_first() else { return length };
            self.prefix.push(byte);
            if self.prefix.len() == GRPC_PREFIX_BYTES {
                self.unread =
                    self.prefix.drain(..).skip(1).fold(0, |sum, it| sum << 8 | usize::from(it));
                length = (self.unread <= MAX_MESSAGE_BYTES).then_some(self.unread as u64);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    const MIB: u64 = 1 << 20;

    fn prefix(bytes: u64) -> Vec<u8> {
        [&[0], &(bytes as u32).to_be_bytes()[..]].concat()
    }

    #[test]
    fn large_requests_are_refused_past_their_allowance_and_never_crowd_out_ordinary_ones() {
        let uploads = Uploads::new(1024 * MIB);
        let [first, second, ordinary] = [(); 3].map(|()| uploads.begin());
        first.announce(100 * MIB).unwrap();
        assert_eq!(second.announce(5 * MIB).unwrap_err().code, Code::Overloaded);
        ordinary.grow_to(MIB).unwrap();
        drop(first);
        second.announce(20 * MIB).unwrap();
        uploads.begin().announce(12 * MIB).unwrap();
        assert_eq!(uploads.begin().announce(300 * MIB).unwrap_err().code, Code::Invalid);
    }

    #[test]
    fn messages_are_found_however_the_body_is_cut() {
        let body = [prefix(3), vec![9; 3], prefix(0), prefix(700), vec![9; 700]].concat();
        for size in [1, 2, 5, 7, body.len()] {
            let mut framing = Framing::default();
            let last = body.chunks(size).filter_map(|chunk| framing.follow(chunk)).last();
            assert!(last == Some(700) && framing.is_between_messages(), "in chunks of {size}");
        }
    }

    #[tokio::test]
    async fn a_stream_waits_for_room_instead_of_failing() {
        let uploads = Uploads::new(1024 * MIB);
        let [mut first, mut second] =
            [(); 2].map(|()| uploads.throttle(prefix(20 * MIB).into()).into_data_stream());
        first.next().await.unwrap().unwrap();
        assert!(second.next().now_or_never().is_none());
        drop(first);
        second.next().await.unwrap().unwrap();
    }
}
