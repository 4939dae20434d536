//! Accepts connections, with limits on how many there are and how long one may sit idle.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;
use truekeeper_tls::Credentials;

/// For each port. Further connections wait in the kernel's backlog.
const MAX_CONNECTIONS: usize = 256;
/// For a handshake, and for the head of each request.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEAD_BYTES: usize = 64 << 10;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
const RELOAD_INTERVAL: Duration = Duration::from_secs(10);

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

pub async fn serve(listener: TcpListener, mut tls: Option<Tls>, router: Router) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((stream, _)) => {
                let served = connection(stream, tls.as_mut().map(Tls::acceptor), router.clone());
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
    router: Router,
) -> Result<(), axum::BoxError> {
    stream.set_nodelay(true)?;
    let Some(tls) = tls else { return Ok(answer(stream, router).await?) };
    let stream = tokio::time::timeout(IDLE_TIMEOUT, tls.accept(stream)).await??;
    Ok(answer(stream, router).await?)
}

async fn answer(stream: impl AsyncRead + AsyncWrite + Unpin, router: Router) -> hyper::Result<()> {
    http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router))
        .await
}
