//! Tokens' limits, restricted cases, and the audit trail's chains.

mod cases;
mod tokens;
mod trail;
