//! The few ways a call fails, mapped once to gRPC and to HTTP.

use std::error::Error as _;
use std::fmt::Display;

use tonic::Status;
use tonic::codegen::http::StatusCode;

use crate::v1::Failure;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// The request or its file is at fault.
    Invalid,
    NotFound,
    /// The request is sound, but something must be changed first, such as a full disk.
    Refused,
    Unauthenticated,
    Forbidden,
    /// A queue is full.
    Overloaded,
    /// A node or a quorum cannot be reached.
    Unavailable,
    TimedOut,
    Internal,
}

impl Code {
    /// An error of this kind. The message is one line that names the cause.
    pub fn because(self, message: impl Display) -> Error {
        Error { code: self, message: message.to_string() }
    }

    pub fn grpc(self) -> tonic::Code {
        match self {
            Self::Invalid => tonic::Code::InvalidArgument,
            Self::NotFound => tonic::Code::NotFound,
            Self::Refused => tonic::Code::FailedPrecondition,
            Self::Unauthenticated => tonic::Code::Unauthenticated,
            Self::Forbidden => tonic::Code::PermissionDenied,
            Self::Overloaded => tonic::Code::ResourceExhausted,
            Self::Unavailable => tonic::Code::Unavailable,
            Self::TimedOut => tonic::Code::DeadlineExceeded,
            Self::Internal => tonic::Code::Internal,
        }
    }

    pub fn http(self) -> StatusCode {
        match self {
            Self::Invalid => StatusCode::BAD_REQUEST,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::Refused => StatusCode::CONFLICT,
            Self::Unauthenticated => StatusCode::UNAUTHORIZED,
            Self::Forbidden => StatusCode::FORBIDDEN,
            Self::Overloaded => StatusCode::TOO_MANY_REQUESTS,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Self::TimedOut => StatusCode::GATEWAY_TIMEOUT,
            Self::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}

/// The error for a fault in the request or its file.
pub fn invalid(cause: impl Display) -> Error {
    Code::Invalid.because(cause)
}

impl From<tonic::Code> for Code {
    fn from(code: tonic::Code) -> Self {
        match code {
            // tonic reports a message past the size limit as out of range.
            tonic::Code::InvalidArgument | tonic::Code::OutOfRange => Self::Invalid,
            tonic::Code::NotFound => Self::NotFound,
            tonic::Code::FailedPrecondition | tonic::Code::AlreadyExists => Self::Refused,
            tonic::Code::Unauthenticated => Self::Unauthenticated,
            tonic::Code::PermissionDenied => Self::Forbidden,
            tonic::Code::ResourceExhausted => Self::Overloaded,
            tonic::Code::Unavailable | tonic::Code::Aborted => Self::Unavailable,
            tonic::Code::DeadlineExceeded | tonic::Code::Cancelled => Self::TimedOut,
            _ => Self::Internal,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
}

impl Error {
    /// Whether the same call may succeed a little later.
    pub fn is_transient(&self) -> bool {
        matches!(self.code, Code::Overloaded | Code::Unavailable | Code::TimedOut)
    }

    /// Whether the fault lies with the replica that was asked, so that another may do better.
    pub fn is_replica_fault(&self) -> bool {
        self.is_transient() || matches!(self.code, Code::Internal | Code::Forbidden)
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        // A status that the other side sent has no source, and one that the transport made has.
        match std::iter::successors(status.source(), |cause| (*cause).source()).last() {
            Some(cause) => Code::Unavailable.because(format!("no answer: {cause}")),
            None => Code::from(status.code()).because(status.message()),
        }
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        Self::new(error.code.grpc(), error.message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { code: error.code.grpc().into(), message: error.message }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Code::from(tonic::Code::from(failure.code)).because(failure.message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_code_survives_a_hop() {
        use Code::*;
        for code in [
            Invalid,
            NotFound,
            Refused,
            Unauthenticated,
            Forbidden,
            Overloaded,
            Unavailable,
            TimedOut,
            Internal,
        ] {
            let error = code.because("the cause");
            assert_eq!(Error::from(Status::from(error.clone())), error);
            assert_eq!(Error::from(Failure::from(error.clone())), error);
        }
    }

    #[test]
    fn a_broken_connection_is_transient_and_names_its_cause() {
        let status = Status::from_error(Box::new(std::io::Error::other("broken pipe")));
        assert_eq!(Error::from(status), Code::Unavailable.because("no answer: broken pipe"));
    }
}
