//! Accepts connections, with limits on how many there are and how long one may sit idle.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::Request;
use axum::http::{HeaderValue, header};
use axum::response::IntoResponse;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use rustix::net::sockopt;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;
use truekeeper_tls::Credentials;

use super::{Site, admin, guard};

/// For each port. Further connections wait in the kernel's backlog.
const MAX_CONNECTIONS: u64 = 4096;
/// For a client that takes no more bytes, or has vanished.
const STALL_MILLIS: u32 = 10_000;
/// A client that waits for a lock is sent nothing, while its session is kept alive. Only probes
/// show that its host has died.
const FIRST_PROBE: Duration = Duration::from_secs(5);
const PROBE_INTERVAL: Duration = Duration::from_secs(1);
/// For a handshake, and for the head of each request.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEAD_BYTES: usize = 64 << 10;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
const RELOAD_INTERVAL: Duration = Duration::from_secs(10);

/// The connection that a request came on.
#[derive(Clone, Copy)]
pub struct Peer {
    pub address: SocketAddr,
    pub to_loopback: bool,
    pub secure: bool,
}

/// How many connections each port takes. It raises the limit on open files as far as it may, and
/// leaves enough of them for the clock: there are two ports, and a request may need a second socket.
pub fn connection_limit() -> usize {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).ok();
    let files = getrlimit(Resource::Nofile).current;
    files.map_or(MAX_CONNECTIONS, |files| (files / 6).min(MAX_CONNECTIONS)) as usize
}

/// The certificate in a folder, read again from time to time so that it can be renewed.
pub struct Tls {
    folder: PathBuf,
    acceptor: TlsAcceptor,
    checked: Instant,
}

impl Tls {
    pub fn load(folder: PathBuf) -> Result<Self, truekeeper_tls::Error> {
        let acceptor = Arc::new(Credentials::load(&folder)?.server()?).into();
        Ok(Self { folder, acceptor, checked: Instant::now() })
    }

    fn acceptor(&mut self) -> TlsAcceptor {
        if self.checked.elapsed() >= RELOAD_INTERVAL {
            self.checked = Instant::now();
            match Self::load(self.folder.clone()) {
                Ok(reloaded) => *self = reloaded,
                Err(error) => tracing::warn!(%error, "keeping the last good certificate"),
            }
        }
        self.acceptor.clone()
    }
}

pub async fn serve(listener: TcpListener, mut tls: Option<Tls>, site: Arc<Site>) {
    let slots = Arc::new(Semaphore::new(site.max_connections));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((stream, _)) => {
                let served = connection(stream, tls.as_mut().map(Tls::acceptor), site.clone());
                tokio::spawn(async move {
                    if let Err(error) = served.await {
                        tracing::debug!(%error, "lost an HTTP connection");
                    }
                    drop(slot);
                });
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept an HTTP connection");
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
        }
    }
}

async fn connection(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    site: Arc<Site>,
) -> Result<(), axum::BoxError> {
    stream.set_nodelay(true)?;
    sockopt::set_tcp_user_timeout(&stream, STALL_MILLIS)?;
    sockopt::set_tcp_keepidle(&stream, FIRST_PROBE)?;
    sockopt::set_tcp_keepintvl(&stream, PROBE_INTERVAL)?;
    sockopt::set_socket_keepalive(&stream, true)?;
    let to_loopback = stream.local_addr()?.ip().to_canonical().is_loopback();
    let peer = Peer { address: stream.peer_addr()?, to_loopback, secure: tls.is_some() };
    let Some(tls) = tls else { return Ok(answer(stream, peer, &site).await?) };
    // Boxed, so that plain connections do not pay for its size.
    Box::pin(async {
        let stream = tokio::time::timeout(IDLE_TIMEOUT, tls.accept(stream)).await??;
        Ok(answer(stream, peer, &site).await?)
    })
    .await
}

async fn answer(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    peer: Peer,
    site: &Site,
) -> hyper::Result<()> {
    let service = service_fn(|mut request: Request<Incoming>| async move {
        request.extensions_mut().insert(peer);
        let (headers, token_file) = (request.headers_mut(), site.admin_token_file.as_deref());
        let admitted = guard::admit(headers, &peer, &site.allowed_hosts)
            .and_then(|()| admin::check_token(headers, &peer, token_file));
        let mut response = match admitted {
            Ok(()) => site.router.call(request).await.into_response(),
            Err(refusal) => refusal.into_response(),
        };
        response.headers_mut().extend([
            (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
            (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
        ]);
        Ok::<_, !>(response)
    });
    http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service)
        .await
}
