//! The calls about the time, the cluster and its health. They need no credentials.

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use jiff::Timestamp;
use truekeeper_client::{Placement, Status, Time};

use super::extract::ZnodePath;
use super::{Refusal, Shared, metrics};

/// Show the time interval and its sources
#[utoipa::path(get, path = "/v1/time", tag = "cluster", responses(
    (status = 200, description = "The time is bounded", body = Time),
))]
pub async fn time(State(api): Shared) -> Result<Json<Time>, Refusal> {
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

/// Show the nodes, the shards and their leaders
#[utoipa::path(get, path = "/v1/status", tag = "cluster", responses(
    (status = 200, description = "As this node sees them", body = Status),
))]
pub async fn status(State(api): Shared) -> Result<Json<Status>, Refusal> {
    Ok(Json(api.node.status().await?))
}

/// Show which shard holds a path
#[utoipa::path(get, path = "/v1/where/{path}", tag = "cluster", responses(
    (status = 200, description = "Whether or not the znode exists", body = Placement),
))]
pub async fn placement(
    State(api): Shared,
    ZnodePath(path): ZnodePath,
) -> Result<Json<Placement>, Refusal> {
    Ok(Json(api.node.placement(path).await?))
}

/// Check that the sidecar runs
///
/// Fails only for what a restart of the sidecar would cure.
#[utoipa::path(get, path = "/healthz", tag = "cluster", responses(
    (status = 200, description = "It runs", body = String),
))]
pub async fn health(State(api): Shared) -> Result<&'static str, Refusal> {
    let ended = |_| Refusal::unavailable("the thread that keeps the time has ended");
    api.reports.has_changed().map(|_| "ok\n").map_err(ended)
}

/// Check that the node serves
#[utoipa::path(get, path = "/readyz", tag = "cluster", responses(
    (status = 200, description = "It serves", body = String),
))]
pub async fn readiness(State(api): Shared) -> Result<&'static str, Refusal> {
    api.time().map_err(Refusal::unavailable)?;
    match api.node.status().await? {
        Status { serving: true, .. } => Ok("ok\n"),
        Status { reason, .. } => {
            Err(Refusal::unavailable(reason.unwrap_or_else(|| "the node does not serve".into())))
        }
    }
}

/// Scrape the metrics of the node and the sidecar
///
/// A node that is down does not fail the scrape, since that is when the rest matters most.
#[utoipa::path(get, path = "/metrics", tag = "cluster", responses(
    (status = 200, description = "In the text format of Prometheus", body = String),
))]
pub async fn scrape(State(api): Shared) -> Result<impl IntoResponse, Refusal> {
    let node = api.node.metrics().await.ok();
    let own = metrics::render(&api, node.is_some()).map_err(|error| {
        Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", error.to_string())
    })?;
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], own + &node.unwrap_or_default()))
}
