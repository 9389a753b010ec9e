//! Turns an image into a template and its information quantity.

mod cancellation;
mod check;
mod extract;
mod inference;
mod input;
mod models;
mod segment;
pub mod service;

pub use check::{CheckError, DeviceCheck, Speed};
pub use extract::{ExtractError, Extractor, Inspection};
pub use inference::{Device, Runtime, silence_telemetry};
pub use input::{Content, Impression, Markup, Mirror};
pub use models::{ModelError, Models};
