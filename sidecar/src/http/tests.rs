//! The API through the client, over a real page and a real control socket.

use clap::{Args, Command, FromArgMatches};
use truekeeper_client::{Client, Error, Placement, Problem, Status};
use truekeeper_control::{Request, Response};
use truetime::{Anchor, Bound, RawInstant, Writer};

use super::*;
use crate::publisher::Publisher;

const NEW_YEAR: i64 = 1_798_761_600_000_000_000;

async fn sidecar() -> (tempfile::TempDir, Publisher, Client) {
    let (run_dir, max) = (tempfile::tempdir().unwrap(), Duration::from_secs(1));
    let publisher = Publisher::new(Writer::open(run_dir.path()).unwrap(), Duration::ZERO, max);
    let folder = run_dir.path().to_str().unwrap();
    let flags = ["sidecar", "--index", "0", "--run-dir", folder, "--state-dir", folder];
    let matches = Options::augment_args(Command::new("sidecar")).get_matches_from(flags);
    let options = Options::from_arg_matches(&matches).unwrap();
    let site = Site::new(&options, Reference::Utc, publisher.reports());
    let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = Client::new(&format!("http://{}", socket.local_addr().unwrap())).unwrap();
    tokio::spawn(listener::serve(socket, None, site));
    (run_dir, publisher, client)
}

fn bound(earliest: i64) -> Result<Bound, String> {
    let (at, interval) = (RawInstant::now(), Interval { earliest, latest: earliest + 500 });
    let anchor = Anchor { at, interval, drift_ppm: 0 };
    Ok(Bound { anchor, expires: at + Duration::from_secs(3600) })
}

fn problem<T: std::fmt::Debug>(result: Result<T, Error>) -> Problem {
    match result {
        Err(Error::Refused(problem)) => *problem,
        other => panic!("not refused: {other:?}"),
    }
}

#[tokio::test]
async fn the_time_is_refused_with_the_reason_until_it_is_bounded_and_a_step_is_a_fault() {
    let (_run_dir, mut publisher, client) = sidecar().await;
    publisher.report(Err("nobody answers".into()), Vec::new());
    let refusal = problem(client.time().await);
    assert_eq!(refusal.status, 503);
    assert!(refusal.detail.ends_with("nobody answers"));

    publisher.report(bound(NEW_YEAR), Vec::new());
    let time = client.time().await.unwrap();
    assert!(time.earliest.to_string().starts_with("2027-01-01T00:0"));
    assert_eq!((time.width_ns, time.faults), (500, 0));

    publisher.report(bound(NEW_YEAR - 3_600_000_000_000), Vec::new());
    let time = client.time().await.unwrap();
    assert!(time.earliest.to_string().starts_with("2026-12-31T23:0"));
    assert_eq!(time.faults, 1);
}

#[tokio::test]
async fn paths_reach_the_node_unchanged() {
    let (run_dir, _publisher, client) = sidecar().await;
    assert_eq!(problem(client.status().await).status, 503);
    let node = truekeeper_control::serve(run_dir.path(), |request| match request {
        Request::Where { path } if path == "/bad" => Response::BadPath("no".into()),
        Request::Where { path } if path == "/early" => Response::NotReady("wait".into()),
        Request::Where { path } => {
            Response::Where(Placement { path, shard: 2, placed_by: None, leader: None })
        }
        _ => Response::Status(Status { sessions: 7, ..Status::default() }),
    });
    tokio::spawn(node.unwrap());

    assert_eq!(client.status().await.unwrap().sessions, 7);
    for path in ["/", "/a/b", "/a b?c#d", "/100%25/%2e%2e", "/é\\x/...", "/ a "] {
        assert_eq!(client.placement(path).await.unwrap().path, path);
    }
    assert_eq!(problem(client.placement("/bad").await).status, 400);
    assert_eq!(problem(client.placement("/early").await).status, 503);
    for path in ["", "a", "/a/", "/a//b", "/a/../b", "/a\tb"] {
        assert!(matches!(client.placement(path).await, Err(Error::BadPath(_))), "{path}");
    }
}
