//! Locks, elections and groups. Each is a [`Queue`].

use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use tokio::sync::oneshot;
use tokio::time::Instant;
use truekeeper_client::{Election, Group, Id, Lock, Member};
use utoipa::IntoParams;

use super::queue::{Kind, Place, Queue, Standing};
use crate::http::extract::{NoParams, Params, ZnodePath, flag, span};
use crate::http::gateway::Caller;
use crate::http::openapi::RawBytes;
use crate::http::{Api, Refusal, Shared};

/// Each waiter reads every member's data.
const MAX_DATA_BYTES: usize = 4096;
const MAX_WAIT: Duration = Duration::from_secs(3600);

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct WaitParams {
    /// How long to wait, up to 1h. The session lives meanwhile. The default is not to wait.
    #[serde(deserialize_with = "span")]
    #[param(value_type = String, example = "10ms")]
    wait: Option<Duration>,
    /// Keep the place in the queue when the wait ends. Its turn may then come between requests.
    #[serde(deserialize_with = "flag")]
    stay: bool,
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct LeaveParams {
    /// The `claim` of the answer that gave the place. However late this request then arrives, it
    /// cannot undo a later one.
    #[param(value_type = Id)]
    claim: Option<Id>,
}

type Outcome = Result<Member, Refusal>;

async fn come_first(
    api: &Api,
    caller: Caller,
    path: String,
    WaitParams { wait, stay }: WaitParams,
    body: Body,
) -> Result<Json<Member>, Refusal> {
    let (session, wait) = (Id(caller.require_session()?.id), wait.unwrap_or_default());
    if wait > MAX_WAIT {
        return Err(Refusal::bad_request("wait is at most 1h"));
    }
    let (data, deadline) = (api.budget.read(body, MAX_DATA_BYTES).await?, Instant::now() + wait);
    let mut queue = Queue::new(api.gateway.begin_waiting(caller).await?, path);
    let (mut client, outcome) = oneshot::channel();
    // It outlives a client that hangs up, whose place would otherwise block all behind it.
    tokio::spawn(async move {
        let contest = async {
            let own = queue.enter(session, Kind::Lock, data).await?;
            wait_for_turn(&mut queue, &own, deadline, stay, &mut client).await
        };
        let outcome = contest.await.map_err(|refusal| queue.interrupted(refusal));
        client.send(outcome).ok();
    });
    outcome.await.expect("the task always answers").map(Json)
}

async fn wait_for_turn(
    queue: &mut Queue,
    own: &Place,
    deadline: Instant,
    stay: bool,
    client: &mut oneshot::Sender<Outcome>,
) -> Outcome {
    loop {
        match queue.standing(own).await? {
            Standing::First(member) => {
                if client.is_closed() && own.is_new() && !stay {
                    queue.delete(own).await?;
                }
                return Ok(member);
            }
            Standing::Behind { previous, .. }
                if Instant::now() < deadline && !client.is_closed() =>
            {
                queue.wait(own, &previous, deadline, client.closed()).await?;
            }
            Standing::Behind { holder, previous } => {
                if stay || queue.give_up(own, &previous).await? {
                    let detail = format!("{}: session {holder} holds it", queue.path);
                    return Err(Refusal::conflict("held", detail));
                }
            }
        }
    }
}

async fn withdraw(
    api: &Api,
    caller: Caller,
    path: String,
    LeaveParams { claim }: LeaveParams,
) -> Result<StatusCode, Refusal> {
    let session = Id(caller.require_session()?.id);
    Queue::new(api.gateway.begin(caller).await?, path).leave(session, claim).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn show<T: serde::Serialize>(
    api: &Api,
    caller: Caller,
    path: String,
    body: fn(Vec<Member>, Id) -> T,
) -> Result<Response, Refusal> {
    let _turn = api.bulk_turn().await?;
    let (places, at) = Queue::new(api.gateway.begin(caller).await?, path).places().await?;
    api.budget.json(&body(places.into_iter().map(|place| place.member).collect(), at))
}

fn take_first(members: &mut Vec<Member>) -> Option<Member> {
    (!members.is_empty()).then(|| members.remove(0))
}

/// Take a lock
#[utoipa::path(post, path = "/v1/locks/{path}", tag = "recipes", params(WaitParams),
    request_body(content = Option<RawBytes>, content_type = "application/octet-stream"),
    responses(
        (status = 200, description = "The session holds it", body = Member),
        (status = 409), (status = 422), (status = 504),
    ),
)]
pub async fn lock(
    State(api): Shared,
    caller: Caller,
    ZnodePath(path): ZnodePath,
    Params(params): Params<WaitParams>,
    body: Body,
) -> Result<Json<Member>, Refusal> {
    come_first(&api, caller, path, params, body).await
}

/// Release a lock, or leave its queue
#[utoipa::path(delete, path = "/v1/locks/{path}", tag = "recipes", params(LeaveParams),
    responses(
        (status = 204, description = "The session has no place there now"),
        (status = 409), (status = 422), (status = 504),
    ),
)]
pub async fn unlock(
    State(api): Shared,
    caller: Caller,
    ZnodePath(path): ZnodePath,
    Params(params): Params<LeaveParams>,
) -> Result<StatusCode, Refusal> {
    withdraw(&api, caller, path, params).await
}

/// Show who holds a lock, and who waits
#[utoipa::path(get, path = "/v1/locks/{path}", tag = "recipes", responses(
    (status = 200, description = "Its state", body = Lock), (status = 422),
))]
pub async fn show_lock(
    State(api): Shared,
    caller: Caller,
    ZnodePath(path): ZnodePath,
    _: Params<NoParams>,
) -> Result<Response, Refusal> {
    show(&api, caller, path, |mut waiting, at| Lock {
        holder: take_first(&mut waiting),
        waiting,
        at,
    })
    .await
}

/// Run for leader, or change the leader's data
#[utoipa::path(post, path = "/v1/elections/{path}", tag = "recipes", params(WaitParams),
    request_body(content = Option<RawBytes>, content_type = "application/octet-stream"),
    responses(
        (status = 200, description = "The session leads", body = Member),
        (status = 409), (status = 422), (status = 504),
    ),
)]
pub async fn campaign(
    State(api): Shared,
    caller: Caller,
    ZnodePath(path): ZnodePath,
    Params(params): Params<WaitParams>,
    body: Body,
) -> Result<Json<Member>, Refusal> {
    come_first(&api, caller, path, params, body).await
}

/// Stop leading, or stop being a candidate
#[utoipa::path(delete, path = "/v1/elections/{path}", tag = "recipes", params(LeaveParams),
    responses(
        (status = 204, description = "The session has no place there now"),
        (status = 409), (status = 422), (status = 504),
    ),
)]
pub async fn resign(
    State(api): Shared,
    caller: Caller,
    ZnodePath(path): ZnodePath,
    Params(params): Params<LeaveParams>,
) -> Result<StatusCode, Refusal> {
    withdraw(&api, caller, path, params).await
}

/// Show who leads, and who is next
#[utoipa::path(get, path = "/v1/elections/{path}", tag = "recipes", responses(
    (status = 200, description = "Its state", body = Election), (status = 422),
))]
pub async fn show_election(
    State(api): Shared,
    caller: Caller,
    ZnodePath(path): ZnodePath,
    _: Params<NoParams>,
) -> Result<Response, Refusal> {
    show(&api, caller, path, |mut candidates, at| Election {
        leader: take_first(&mut candidates),
        candidates,
        at,
    })
    .await
}

/// Join a group, or change the member's data
#[utoipa::path(put, path = "/v1/groups/{path}", tag = "recipes",
    request_body(content = Option<RawBytes>, content_type = "application/octet-stream"),
    responses(
        (status = 200, description = "The session is a member", body = Member),
        (status = 409), (status = 422), (status = 504),
    ),
)]
pub async fn join(
    State(api): Shared,
    caller: Caller,
    ZnodePath(path): ZnodePath,
    _: Params<NoParams>,
    body: Body,
) -> Result<Json<Member>, Refusal> {
    let session = Id(caller.require_session()?.id);
    let data = api.budget.read(body, MAX_DATA_BYTES).await?;
    let mut queue = Queue::new(api.gateway.begin(caller).await?, path);
    let entered = queue.enter(session, Kind::Group, data).await;
    entered.map(|place| Json(place.member)).map_err(|refusal| queue.interrupted(refusal))
}

/// Leave a group
#[utoipa::path(delete, path = "/v1/groups/{path}", tag = "recipes", params(LeaveParams),
    responses(
        (status = 204, description = "The session has no place there now"),
        (status = 409), (status = 422), (status = 504),
    ),
)]
pub async fn leave(
    State(api): Shared,
    caller: Caller,
    ZnodePath(path): ZnodePath,
    Params(params): Params<LeaveParams>,
) -> Result<StatusCode, Refusal> {
    withdraw(&api, caller, path, params).await
}

/// List a group's members
#[utoipa::path(get, path = "/v1/groups/{path}", tag = "recipes", responses(
    (status = 200, description = "Its state", body = Group), (status = 422),
))]
pub async fn show_group(
    State(api): Shared,
    caller: Caller,
    ZnodePath(path): ZnodePath,
    _: Params<NoParams>,
) -> Result<Response, Refusal> {
    show(&api, caller, path, |members, at| Group { members, at }).await
}
