//! The gRPC contracts and the error mapping.

mod context;
mod error;
pub mod link;
mod prints;
pub mod retry;
mod roles;
pub mod text;
mod words;

pub use context::Context;
pub use error::{Code, Error, Result, invalid};
pub use prints::id_text;
pub use prost::bytes::Bytes;
pub use retry::retry;

/// The largest message that carries a file: the limit on a file, and room for the other fields.
pub const MAX_MESSAGE_BYTES: usize = 528 << 20;

/// The public API.
#[allow(clippy::large_enum_variant, reason = "generated code")]
pub mod v1 {
    include!(concat!(env!("OUT_DIR"), "/v1/ridgeline.v1.rs"));

    /// An encoded `FileDescriptorSet`.
    pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/v1/descriptors"));
    /// The path of every method.
    pub const METHODS: &[&str] = include!(concat!(env!("OUT_DIR"), "/v1/methods.rs"));
}

/// What the nodes of one cluster ask of each other.
#[allow(clippy::large_enum_variant, reason = "generated code")]
pub mod peer {
    include!(concat!(env!("OUT_DIR"), "/peer/ridgeline.peer.rs"));

    /// The path of every method.
    pub const METHODS: &[&str] = include!(concat!(env!("OUT_DIR"), "/peer/methods.rs"));
}
