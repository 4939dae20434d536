//! TLS on the client port, with certificates that can change while the node runs.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use truekeeper_tls::{CA_FILE, CERTIFICATE_FILE, Credentials, KEY_FILE};

use super::subject;
use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum ClientAuth {
    /// No client is asked for a certificate
    None,
    /// A client may show one
    Want,
    /// Every client must show one
    Need,
}

type Contents = [Option<Vec<u8>>; 3];

pub(super) struct Certificates {
    folder: PathBuf,
    /// Settled at the start, so that a CA file that goes missing opens nothing up.
    auth: ClientAuth,
    loaded: RefCell<(Contents, TlsAcceptor)>,
}

impl Certificates {
    pub fn load(folder: &Path, auth: Option<ClientAuth>) -> Result<Self, Error> {
        let auth = auth.unwrap_or(if folder.join(CA_FILE).exists() {
            ClientAuth::Need
        } else {
            ClientAuth::None
        });
        Ok(Self {
            folder: folder.into(),
            auth,
            loaded: (contents(folder), acceptor(folder, auth)?).into(),
        })
    }

    pub fn reload(&self) -> Result<(), Error> {
        let contents = contents(&self.folder);
        if contents != self.loaded.borrow().0 {
            self.loaded.replace((contents, acceptor(&self.folder, self.auth)?));
            tracing::info!("reloaded the client port's certificates");
        }
        Ok(())
    }

    /// Also returns the subject of the client's certificate.
    pub async fn accept(
        &self,
        socket: TcpStream,
    ) -> io::Result<(TlsStream<TcpStream>, Option<String>)> {
        let acceptor = self.loaded.borrow().1.clone();
        let stream = acceptor.accept(socket).await?;
        let shown = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        let subject = shown.map(|certificate| subject::of(certificate)).transpose();
        Ok((stream, subject.map_err(|cause| io::Error::other(cause.to_string()))?))
    }
}

fn contents(folder: &Path) -> Contents {
    [CA_FILE, CERTIFICATE_FILE, KEY_FILE].map(|name| fs::read(folder.join(name)).ok())
}

fn acceptor(folder: &Path, auth: ClientAuth) -> Result<TlsAcceptor, Error> {
    let config = match auth {
        ClientAuth::None => Credentials::load_without_ca(folder)?.server(),
        ClientAuth::Want => Credentials::load(folder)?.optionally_mutual_server(),
        ClientAuth::Need => Credentials::load(folder)?.mutual_server(),
    };
    Ok(Arc::new(config?).into())
}
