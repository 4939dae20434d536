//! Errors as `application/problem+json`.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use truekeeper_client::{Problem, Source};
use truekeeper_control::ClientError;

pub struct Refusal {
    status: StatusCode,
    detail: String,
    sources: Vec<Source>,
}

impl Refusal {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into(), sources: Vec::new() }
    }

    pub fn unavailable(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }

    pub fn with_sources(self, sources: Vec<Source>) -> Self {
        Self { sources, ..self }
    }
}

impl From<ClientError> for Refusal {
    fn from(error: ClientError) -> Self {
        let status = match error {
            ClientError::BadPath(_) => StatusCode::BAD_REQUEST,
            ClientError::Mismatch(_) => StatusCode::BAD_GATEWAY,
            ClientError::Unreachable(_) | ClientError::NotReady(_) | ClientError::TimedOut => {
                StatusCode::SERVICE_UNAVAILABLE
            }
        };
        Self::new(status, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self { status, detail, sources } = self;
        let title = status.canonical_reason().unwrap_or_default().to_owned();
        let problem = Problem { title, status: status.as_u16(), detail, sources };
        (status, [(header::CONTENT_TYPE, "application/problem+json")], Json(problem))
            .into_response()
    }
}
