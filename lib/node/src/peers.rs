//! Keeps calls that are meant for another cluster or another node away from the internal services.
//!
//! Mutual TLS has by then shown that the caller holds the cluster's certificate. These checks catch
//! honest mistakes: two clusters under one authority, or an address that passed to a new node.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use ridgeline_proto::link::{CLUSTER_HEADER, NODE_HEADER};
use ridgeline_proto::{Code, Result, id_text};
use tonic::Status;
use tonic::service::Routes;

use crate::directory::Directory;

const ANNOUNCE: &str = "/ridgeline.peer.Roster/Announce";

pub fn peers_only(routes: Routes, directory: Arc<Directory>) -> Routes {
    routes.into_axum_router().layer(from_fn_with_state(directory, guard)).into()
}

/// The cluster that a calling peer says it is in.
pub fn caller_cluster(headers: &HeaderMap) -> Option<u64> {
    number(headers, CLUSTER_HEADER)
}

async fn guard(State(directory): State<Arc<Directory>>, request: Request, next: Next) -> Response {
    match admit(&directory, request.uri().path(), request.headers()) {
        Ok(()) => next.run(request).await,
        Err(error) => Status::from(error).into_http(),
    }
}

fn admit(directory: &Directory, path: &str, headers: &HeaderMap) -> Result<()> {
    match (directory.cluster().map(|cluster| cluster.id), caller_cluster(headers)) {
        (Some(ours), Some(theirs)) if ours != theirs => Err(Code::Forbidden.because(format!(
            "the caller is of cluster {}, and the node it called is of cluster {}",
            id_text(theirs),
            id_text(ours)
        ))),
        _ if path == ANNOUNCE => Ok(()),
        (_, None) => Err(Code::Forbidden.because("the caller names no cluster")),
        (None, _) => Err(Code::Unavailable.because("the node has not joined its cluster yet")),
        _ if number(headers, NODE_HEADER) == Some(directory.own_id()) => Ok(()),
        _ => Err(Code::Unavailable.because("another node now has the address that was called")),
    }
}

fn number(headers: &HeaderMap, name: &str) -> Option<u64> {
    headers.get(name)?.to_str().ok()?.parse().ok()
}
