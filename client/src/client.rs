//! Sends requests, and turns answers into values or errors.

use std::fmt;
use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response, Url};
use serde::de::DeserializeOwned;

use crate::{Problem, SESSION_HEADER, Session};

/// A sidecar gives up on its node before this.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(15);

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{0:?} is not a sidecar's URL; it must start with http://, as in http://127.0.0.1:8080"
    )]
    BadServer(String),
    #[error(
        "{0:?} is not a znode path, which starts with /, holds no control character, \
         and has no part that is empty, `.` or `..`"
    )]
    BadPath(String),
    #[error("cannot reach {server}")]
    Unreachable { server: Url, source: reqwest::Error },
    #[error("the sidecar did not start the watch within {TIMEOUT:?}")]
    Silent,
    #[error("this call needs a client from `Client::in_session`")]
    NoSession,
    #[error("no heartbeat was confirmed in time, so the session may expire")]
    SessionInDoubt,
    /// The sidecar answered with an error.
    #[error("{}", .0.detail)]
    Refused(Box<Problem>),
    #[error("{server} answered {status}, but not as a TrueKeeper sidecar of this release does")]
    Unexpected { server: Url, status: reqwest::StatusCode, source: serde_json::Error },
}

impl Error {
    /// The sidecar's name for the cause, such as `no_node` or `bad_version`.
    pub fn code(&self) -> Option<&str> {
        if let Self::Refused(problem) = self { Some(&problem.code) } else { None }
    }

    /// Whether a write that ended so may have taken effect, or may yet.
    pub fn is_outcome_unknown(&self) -> bool {
        match self {
            Self::Unreachable { source, .. } => !source.is_connect(),
            Self::Unexpected { .. } => true,
            _ => matches!(self.code(), Some("outcome_unknown" | "node_error")),
        }
    }

    /// Whether the cause is an outage, and not the request.
    pub fn may_pass(&self) -> bool {
        match self {
            Self::Refused(problem) => problem.status >= 500,
            Self::Unexpected { status, .. } => status.is_server_error(),
            _ => matches!(self, Self::Unreachable { .. } | Self::Silent),
        }
    }
}

#[derive(Clone)]
enum Login {
    User { name: String, password: String },
    AdminToken(String),
}

/// Calls one sidecar. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    server: Url,
    login: Option<Login>,
    pub(crate) session: Option<Session>,
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Client").field("server", &self.server).finish_non_exhaustive()
    }
}

impl Client {
    /// For an `http://` URL. It uses no proxy, follows no redirect, and gives a call 15 s.
    pub fn new(server: &str) -> Result<Self, Error> {
        let server = parse(server, &["http"])?;
        let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        match builder.no_proxy().build() {
            Ok(http) => Ok(Self { http, server, login: None, session: None }),
            Err(source) => Err(Error::Unreachable { server, source }),
        }
    }

    /// With your own HTTP client: for `https://` or a proxy.
    pub fn with_http(server: &str, http: reqwest::Client) -> Result<Self, Error> {
        Ok(Self { http, server: parse(server, &["http", "https"])?, login: None, session: None })
    }

    /// A client whose calls have a `digest` identity, and a `sasl` one if the cluster knows the user.
    pub fn as_user(&self, user: &str, password: &str) -> Self {
        let login = Login::User { name: user.into(), password: password.into() };
        Self { login: Some(login), ..self.clone() }
    }

    /// A client whose calls carry the admin token in place of a user. It passes no ACL.
    pub fn as_admin(&self, token: &str) -> Self {
        Self { login: Some(Login::AdminToken(token.into())), ..self.clone() }
    }

    /// A client whose calls are part of the session, which may have been opened on any node.
    pub fn in_session(&self, session: &Session) -> Self {
        Self { session: Some(session.clone()), ..self.clone() }
    }

    /// A request to `/v1/` and then `parts`.
    pub(crate) fn request<'a>(
        &self,
        method: Method,
        parts: impl IntoIterator<Item = &'a str>,
    ) -> RequestBuilder {
        let mut url = self.server.clone();
        url.path_segments_mut()
            .expect("HTTP URLs have paths")
            .pop_if_empty()
            .push("v1")
            .extend(parts);
        let request = self.http.request(method, url).timeout(TIMEOUT);
        let mut request = match &self.login {
            Some(Login::User { name, password }) => request.basic_auth(name, Some(password)),
            Some(Login::AdminToken(token)) => request.bearer_auth(token),
            None => request,
        };
        if let Some(session) = &self.session {
            request = request.header(SESSION_HEADER, &session.secret);
        }
        request
    }

    /// A request to `/v1/CALL/PATH`.
    pub(crate) fn about(
        &self,
        method: Method,
        call: &str,
        path: &str,
    ) -> Result<RequestBuilder, Error> {
        // A URL would lose these parts, and so name another znode.
        let survives =
            |part: &str| !matches!(part, "" | "." | "..") && !part.contains(char::is_control);
        match path.strip_prefix('/') {
            Some(rest) if rest.is_empty() || rest.split('/').all(survives) => {
                Ok(self.request(method, [call].into_iter().chain(rest.split('/'))))
            }
            _ => Err(Error::BadPath(path.to_owned())),
        }
    }

    /// The response, if it is a success.
    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Response, Error> {
        let response = request.send().await.map_err(|source| self.unreachable(source))?;
        if response.status().is_success() {
            return Ok(response);
        }
        Err(Error::Refused(self.body(response).await?))
    }

    pub(crate) async fn json<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
    ) -> Result<T, Error> {
        self.body(self.send(request).await?).await
    }

    async fn body<T: DeserializeOwned>(&self, response: Response) -> Result<T, Error> {
        let status = response.status();
        self.decode(status, &response.bytes().await.map_err(|source| self.unreachable(source))?)
    }

    pub(crate) fn decode<T: DeserializeOwned>(
        &self,
        status: reqwest::StatusCode,
        json: &[u8],
    ) -> Result<T, Error> {
        let unexpected = |source| Error::Unexpected { server: self.server.clone(), status, source };
        serde_json::from_slice(json).map_err(unexpected)
    }

    fn unreachable(&self, source: reqwest::Error) -> Error {
        Error::Unreachable { server: self.server.clone(), source: source.without_url() }
    }
}

fn parse(server: &str, schemes: &[&str]) -> Result<Url, Error> {
    let url = Url::parse(server).ok().filter(|url| schemes.contains(&url.scheme()));
    url.ok_or_else(|| Error::BadServer(server.to_owned()))
}
