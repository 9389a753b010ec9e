//! How a call on a group fails.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use ridgeline_proto::Code;

use crate::{FORMAT_VERSION, GroupId, NodeId};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Another replica, or a later try, may succeed. A write may have been made all the same.
    #[error("{0}")]
    Unavailable(&'static str),
    #[error("too many writes are waiting; retry shortly")]
    Overloaded,
    #[error("this node has no replica of group {0:x}")]
    NoReplica(GroupId),
    #[error("this node is not the leader{}", .0.map(|node| format!(": node {node:016x} is")).unwrap_or_default())]
    NotLeader(Option<NodeId>),
    #[error(
        "the disk of node {0:016x}, or of a node that shares its data, is down to its reserve; \
         free some space or add a larger disk"
    )]
    DiskFull(NodeId),
    #[error("{0}")]
    Refused(String),
    #[error("the stored data is damaged: {0}")]
    Damaged(String),
    #[error("the disk failed: {0}")]
    Disk(String),
    #[error(
        "{} has format version {found}, and this release reads versions up to {FORMAT_VERSION}; \
         nothing was changed",
        path.display()
    )]
    Format { path: PathBuf, found: String },
}

impl Error {
    pub(crate) const STOPPED: Self = Self::Unavailable("the replica has stopped");
    pub(crate) const LOADING: Self = Self::Unavailable("the replica is still loading");
    pub(crate) const NO_LEADER: Self =
        Self::Unavailable("there is no leader, since a majority of the replicas cannot be reached");

    pub fn damaged(cause: impl Display) -> Self {
        Self::Damaged(cause.to_string())
    }

    /// Turns a failure of the file system into one that names the path.
    pub fn at(path: &Path) -> impl Fn(io::Error) -> Self + '_ {
        move |error| Self::Disk(format!("{}: {error}", path.display()))
    }

    /// The same failure, taken as damage.
    pub(crate) fn into_damage(self) -> Self {
        match self {
            Self::Damaged(_) => self,
            other => Self::damaged(other),
        }
    }
}

/// What is decoded here was stored or committed, so a failure is damage.
impl From<prost::DecodeError> for Error {
    fn from(error: prost::DecodeError) -> Self {
        Self::damaged(error)
    }
}

impl From<Error> for ridgeline_proto::Error {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::Unavailable(_)
            | Error::NoReplica(_)
            | Error::NotLeader(_)
            | Error::Damaged(_)
            | Error::Disk(_) => Code::Unavailable,
            Error::Overloaded => Code::Overloaded,
            Error::DiskFull(_) | Error::Refused(_) | Error::Format { .. } => Code::Refused,
        };
        code.because(error)
    }
}

impl From<Error> for tonic::Status {
    fn from(error: Error) -> Self {
        ridgeline_proto::Error::from(error).into()
    }
}
