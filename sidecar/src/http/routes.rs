//! The calls.

use std::sync::Arc;

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use jiff::Timestamp;
use truekeeper_client::{Placement, Status, Time};

use super::problem::Refusal;
use super::{Api, metrics};

type Shared = State<Arc<Api>>;

pub fn router(api: Arc<Api>) -> Router {
    let calls =
        "the calls are /v1/time, /v1/status, /v1/where/PATH, /healthz, /readyz and /metrics";
    Router::new()
        .route("/v1/time", get(time))
        .route("/v1/status", get(status))
        .route("/v1/where/", get(|api| placement(api, Ok(Path(String::new())))))
        .route("/v1/where/{*path}", get(placement))
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .route("/metrics", get(scrape))
        .fallback(async move || {
            Refusal::new(StatusCode::NOT_FOUND, format!("no such call; {calls}"))
        })
        .method_not_allowed_fallback(async || {
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "this call takes GET")
        })
        .with_state(api)
}

async fn time(State(api): Shared) -> Result<Json<Time>, Refusal> {
    let report = api.reports.borrow().clone();
    let interval = match api.time() {
        Ok(interval) => interval,
        Err(why) => return Err(Refusal::unavailable(why).with_sources(report.sources)),
    };
    let timestamp = |time| Timestamp::UNIX_EPOCH + jiff::SignedDuration::from_nanos(time);
    Ok(Json(Time {
        earliest: timestamp(interval.earliest),
        latest: timestamp(interval.latest),
        width_ns: interval.latest.abs_diff(interval.earliest),
        reference: api.reference,
        faults: report.faults,
        sources: report.sources,
    }))
}

async fn status(State(api): Shared) -> Result<Json<Status>, Refusal> {
    Ok(Json(api.node.status().await?))
}

async fn placement(
    State(api): Shared,
    path: Result<Path<String>, PathRejection>,
) -> Result<Json<Placement>, Refusal> {
    let Path(path) = path.map_err(|error| Refusal::new(error.status(), error.body_text()))?;
    Ok(Json(api.node.placement(format!("/{path}")).await?))
}

/// Fails only for what a restart of the sidecar would cure.
async fn health(State(api): Shared) -> Result<&'static str, Refusal> {
    let ended = |_| Refusal::unavailable("the thread that keeps the time has ended");
    api.reports.has_changed().map(|_| "ok\n").map_err(ended)
}

async fn readiness(State(api): Shared) -> Result<&'static str, Refusal> {
    api.time().map_err(Refusal::unavailable)?;
    match api.node.status().await? {
        Status { serving: true, .. } => Ok("ok\n"),
        Status { reason, .. } => {
            Err(Refusal::unavailable(reason.unwrap_or_else(|| "the node does not serve".into())))
        }
    }
}

/// A node that is down does not fail the scrape, since that is when the rest matters most.
async fn scrape(State(api): Shared) -> Result<impl IntoResponse, Refusal> {
    let node = api.node.metrics().await.ok();
    let own = metrics::render(&api, node.is_some())
        .map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], own + &node.unwrap_or_default()))
}
