//! Gives every gRPC call its context, a log line and its metrics.

use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use ridgeline_proto::{Context, peer, v1};
use tonic::Status;
use tonic::service::Routes;

use crate::metrics::{Metric, Metrics};

const CALLS: Metric = Metric("ridgeline_calls_total", "gRPC calls, by method and code.");
const CALL_SECONDS: Metric = Metric(
    "ridgeline_call_seconds",
    "Time to a gRPC call's answer, or to the start of its stream.",
);
/// These run all the time with no request behind them.
const BACKGROUND: [&str; 3] =
    ["/ridgeline.peer.Raft/", "/ridgeline.peer.Roster/", "/ridgeline.peer.Shards/Count"];

pub fn observed(routes: Routes, metrics: &Metrics) -> Routes {
    routes.into_axum_router().layer(from_fn_with_state(metrics.clone(), observe)).into()
}

/// Counts a call that is dropped before its answer, because its deadline passed or its caller left.
struct Unanswered<'a> {
    metrics: &'a Metrics,
    method: &'static str,
    deadline: Option<tokio::time::Instant>,
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        // The caller's own timer started a little earlier, and may be the one that ends the call.
        let soon = tokio::time::Instant::now() + Duration::from_millis(100);
        let is_late = self.deadline.is_some_and(|deadline| deadline <= soon);
        let code = if is_late { "DeadlineExceeded" } else { "Cancelled" };
        self.metrics.count(CALLS, &[("method", self.method), ("code", code)]);
    }
}

async fn observe(State(metrics): State<Metrics>, request: Request, next: Next) -> Response {
    // Only known paths become labels and log fields, since a caller chooses the path.
    let known = v1::METHODS.iter().chain(peer::METHODS).find(|path| **path == request.uri().path());
    let Some(&path) = known else { return next.run(request).await };
    let method = path.trim_start_matches("/ridgeline.");
    let context = Context::from_headers(request.headers());
    let (request_id, deadline) = (context.request_id.parse(), context.deadline);

    let serve = async {
        let start = Instant::now();
        let unanswered = Unanswered { metrics: &metrics, method, deadline };
        let mut response = next.run(request).await;
        std::mem::forget(unanswered);
        let status = Status::from_header_map(response.headers()).unwrap_or_else(|| Status::ok(""));
        let code = format!("{:?}", status.code());
        metrics.count(CALLS, &[("method", method), ("code", &code)]);
        metrics.time(CALL_SECONDS, &[("method", method)], start.elapsed());
        // A status message may name a subject, so it is not logged.
        let ms = start.elapsed().as_millis() as u64;
        if BACKGROUND.iter().any(|service| path.starts_with(service)) {
            tracing::trace!(method, code, ms, "answered");
        } else {
            tracing::info!(method, code, ms, "answered");
        }
        if let Ok(id) = request_id {
            response.headers_mut().insert(Context::ID_HEADER, id);
        }
        response
    };
    context.scope(serve).await
}
