//! The public API. `methods` lists what it offers, and [`grpc`] and [`http`] carry the calls.

pub mod grpc;
mod guard;
pub mod http;
mod methods;
