//! The crate zookeeper-client, which shares no code with TrueKeeper, against `truekeeper dev`.

use std::env;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use zookeeper_client::{
    Acls, AddWatchMode, Client, CreateMode, CreateOptions, Error, EventType, LockPrefix,
    MultiReadResult, SessionState,
};

const PERSISTENT: CreateOptions = CreateMode::Persistent.with_acls(Acls::anyone_all());
const PRIVATE_EPHEMERAL: CreateOptions = CreateMode::Ephemeral.with_acls(Acls::creator_all());
const PATIENCE: Duration = Duration::from_secs(120);

struct Cluster {
    dev: Child,
    folder: TempDir,
    port: u16,
}

impl Cluster {
    fn start() -> Self {
        let port: u16 =
            env::var("TRUEKEEPER_TEST_PORTS").map_or(24000, |text| text.parse().unwrap());
        let folder = TempDir::new().unwrap();
        let mut dev = Command::new(env!("CARGO_BIN_EXE_truekeeper"))
            .args(["dev", "--spread=/*", &format!("--port={port}")])
            .arg(format!("--http-port={}", port + 5))
            .arg("--data-dir")
            .arg(folder.path())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut line = String::new();
        BufReader::new(dev.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(line.starts_with("ready"), "the cluster did not start: {line}");
        Self { dev, folder, port }
    }

    async fn client(&self, node: u16) -> Client {
        Client::connector()
            .with_session_timeout(Duration::from_secs(40))
            .with_auth("digest", b"user:password")
            .connect(&format!("127.0.0.1:{}", self.port + node))
            .await
            .unwrap()
    }

    /// `dev` then starts the node again.
    fn kill(&self, node: u16) {
        let pid = fs::read_to_string(self.folder.path().join(format!("node-{node}/pid"))).unwrap();
        kill_process(Pid::from_raw(pid.trim().parse().unwrap()).unwrap(), Signal::KILL).unwrap();
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        kill_process(Pid::from_child(&self.dev), Signal::TERM).ok();
        self.dev.wait().ok();
    }
}

/// One test, since its steps share a cluster and its ports.
#[tokio::test]
async fn the_rust_client_works_also_through_the_death_of_its_node() {
    let cluster = Cluster::start();
    let (client, other) = (cluster.client(0).await, cluster.client(1).await);
    let steps = async {
        multis_are_atomic(&client).await?;
        events_carry_the_zxid_of_their_change(&client, &other).await?;
        a_lock_passes_on(&client, &other).await?;
        the_session_outlives_its_node(&cluster, &client, &other).await
    };
    tokio::time::timeout(PATIENCE, steps).await.expect("a step hung").unwrap();
}

async fn multis_are_atomic(client: &Client) -> Result<(), Error> {
    let paths: Vec<_> = (0..8).map(|number| format!("/multi-{number}")).collect();
    for (version, succeeds) in [(7, false), (0, true)] {
        let mut writer = client.new_multi_writer();
        for path in &paths {
            writer.add_create(path, b"data", &PERSISTENT)?;
        }
        writer.add_check_version(&paths[0], version)?;
        assert_eq!(writer.commit().await.is_ok(), succeeds);
        assert_eq!(client.check_stat(&paths[7]).await?.is_some(), succeeds);
    }

    let (_, root) = client.get_children("/").await?;
    let mut reader = client.new_multi_reader();
    for path in &paths {
        reader.add_get_data(path)?;
    }
    let results = reader.commit().await?;
    assert_eq!(results.len(), paths.len());
    for result in results {
        let MultiReadResult::Data { data, stat } = result else { panic!("read {result:?}") };
        assert_eq!((&data[..], stat.czxid), (&b"data"[..], root.pzxid));
    }
    Ok(())
}

async fn events_carry_the_zxid_of_their_change(
    client: &Client,
    other: &Client,
) -> Result<(), Error> {
    let mut watcher = client.watch("/tree", AddWatchMode::PersistentRecursive).await?;
    let mut expected = Vec::new();
    for path in ["/tree", "/tree/a", "/tree/b", "/tree/c"] {
        let (created, _) = other.create(path, b"", &PERSISTENT).await?;
        let changed = other.set_data(path, b"new", Some(0)).await?;
        expected.push((EventType::NodeCreated, path, created.czxid));
        expected.push((EventType::NodeDataChanged, path, changed.mzxid));
    }
    for change in expected {
        let event = watcher.changed().await;
        assert_eq!((event.event_type, event.path.as_str(), event.zxid), change);
    }
    assert_eq!(client.count_descendants_number("/tree").await?, 3);
    Ok(())
}

async fn a_lock_passes_on(client: &Client, other: &Client) -> Result<(), Error> {
    client.create("/locks", b"", &PERSISTENT).await?;
    let prefix = || LockPrefix::new_curator("/locks", "lock-");
    let held = client.lock(prefix()?, b"", Acls::anyone_all()).await?;
    let (_, _, contended) = client.get_and_watch_children("/locks").await?;
    let release = async {
        contended.changed().await;
        held.create("/fenced", b"first", &PERSISTENT).await?;
        drop(held);
        Ok(())
    };
    let (next, ()) = tokio::try_join!(other.lock(prefix()?, b"", Acls::anyone_all()), release)?;
    assert_eq!(next.set_data("/fenced", b"second", Some(0)).await?.version, 1);
    Ok(())
}

async fn the_session_outlives_its_node(
    cluster: &Cluster,
    client: &Client,
    other: &Client,
) -> Result<(), Error> {
    let (alive, _) = client.create("/alive", b"", &PRIVATE_EPHEMERAL).await?;
    let (_, during) = client.check_and_watch_stat("/during").await?;
    let (_, after) = client.check_and_watch_stat("/after").await?;
    let mut states = client.state_watcher();

    cluster.kill(0);
    assert_eq!(states.changed().await, SessionState::Disconnected);
    other.create("/during", b"", &PERSISTENT).await?;
    assert_eq!(during.changed().await.event_type, EventType::NodeCreated);
    other.create("/after", b"", &PERSISTENT).await?;
    assert_eq!(after.changed().await.event_type, EventType::NodeCreated);

    assert_eq!(alive.ephemeral_owner, client.session_id().0);
    assert_eq!(client.get_data("/alive").await?.1, alive);
    assert_eq!(client.list_ephemerals("/").await?, ["/alive"]);
    Ok(())
}
