//! Errors as `application/problem+json`: every cause, with its status and its code.

use std::fmt::Display;
use std::io;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use truekeeper_client::{Id, Problem, Source};
use truekeeper_control::ClientError;
use truekeeper_wire::{ErrorCode, Malformed};

pub const CONTENT_TYPE: &str = "application/problem+json";

const PATH_RULES: &str = "a path starts with /, holds no control character or one above U+FFEF, \
    has no part that is empty, `.` or `..`, and is not a built-in znode that cannot be changed";

#[derive(Debug)]
pub struct Refusal(pub Box<Problem>);

impl Refusal {
    pub fn new(status: StatusCode, code: &str, detail: impl Into<String>) -> Self {
        let (title, status) = (status.canonical_reason().unwrap_or_default(), status.as_u16());
        let (title, code, detail) = (title.into(), code.into(), detail.into());
        Self(Box::new(Problem { title, status, code, detail, ..Problem::default() }))
    }

    pub fn bad_request(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", detail)
    }

    pub fn forbidden(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", detail)
    }

    pub fn bad_credentials(detail: &str) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "bad_credentials", detail)
    }

    pub fn conflict(code: &str, detail: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, code, detail)
    }

    pub fn unavailable(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", detail)
    }

    pub fn busy(with: &str) -> Self {
        let detail = format!("this sidecar has all the {with} that it can take; try again");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "busy", detail)
    }

    pub fn node_lost(cause: io::Error) -> Self {
        if cause.kind() == io::ErrorKind::OutOfMemory {
            return Self::out_of_budget();
        }
        Self::unavailable(format!("the node does not serve: {cause}; /readyz may tell why"))
    }

    pub fn out_of_budget() -> Self {
        Self::busy("large requests and answers")
    }

    pub fn unanswered_write(cause: io::Error) -> Self {
        Self::outcome_unknown(format!("the node's answer is lost: {cause}"))
    }

    pub fn outcome_unknown(why: impl Display) -> Self {
        let detail = format!("the write may or may not take effect; {why}");
        Self::new(StatusCode::GATEWAY_TIMEOUT, "outcome_unknown", detail)
    }

    pub fn mismatch() -> Self {
        ClientError::Mismatch("the gateway's answer does not fit the request".into()).into()
    }

    pub fn too_old(oldest: i64) -> Self {
        let detail =
            format!("the history no longer goes back that far; it starts at zxid {oldest}");
        let mut refusal = Self::new(StatusCode::GONE, "too_old", detail);
        refusal.0.oldest = Some(Id(oldest));
        refusal
    }

    pub fn in_the_future() -> Self {
        let detail = "that timestamp is more than a second in the future";
        Self::new(StatusCode::BAD_REQUEST, "in_the_future", detail)
    }

    pub fn request_too_large(limit: usize) -> Self {
        let detail = format!("the request is over the limit of {limit} bytes");
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "request_too_large", detail)
    }

    pub fn answer_too_large(limit: u64) -> Self {
        let detail = format!("the answer would be over {limit} bytes; ask for less at once");
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, "answer_too_large", detail)
    }

    /// For one of ZooKeeper's errors about `path`.
    pub fn from_node(error: ErrorCode, path: &str, signed_in: bool) -> Self {
        use {ErrorCode as E, StatusCode as S};
        let denied = if signed_in { S::FORBIDDEN } else { S::UNAUTHORIZED };
        let about = |status, code, what: &str| Self::new(status, code, format!("{path}: {what}"));
        match error {
            E::NoNode => about(S::NOT_FOUND, "no_node", "no such znode"),
            E::NodeExists => about(S::CONFLICT, "node_exists", "the znode exists"),
            E::BadVersion => about(S::CONFLICT, "bad_version", "the znode has another version"),
            E::NotEmpty => about(S::CONFLICT, "not_empty", "the znode has children"),
            E::NoChildrenForEphemerals => {
                about(S::CONFLICT, "ephemeral_parent", "an ephemeral znode cannot have children")
            }
            E::QuotaExceeded => about(S::CONFLICT, "quota_exceeded", "it would pass a hard quota"),
            E::NoAuth => about(denied, "no_auth", "an ACL does not allow this request"),
            E::InvalidAcl => about(
                S::BAD_REQUEST,
                "invalid_acl",
                "the ACL is empty or malformed, or uses the auth scheme without credentials",
            ),
            E::BadArguments => Self::bad_request(format!("{path:?} is refused: {PATH_RULES}")),
            E::AuthFailed => Self::bad_credentials("the user's name is too long"),
            E::SessionClosedRequireAuth => {
                Self::new(denied, "auth_required", "this cluster serves only the users it knows")
            }
            E::SessionExpired => Self::new(
                S::GONE,
                "session_expired",
                "the session has expired or was closed, or its secret is wrong",
            ),
            _ => about(S::BAD_GATEWAY, "node_error", &format!("the node answered {error}")),
        }
    }

    /// A create fails with `NoNode` for want of the parent.
    pub fn of_create(mut self, path: &str) -> Self {
        if self.0.code == "no_node" {
            self.0.detail = format!("{path}: its parent does not exist");
        }
        self
    }

    pub fn with_sources(mut self, sources: Vec<Source>) -> Self {
        self.0.sources = sources;
        self
    }
}

impl From<ClientError> for Refusal {
    fn from(error: ClientError) -> Self {
        let detail = error.to_string();
        match error {
            ClientError::BadPath(_) => Self::bad_request(detail),
            ClientError::Mismatch(_) => Self::new(StatusCode::BAD_GATEWAY, "node_error", detail),
            ClientError::Unreachable(_) | ClientError::NotReady(_) | ClientError::TimedOut => {
                Self::unavailable(detail)
            }
        }
    }
}

impl From<Malformed> for Refusal {
    fn from(error: Malformed) -> Self {
        ClientError::Mismatch(error.to_string()).into()
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.0.status).expect("it came from a status");
        let mut response =
            (status, [(header::CONTENT_TYPE, CONTENT_TYPE)], Json(self.0)).into_response();
        if status == StatusCode::UNAUTHORIZED {
            let challenge = HeaderValue::from_static("Basic realm=\"truekeeper\"");
            response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
        }
        response
    }
}
