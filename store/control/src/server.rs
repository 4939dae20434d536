//! The node's end of the socket.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::net::{UnixListener, UnixStream};

use crate::socket::{self, RunDir};
use crate::{Request, Response};

/// Further connections wait in the kernel's backlog.
const MAX_CONNECTIONS: usize = 64;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {path}: {cause}")]
pub struct ServeError {
    path: PathBuf,
    cause: io::Error,
}

/// Binds `node.sock` in `run_dir` at once, in place of any that an earlier node left, and returns
/// a future that answers requests until it is dropped.
///
/// Call it within a tokio runtime. It spawns nothing, so `handler` need not be `Send`.
pub fn serve<H: Fn(Request) -> Response>(
    run_dir: &Path,
    handler: H,
) -> Result<impl Future<Output = !> + use<H>, ServeError> {
    let listener = listen(run_dir, socket::FILE_NAME)?;
    Ok(async move {
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                    Ok((stream, _)) => connections.push(answer(stream, &handler)),
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept the sidecar's connection");
                        tokio::time::sleep(ACCEPT_RETRY).await;
                    }
                },
                Some(ended) = connections.next() => if let Err(error) = ended {
                    tracing::debug!(%error, "lost the sidecar's connection");
                },
            }
        }
    })
}

/// Binds a socket in `run_dir` that only this user can connect to, in place of any earlier one.
pub fn listen(run_dir: &Path, name: &str) -> Result<UnixListener, ServeError> {
    bind(run_dir, name).map_err(|cause| ServeError { path: run_dir.join(name), cause })
}

/// The socket gets its name only once it has its mode.
fn bind(run_dir: &Path, name: &str) -> io::Result<UnixListener> {
    fs::create_dir_all(run_dir)?;
    let run_dir = RunDir::open(run_dir)?;
    let staged = run_dir.path_of(&format!("{name}.new"));
    match fs::remove_file(&staged) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let listener = UnixListener::bind(&staged)?;
    fs::set_permissions(&staged, Permissions::from_mode(0o600))?;
    fs::rename(&staged, run_dir.path_of(name))?;
    Ok(listener)
}

async fn answer(stream: UnixStream, handler: &impl Fn(Request) -> Response) -> io::Result<()> {
    let mut connection = socket::framed(stream);
    while let Some(frame) = connection.next().await {
        let response = match serde_json::from_slice(&frame?) {
            Ok(request) => handler(request),
            Err(error) => Response::Unsupported(error.to_string()),
        };
        socket::send(&mut connection, &response).await?;
    }
    Ok(())
}
