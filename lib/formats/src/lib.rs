//! Turns the bytes of a file into prints.
//!
//! [`Document::read`] splits a file into records without decoding a pixel. Each [`Record`] has a
//! [`Source`], which a gallery stores and a worker decodes. [`resolution::settle`] then decides the
//! print's resolution. Positions are pixels of the file as it is displayed, from its top left.

mod cursor;
mod document;
mod error;
mod exhibit;
pub mod finger;
mod iso;
mod limits;
pub mod manifest;
mod raster;
mod record;
pub mod resolution;
mod source;
mod transaction;
mod wsq;
mod xyt;

pub use document::{Document, stem};
pub use error::FormatError;
pub use limits::{MAX_FILE_BYTES, MAX_MINUTIAE, MAX_PIXELS, MAX_RECORDS, check_file_size};
pub use record::{Entry, Markup, Mirror, Overrides, Record, Skipped};
pub use resolution::Claim;
pub use source::{Content, Source};
pub use transaction::SubjectField;

type Result<T> = std::result::Result<T, FormatError>;
