//! Sessions. They are ZooKeeper's own, and any request that names one is its heartbeat.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use truekeeper_client::{Ephemerals, Id, Session};
use truekeeper_wire::{Reply, Request};
use utoipa::IntoParams;

use crate::http::extract::{NoParams, Params, span};
use crate::http::gateway::Caller;
use crate::http::{Refusal, Shared};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct OpenParams {
    /// How long it lives without a heartbeat. It is kept between 1s and 120s. The default is 10s.
    #[serde(deserialize_with = "span")]
    #[param(value_type = String, example = "30s")]
    timeout: Option<Duration>,
}

/// Open a session
#[utoipa::path(post, path = "/v1/sessions", tag = "sessions", params(OpenParams), responses(
    (status = 201, description = "It can be used on any node", body = Session),
))]
pub async fn open_session(
    State(api): Shared,
    caller: Caller,
    Params(OpenParams { timeout }): Params<OpenParams>,
) -> Result<(StatusCode, Json<Session>), Refusal> {
    // The handshake itself takes no credentials, so a cluster that wants them is asked first.
    api.gateway.begin(Caller { session: None, ..caller }).await?.ask(&Request::WhoAmI).await?;
    let millis = timeout.unwrap_or(DEFAULT_TIMEOUT).as_millis().try_into().unwrap_or(i32::MAX);
    let opened = api.gateway.open_session(millis).await?;
    let (id, secret) = (Id(opened.id), opened.reveal());
    Ok((StatusCode::CREATED, Json(Session { id, secret, timeout_ms: opened.timeout_ms })))
}

/// Keep the session alive
#[utoipa::path(put, path = "/v1/sessions/current", tag = "sessions", responses(
    (status = 204, description = "It lives for its timeout from when this request was sent"),
))]
pub async fn heartbeat(
    State(api): Shared,
    caller: Caller,
    _: Params<NoParams>,
) -> Result<StatusCode, Refusal> {
    caller.require_session()?;
    api.gateway.begin(caller).await.map(|_| StatusCode::NO_CONTENT)
}

/// List the session's ephemeral znodes
#[utoipa::path(get, path = "/v1/sessions/current", tag = "sessions", responses(
    (status = 200, description = "The session lives", body = Ephemerals),
))]
pub async fn list_ephemerals(
    State(api): Shared,
    caller: Caller,
    _: Params<NoParams>,
) -> Result<Response, Refusal> {
    let id = Id(caller.require_session()?.id);
    let mut node = api.gateway.begin(caller).await?;
    let listed = node.ask(&Request::GetEphemerals { prefix: "/".into() }).await?.result;
    let Reply::Children(mut ephemerals) = listed.map_err(|code| node.refusal(code, "/"))? else {
        return Err(Refusal::mismatch());
    };
    ephemerals.sort_unstable();
    api.budget.json(&Ephemerals { id, ephemerals })
}

/// Close the session, and delete its ephemeral znodes
#[utoipa::path(delete, path = "/v1/sessions/current", tag = "sessions", responses(
    (status = 204, description = "It has ended"), (status = 504),
))]
pub async fn close_session(
    State(api): Shared,
    caller: Caller,
    _: Params<NoParams>,
) -> Result<StatusCode, Refusal> {
    caller.require_session()?;
    let mut node = api.gateway.begin(caller).await?;
    let closed = node.write(&Request::CloseSession).await?.result;
    closed.map(|_| StatusCode::NO_CONTENT).map_err(|code| node.refusal(code, "/"))
}
