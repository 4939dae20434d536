//! Reads of the present and of the past.

use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use truekeeper_client::{AccessList, History, Id, Snapshot, When, Znode};
use truekeeper_wire::native::{Call, Depth};
use truekeeper_wire::{ErrorCode, Reply, Request};
use utoipa::IntoParams;

use super::convert;
use crate::http::extract::{NoParams, Params, ZnodePath, flag};
use crate::http::gateway::{Answered, Caller, Conversation};
use crate::http::{AT_HEADER, Refusal, Shared};

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ReadParams {
    /// Read the past: a zxid, an RFC 3339 time, or a span back from now such as `-5m`.
    #[param(value_type = String, example = "-1s")]
    at: Option<When>,
    /// Give the bytes alone.
    #[serde(deserialize_with = "flag")]
    raw: bool,
    /// Add the children's names. It needs no permission on them, and cannot go with `at`.
    #[serde(deserialize_with = "flag")]
    names: bool,
    /// Add the children, with their data.
    #[serde(deserialize_with = "flag")]
    children: bool,
    /// Add the whole subtree.
    #[serde(deserialize_with = "flag")]
    recursive: bool,
}

/// Read a znode, or a subtree at one timestamp
#[utoipa::path(get, path = "/v1/nodes/{path}", tag = "znodes", params(ReadParams), responses(
    (status = 200, description = "The znode",
        content((Snapshot = "application/json"), ("application/octet-stream"))),
    (status = 404), (status = 422),
))]
pub async fn read(
    State(api): Shared,
    caller: Caller,
    ZnodePath(path): ZnodePath,
    Params(params): Params<ReadParams>,
) -> Result<Response, Refusal> {
    let depth = match params {
        ReadParams { recursive: true, .. } => Depth::Subtree,
        ReadParams { children: true, .. } => Depth::Children,
        _ => Depth::Znode,
    };
    let only_names = params.names && depth == Depth::Znode;
    if params.raw && (params.names || depth != Depth::Znode) {
        return Err(Refusal::bad_request("raw cannot go with names, children or recursive"));
    }
    if only_names && params.at.is_some() {
        return Err(Refusal::bad_request("names cannot go with at; use children"));
    }
    let _turn = if depth == Depth::Znode { None } else { Some(api.bulk_turn().await?) };
    let mut node = api.gateway.begin(caller).await?;
    let snapshot = match only_names {
        true => with_names(&mut node, path).await?,
        false => snapshot(&mut node, path, depth, params.at).await?,
    };
    if !params.raw {
        return api.budget.json(&snapshot);
    }
    let headers = [
        (header::CONTENT_TYPE.as_str(), "application/octet-stream".into()),
        (header::CONTENT_DISPOSITION.as_str(), "attachment".into()),
        (header::CONTENT_SECURITY_POLICY.as_str(), "sandbox; default-src 'none'".into()),
        (AT_HEADER, snapshot.at.to_string()),
        ("truekeeper-version", snapshot.stat.version.to_string()),
    ];
    Ok((headers, api.budget.hold(snapshot.data.unwrap_or_default().0)?).into_response())
}

async fn snapshot(
    node: &mut Conversation,
    path: String,
    depth: Depth,
    at: Option<When>,
) -> Result<Snapshot, Refusal> {
    let call = Call::Read { path: path.clone(), depth, at: at.map(convert::when) };
    let Answered { zxid, result } = node.look(&call).await?;
    let versions = result.map_err(|code| node.refusal(code, &path))?;
    let mut znodes = versions.into_iter().filter_map(convert::znode);
    let Znode { path, data, stat } = znodes.next().ok_or_else(Refusal::mismatch)?;
    let descendants: Option<Vec<_>> = (depth != Depth::Znode).then(|| znodes.collect());
    let children = descendants.as_ref().map(|znodes| {
        let below = znodes.iter().map(|znode| znode.path[path.len()..].trim_start_matches('/'));
        below.filter(|rest| !rest.contains('/')).map(Into::into).collect()
    });
    Ok(Snapshot { path, data, stat, at: Id(zxid), children, descendants })
}

async fn with_names(node: &mut Conversation, path: String) -> Result<Snapshot, Refusal> {
    let reads = vec![
        Request::GetData { path: path.clone(), watch: false },
        Request::GetChildren { path: path.clone(), watch: false, with_stat: false },
    ];
    let (zxid, replies) = node.read_together(&path, reads).await?;
    let Ok([Reply::Data(data, stat), Reply::Children(mut names)]) = <[_; 2]>::try_from(replies)
    else {
        return Err(Refusal::mismatch());
    };
    names.sort_unstable();
    let (data, stat) = (convert::data(data), convert::stat(stat));
    Ok(Snapshot { path, data, stat, at: Id(zxid), children: Some(names), descendants: None })
}

/// Read a znode's ACL
#[utoipa::path(get, path = "/v1/acls/{path}", tag = "znodes", responses(
    (status = 200, description = "Its ACL", body = AccessList), (status = 404),
))]
pub async fn acl(
    State(api): Shared,
    caller: Caller,
    ZnodePath(path): ZnodePath,
    _: Params<NoParams>,
) -> Result<Response, Refusal> {
    let mut node = api.gateway.begin(caller).await?;
    node.sync().await?;
    match node.ask(&Request::GetAcl { path: path.clone() }).await?.result {
        Ok(Reply::Acl(acl, stat)) => {
            let acl = acl.into_iter().map(convert::grant).collect();
            api.budget.json(&AccessList { path, acl, stat: convert::stat(stat) })
        }
        Ok(_) => Err(Refusal::mismatch()),
        Err(code) => Err(node.refusal(code, &path)),
    }
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ChangeParams {
    /// Start after this: a zxid, an RFC 3339 time, or a span back from now such as `-5m`.
    #[param(value_type = String, example = "-1s")]
    pub after: Option<When>,
    /// Cover the whole subtree.
    #[serde(deserialize_with = "flag")]
    pub recursive: bool,
}

/// List what writes did to a znode
///
/// Without `after`, it starts with the oldest state that is still known. Changes that the client
/// may not read are left out.
#[utoipa::path(get, path = "/v1/history/{path}", tag = "znodes", params(ChangeParams), responses(
    (status = 200, description = "The changes", body = History), (status = 422),
))]
pub async fn history(
    State(api): Shared,
    caller: Caller,
    ZnodePath(path): ZnodePath,
    Params(ChangeParams { after, recursive }): Params<ChangeParams>,
) -> Result<Response, Refusal> {
    let _turn = api.bulk_turn().await?;
    let mut node = api.gateway.begin(caller).await?;
    let call = Call::Changes { path: path.clone(), recursive, after: after.map(convert::when) };
    let Answered { zxid, result } = node.look(&call).await?;
    let versions = result.map_err(|code| node.refusal(code, &path))?;
    if versions.is_empty() && !recursive {
        check_readable(&mut node, &path).await?;
    }
    let changes = versions.into_iter().map(convert::change).collect();
    api.budget.json(&History { path, changes, at: Id(zxid) })
}

/// Refuses a path that is invalid, or a znode that the client may not read.
pub(super) async fn check_readable(node: &mut Conversation, path: &str) -> Result<(), Refusal> {
    let call = Call::Read { path: path.into(), depth: Depth::Znode, at: None };
    match node.look(&call).await?.result {
        Ok(_) | Err(ErrorCode::NoNode) => Ok(()),
        Err(code) => Err(node.refusal(code, path)),
    }
}
