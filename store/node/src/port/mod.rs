//! The ZooKeeper ports: accepts clients within the limits, and tells sessions from four-letter words.

mod admission;
mod client;
mod subject;
mod tls;
mod words;

use std::cell::OnceCell;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::rc::Rc;
use std::time::Duration;

use bytes::BytesMut;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream, UnixListener};
use tokio::task::JoinSet;
use tokio::time::timeout;
use truekeeper_core::Peer;
use truekeeper_wire::native;

pub use client::{serve_client, serve_sidecar};
pub use tls::ClientAuth;
pub use words::Word;

use crate::{Error, Node, Options};
use admission::Admission;
use tls::Certificates;

/// For the TLS handshake, and again for the first bytes.
const OPENING_TIMEOUT: Duration = Duration::from_secs(10);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
/// All clients of a node that died may arrive at once.
const BACKLOG: u32 = 8192;

/// Accepts clients until it is dropped.
pub(crate) struct Ports {
    certificates: Option<Rc<Certificates>>,
    _listeners: JoinSet<()>,
}

#[derive(Clone)]
struct Port {
    options: Rc<Options>,
    node: Rc<OnceCell<Rc<Node>>>,
    admission: Rc<Admission>,
    certificates: Option<Rc<Certificates>>,
}

impl Ports {
    pub async fn bind(options: Rc<Options>, node: Rc<OnceCell<Rc<Node>>>) -> Result<Self, Error> {
        let clients = &options.clients;
        let certificates = clients
            .client_tls_dir
            .as_deref()
            .map(|folder| Certificates::load(folder, clients.client_auth));
        let certificates = certificates.transpose()?.map(Rc::new);
        let admission = Rc::new(Admission::new(clients.max_connections_per_address)?);
        let mut listeners = JoinSet::new();
        for (address, certificates) in
            [(clients.client_listen, None), (clients.secure_client_listen, certificates.clone())]
        {
            let Some(address) = address else { continue };
            let listener = listen(address).map_err(|cause| Error::Listen { address, cause })?;
            let port = Port {
                options: options.clone(),
                node: node.clone(),
                admission: admission.clone(),
                certificates,
            };
            listeners.spawn_local(port.accept(listener));
        }
        let socket = truekeeper_control::listen(&options.run_dir, native::SOCKET_FILE)?;
        listeners.spawn_local(
            Port { options: options.clone(), node, admission, certificates: None }
                .accept_sidecar(socket),
        );
        Ok(Self { certificates, _listeners: listeners })
    }

    pub fn reload_certificates(&self) -> Result<(), Error> {
        self.certificates.as_deref().map_or(Ok(()), Certificates::reload)
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.set_nodelay(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

impl Port {
    async fn accept(self, listener: TcpListener) {
        loop {
            match listener.accept().await {
                Ok((socket, address)) => {
                    let Some(permit) = self.admission.admit(address.ip()) else { continue };
                    let port = self.clone();
                    tokio::task::spawn_local(async move {
                        if let Err(error) = port.open(socket, address).await {
                            tracing::debug!(client = %address, %error, "lost a connection");
                        }
                        drop(permit);
                    });
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a client");
                    tokio::time::sleep(ACCEPT_RETRY).await;
                }
            }
        }
    }

    async fn accept_sidecar(self, listener: UnixListener) {
        let max_frame = self.options.clients.max_frame as usize;
        loop {
            let Ok((socket, _)) = listener.accept().await else {
                tokio::time::sleep(ACCEPT_RETRY).await;
                continue;
            };
            let permit = self.admission.admit(Ipv4Addr::UNSPECIFIED.into());
            if let Some((node, permit)) = self.node.get().cloned().zip(permit) {
                tokio::task::spawn_local(async move {
                    if let Err(error) = serve_sidecar(&node, socket, max_frame).await {
                        tracing::debug!(%error, "lost a connection from the sidecar");
                    }
                    drop(permit);
                });
            }
        }
    }

    async fn open(&self, socket: TcpStream, address: SocketAddr) -> io::Result<()> {
        let Some(certificates) = &self.certificates else {
            return self.converse(socket, Peer { address, subject: None }).await;
        };
        // Boxed, so that plain connections do not pay for its size.
        Box::pin(async {
            let (stream, subject) = timeout(OPENING_TIMEOUT, certificates.accept(socket)).await??;
            self.converse(stream, Peer { address, subject }).await
        })
        .await
    }

    async fn converse(
        &self,
        mut stream: impl AsyncRead + AsyncWrite + Unpin,
        peer: Peer,
    ) -> io::Result<()> {
        let mut first = [0; 4];
        timeout(OPENING_TIMEOUT, stream.read_exact(&mut first)).await??;
        let node = self.node.get();
        if let Some(answer) = words::answer(first, node.map(Rc::as_ref), &self.options) {
            timeout(OPENING_TIMEOUT, stream.write_all(answer.as_bytes())).await??;
            return client::hang_up(stream).await;
        }
        let Some(node) = node else { return Ok(()) };
        serve_client(
            node,
            stream,
            peer,
            BytesMut::from(&first[..]),
            self.options.clients.max_frame as usize,
        )
        .await
    }
}
