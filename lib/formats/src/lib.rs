//! Turns the bytes of a file into prints.
//!
//! [`Document::read`] splits a file into records without decoding a pixel. Each [`Record`] has a
//! [`Source`], which a gallery stores and a worker decodes. [`resolution::settle`] then decides the
//! print's resolution. Positions are pixels of the file as it is displayed, from its top left.

mod claim;
mod cursor;
mod document;
mod error;
mod exhibit;
mod fields;
pub mod finger;
mod foreign;
mod huffman;
mod iso;
mod limits;
pub mod manifest;
mod markup;
mod minutiae;
mod raster;
mod record;
pub mod resolution;
mod source;
mod transaction;
mod wsq;

pub use claim::Claim;
pub use document::{Document, stem};
pub use error::FormatError;
pub use limits::{MAX_FILE_BYTES, MAX_MINUTIAE, MAX_PIXELS, MAX_RECORDS, check_file_size};
pub use markup::{Markup, Mirror};
pub use record::{Bounds, Entry, Overrides, Record, Skipped, Slap};
pub use source::{Content, Source};
pub use transaction::{Envelope, SubjectField};
