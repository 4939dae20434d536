//! A client and a server, over a real socket.

use std::assert_matches;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::task::JoinHandle;
use truekeeper_control::{Client, ClientError, Request, Response, Status, serve};

fn node(run_dir: &Path, index: u32) -> JoinHandle<!> {
    let handler = move |request| match request {
        Request::Status => Response::Status(Status { index, ..Status::default() }),
        Request::Metrics => Response::Metrics("up 1\n".into()),
        Request::Where { path } => Response::BadPath(path),
    };
    tokio::spawn(serve(run_dir, handler).unwrap())
}

#[tokio::test]
async fn answers_each_call_in_a_folder_too_long_for_a_socket_address() {
    let folder = tempfile::tempdir().unwrap();
    let run_dir = folder.path().join("long".repeat(50));
    node(&run_dir, 4);
    let client = Client::new(&run_dir);
    assert_eq!(client.status().await.unwrap().index, 4);
    assert_eq!(client.metrics().await.unwrap(), "up 1\n");
    assert_matches!(client.placement("x".into()).await, Err(ClientError::BadPath(x)) if x == "x");
    let mode = run_dir.join("node.sock").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
}

#[tokio::test]
async fn a_client_outlives_a_restart_of_the_node() {
    let folder = tempfile::tempdir().unwrap();
    let client = Client::new(folder.path());
    for index in 0..2 {
        assert_matches!(client.status().await, Err(ClientError::Unreachable(_)));
        let running = node(folder.path(), index);
        assert_eq!(client.status().await.unwrap().index, index);
        running.abort();
        running.await.unwrap_err();
    }
}

#[tokio::test]
async fn an_unknown_request_is_answered_and_the_connection_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    node(folder.path(), 0);
    let mut stream = UnixStream::connect(folder.path().join("node.sock")).await.unwrap();
    for (request, start) in [(r#""later""#, r#"{"unsupported""#), (r#""metrics""#, r#"{"metrics""#)]
    {
        stream.write_u32(request.len() as u32).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut reply = vec![0; stream.read_u32().await.unwrap() as usize];
        stream.read_exact(&mut reply).await.unwrap();
        assert!(reply.starts_with(start.as_bytes()));
    }
}
