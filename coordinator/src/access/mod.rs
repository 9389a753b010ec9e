//! Who may call, and the record of what they did.

pub mod audit;
pub mod caller;
pub mod sessions;
pub mod tokens;
