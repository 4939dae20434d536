//! The real network: TCP with mutual TLS.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use futures::future::LocalBoxFuture;
use tokio::io::BufReader;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::rustls::client::verify_server_name;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::{TlsAcceptor, TlsConnector};
use truekeeper_tls::{Credentials, PEER_NAME};

use super::{Network, Pending, Stream};
use crate::Error;

/// rustls asks for 4 KiB at a time, which would be one system call each.
const READ_BUFFER_BYTES: usize = 128 << 10;
/// How much rustls encrypts for one write to the socket.
const WRITE_BUFFER_BYTES: usize = 512 << 10;

pub struct TlsNetwork {
    listener: TcpListener,
    acceptor: TlsAcceptor,
    connector: TlsConnector,
}

impl TlsNetwork {
    pub async fn bind(address: SocketAddr, credentials: &Credentials) -> Result<Self, Error> {
        let unusable = |cause: truekeeper_tls::Error| Error::Settings(cause.to_string());
        let acceptor = Arc::new(credentials.mutual_server().map_err(unusable)?).into();
        let connector = Arc::new(credentials.mutual_client().map_err(unusable)?).into();
        let listener = TcpListener::bind(address)
            .await
            .map_err(|cause| Error::Listen { address, cause: cause.to_string() })?;
        Ok(Self { listener, acceptor, connector })
    }

    pub fn local_address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}

impl Network for TlsNetwork {
    fn accept(&self) -> LocalBoxFuture<'_, io::Result<Pending<Stream>>> {
        Box::pin(async {
            let (socket, _) = self.listener.accept().await?;
            Ok(Box::pin(admit(self.acceptor.clone(), socket)) as Pending<Stream>)
        })
    }

    fn dial(&self, address: &str) -> Pending<Stream> {
        let (connector, address) = (self.connector.clone(), address.to_owned());
        Box::pin(async move {
            let socket = tuned(TcpStream::connect(address).await?)?;
            let mut stream = connector.connect(peer_name(), socket).await?;
            stream.get_mut().1.set_buffer_limit(Some(WRITE_BUFFER_BYTES));
            Ok(Box::new(stream) as Stream)
        })
    }
}

async fn admit(acceptor: TlsAcceptor, socket: TcpStream) -> io::Result<Stream> {
    let mut stream = acceptor.accept(tuned(socket)?).await?;
    let session = stream.get_mut().1;
    session.set_buffer_limit(Some(WRITE_BUFFER_BYTES));
    // The CA may also sign for clients. Only the name makes the holder a node.
    let certificate = session.peer_certificates().and_then(<[_]>::first);
    let certificate = certificate.ok_or_else(|| io::Error::other("no certificate"))?;
    ParsedCertificate::try_from(certificate)
        .and_then(|parsed| verify_server_name(&parsed, &peer_name()))
        .map_err(io::Error::other)?;
    Ok(Box::new(stream))
}

fn tuned(socket: TcpStream) -> io::Result<BufReader<TcpStream>> {
    socket.set_nodelay(true)?;
    Ok(BufReader::with_capacity(READ_BUFFER_BYTES, socket))
}

fn peer_name() -> ServerName<'static> {
    ServerName::try_from(PEER_NAME).expect("the peer name is a DNS name")
}
