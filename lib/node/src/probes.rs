//! Liveness, readiness and metrics over HTTP. They reach no data, so they need no token.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

use crate::directory::Directory;
use crate::metrics::{Metric, Metrics};

const READY: Metric =
    Metric("ridgeline_ready", "1 when the node has caught up and is not stopping.");

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn probes(directory: Arc<Directory>, metrics: Metrics) -> Router {
    let is_ready = move || directory.own().ready;
    metrics.on_scrape({
        let is_ready = is_ready.clone();
        move |metrics| metrics.set(READY, &[], is_ready().into())
    });
    let readiness = async move || match is_ready() {
        true => (StatusCode::OK, "ready\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
    };
    let scrape = async move || ([(CONTENT_TYPE, OPEN_METRICS)], metrics.scrape());
    Router::new()
        // Liveness ignores loading and quorum, so that a long recovery is not killed.
        .route("/livez", get(async || "alive\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(scrape))
}
