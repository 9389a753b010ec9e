//! The coordinator: the public API, and the services behind it.
//!
//! Each folder uses only those below it:
//!
//! | Folder | Holds |
//! |---|---|
//! | `api` | gRPC, HTTP and the console, and the roles that each method needs |
//! | `jobs` | Membership, placement, re-enrolment, backup, purge, duplicates and the unsolved file's schedule |
//! | `transactions` | Replies to other systems' transactions, and exports |
//! | `casework` | Cases and their record, erasure, corrections and the unsolved file |
//! | `gallery` | Enrolment, search, deletes and calibration |
//! | `cluster` | The way to shard nodes, workers and the other coordinators |
//! | `access` | Tokens, sessions and the audit trail |
//! | `metastore` | The replicated records of nodes, galleries and models |

mod access;
mod api;
mod casework;
mod cluster;
mod coordinator;
mod gallery;
mod jobs;
mod metastore;
mod transactions;
mod uploads;

pub use access::tokens::new_secret;
pub use api::{grpc, http};
pub use coordinator::{Coordinator, Settings};
pub use gallery::calibrate::MIN_PRINTS as MIN_CALIBRATION_PRINTS;
pub use metastore::names::print_id;
pub use metastore::store::KeyValues;
