//! Why a file or a record cannot be used.

use std::fmt::Display;

pub(crate) type Result<T> = std::result::Result<T, FormatError>;

/// Always a fault of the input. Its `Display` is one line for the user, without the file's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error("the file is empty")]
    Empty,
    #[error(
        "not a known format: expected an image (PNG, JPEG, TIFF, BMP, PNM, WSQ, JPEG 2000), an \
         ANSI/NIST-ITL transaction, an ISO/IEC 19794 or INCITS 378 record, or NBIS minutiae"
    )]
    Unrecognised,
    #[error("the {0} is truncated")]
    Truncated(&'static str),
    #[error("the {0} is damaged: {1}")]
    Damaged(&'static str, String),
    /// Sound, but in a form that is not read.
    #[error("{0}")]
    Unsupported(String),
    /// Past one of the limits.
    #[error("{0}")]
    TooLarge(String),
    /// Readable, but with no print to work on.
    #[error("{0}")]
    NoPrint(String),
    #[error("{0}; give the resolution with --ppi")]
    Resolution(String),
    /// A value that the user gave.
    #[error("{0}")]
    BadValue(String),
}

impl FormatError {
    pub(crate) fn damaged(what: &'static str, how: impl Display) -> Self {
        Self::Damaged(what, how.to_string().split_whitespace().collect::<Vec<_>>().join(" "))
    }
}
