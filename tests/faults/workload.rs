//! Clients that write and read a few contended znodes, and record what they were told.
//!
//! A client checks by itself that its pipelined writes keep their order, and that its plain reads
//! never go back (P4).

use std::cell::{Cell, RefCell};
use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use porcupine_rs::Operation;
use rand::rngs::StdRng;
use rand::seq::index::sample;
use rand::{RngExt, SeedableRng};
use tokio::time::sleep;
use zookeeper_client::{
    Acls, Client, CreateMode, CreateOptions, Error, MultiReadResult, MultiWriteError,
    MultiWriteResult, Stat,
};

use crate::lab::{self, Lab, SHARDS};
use crate::model::{OneServer, Op, Outcome, REGISTERS, Register, Target, Tree};

pub const PERSISTENT: CreateOptions = CreateMode::Persistent.with_acls(Acls::anyone_all());
const EPHEMERAL: CreateOptions = CreateMode::Ephemeral.with_acls(Acls::anyone_all());
/// Some outages are longer.
const SESSION_TIMEOUT: Duration = Duration::from_secs(6);
const LONGEST_REST_MILLIS: u64 = 80;
const PIPELINE: usize = 3;

/// All clients share one thread, so a counter tells which of two events came first.
#[derive(Default)]
pub struct History {
    pub operations: RefCell<Vec<Operation<OneServer>>>,
    clock: Cell<i64>,
}

impl History {
    pub fn starting_at(tree: Tree) -> Self {
        let history = Self::default();
        history.record(0, history.now(), Op::Start(tree));
        history
    }

    fn now(&self) -> i64 {
        self.clock.replace(self.clock.get() + 1)
    }

    fn record(&self, client: u32, call_time: i64, op: Op) {
        let (client_id, return_time) = (Some(client), self.now());
        let operation = Operation { client_id, call_time, return_time, op, metadata: None };
        self.operations.borrow_mut().push(operation);
    }
}

pub async fn connect(hosts: &str, timeout: Duration) -> Client {
    loop {
        match Client::connector().with_session_timeout(timeout).connect(hosts).await {
            Ok(client) => return client,
            Err(_) => sleep(Duration::from_millis(100)).await,
        }
    }
}

pub async fn create_registers(lab: &Lab) -> Vec<String> {
    let client = connect(&lab::hosts(0..1), Duration::from_secs(30)).await;
    let mut paths = Vec::new();
    for register in 0..REGISTERS {
        let path = lab.path_on(register % SHARDS, &format!("register-{register}")).await;
        client.create(&path, &0u64.to_le_bytes(), &PERSISTENT).await.unwrap();
        paths.push(path);
    }
    paths
}

/// Any other error is a wrong answer. The library reports a socket's trouble as `Custom`.
fn expect_outage(error: &Error) {
    use Error::*;
    assert!(matches!(error, ConnectionLoss | Custom(_) | SessionExpired | SessionMoved), "{error}");
}

/// Each session owns an ephemeral, by which its end shows.
async fn open_session(hosts: &str) -> Client {
    loop {
        let client = connect(hosts, SESSION_TIMEOUT).await;
        match client.create(&token(&client), b"", &EPHEMERAL).await {
            Ok(_) => return client,
            Err(error) => expect_outage(&error),
        }
    }
}

fn token(client: &Client) -> String {
    format!("/session-{:x}-token", client.session_id().0)
}

pub struct Worker {
    id: u32,
    hosts: String,
    paths: Vec<String>,
    client: Client,
    random: StdRng,
    /// The newest version of each register that it has been shown.
    seen: [i32; REGISTERS],
    pub sessions: u32,
}

impl Worker {
    pub async fn start(id: u32, hosts: String, paths: Vec<String>, seed: u64) -> Self {
        let (client, random) = (open_session(&hosts).await, StdRng::seed_from_u64(seed));
        Self { id, hosts, paths, client, random, seen: [0; REGISTERS], sessions: 1 }
    }

    pub async fn run(&mut self, history: &History, over: &Cell<bool>) {
        while !over.get() {
            sleep(Duration::from_millis(self.random.random_range(0..LONGEST_REST_MILLIS))).await;
            let count = self.random.random_range(1..=REGISTERS);
            let registers = sample(&mut self.random, REGISTERS, count).into_vec();
            match self.random.random_range(0..10) {
                0..2 => drop(self.read(&registers, Some(history)).await),
                2..4 => drop(self.read(&registers, None).await),
                4..9 => self.write(1, history).await,
                _ => self.write(PIPELINE, history).await,
            }
        }
    }

    pub async fn read_all(&mut self, history: &History) -> Tree {
        loop {
            if let Some(found) = self.read(&Vec::from_iter(0..REGISTERS), Some(history)).await {
                let zxid = found.iter().map(|(_, zxid)| *zxid).max().unwrap();
                return Tree { registers: std::array::from_fn(|at| found[at].0), zxid };
            }
        }
    }

    /// With a history it is a strong read. Gives each register with the zxid that wrote it.
    async fn read(
        &mut self,
        registers: &[usize],
        history: Option<&History>,
    ) -> Option<Vec<(Register, i64)>> {
        let call_time = history.map(History::now);
        let reading = async {
            if history.is_some() {
                self.client.sync("/").await?;
            }
            let mut reader = self.client.new_multi_reader();
            registers.iter().try_for_each(|&at| reader.add_get_data(&self.paths[at]))?;
            reader.commit().await
        };
        let results = match reading.await {
            Ok(results) => results,
            Err(error) => {
                expect_outage(&error);
                self.reconnect().await;
                return None;
            }
        };
        assert_eq!(results.len(), registers.len());
        let found = Vec::from_iter(registers.iter().zip(results).map(|(&at, result)| {
            let MultiReadResult::Data { data, stat } = result else { panic!("read {result:?}") };
            self.see(at, stat.version);
            let value = u64::from_le_bytes(data.try_into().unwrap());
            (Register { value, version: stat.version }, stat.mzxid)
        }));
        if let Some((history, call_time)) = history.zip(call_time) {
            let seen = registers.iter().zip(&found).map(|(&at, &(register, _))| (at, register));
            history.record(self.id, call_time, Op::Read(seen.collect()));
        }
        Some(found)
    }

    fn see(&mut self, register: usize, version: i32) {
        let before = std::mem::replace(&mut self.seen[register], version);
        assert!(before <= version, "client {} saw version {before}, then {version}", self.id);
    }

    /// Sends all the writes before it waits for the first.
    async fn write(&mut self, count: usize, history: &History) {
        let client = self.client.clone();
        let sent = Vec::from_iter((0..count).map(|_| {
            let (targets, value) = (self.pick_targets(), self.random.random());
            let call_time = history.now();
            (call_time, send(&client, &self.paths, &targets, value), targets, value)
        }));
        let (mut last_zxid, mut unanswered) = (0, Vec::new());
        for (call_time, answer, targets, value) in sent {
            let outcome = match answer.await {
                Ok(stats) => {
                    let zxid = stats[0].mzxid;
                    assert!(zxid > last_zxid, "a pipelined write overtook another");
                    assert!(stats.iter().all(|stat| stat.mzxid == zxid), "a multi has two zxids");
                    targets
                        .iter()
                        .zip(&stats)
                        .for_each(|(it, stat)| self.see(it.register, stat.version));
                    last_zxid = zxid;
                    Outcome::Done { zxid, versions: stats.iter().map(|it| it.version).collect() }
                }
                Err((index, Error::BadVersion)) => Outcome::BadVersion(index),
                Err((_, error)) => {
                    expect_outage(&error);
                    unanswered
                        .push((call_time, Op::Write { targets, value, outcome: Outcome::Unknown }));
                    continue;
                }
            };
            history.record(self.id, call_time, Op::Write { targets, value, outcome });
        }
        if !unanswered.is_empty() {
            self.reconnect().await;
            unanswered.into_iter().for_each(|(at, op)| history.record(self.id, at, op));
        }
    }

    fn pick_targets(&mut self) -> Vec<Target> {
        let count = [1, 1, 2, 3][self.random.random_range(0..4)];
        let registers = sample(&mut self.random, REGISTERS, count).into_iter();
        Vec::from_iter(registers.map(|register| Target {
            register,
            expected_version: self.random.random_bool(0.3).then_some(self.seen[register]),
        }))
    }

    /// Returns once nothing that the lost connection carried can take effect any more (P6).
    async fn reconnect(&mut self) {
        let (old, token) = (self.client.session_id(), token(&self.client));
        loop {
            if self.client.state().is_terminated() {
                self.client = open_session(&self.hosts).await;
                self.sessions += 1;
            }
            let is_resumed = self.client.session_id() == old;
            match self.client.check_stat(&token).await {
                Ok(None) if is_resumed => panic!("a living session has lost its ephemeral"),
                Ok(Some(_)) if !is_resumed => {}
                Ok(_) => return,
                Err(error) => expect_outage(&error),
            }
            sleep(Duration::from_millis(50)).await;
        }
    }
}

/// The library sends a request when it is made, not when it is awaited. An error comes with the
/// position of its target.
fn send<'a>(
    client: &'a Client,
    paths: &[String],
    targets: &[Target],
    value: u64,
) -> LocalBoxFuture<'a, Result<Vec<Stat>, (usize, Error)>> {
    let data = value.to_le_bytes();
    if let [only] = targets {
        let answer = client.set_data(&paths[only.register], &data, only.expected_version);
        return answer.map(|it| it.map(|stat| vec![stat]).map_err(|e| (0, e))).boxed_local();
    }
    let mut writer = client.new_multi_writer();
    for target in targets {
        writer.add_set_data(&paths[target.register], &data, target.expected_version).unwrap();
    }
    let stat = |result| match result {
        MultiWriteResult::SetData { stat } => stat,
        other => panic!("a write gave {other:?}"),
    };
    let answer = writer.commit().map(move |answer| match answer {
        Ok(results) => Ok(results.into_iter().map(stat).collect()),
        Err(MultiWriteError::OperationFailed { index, source }) => Err((index, source)),
        Err(MultiWriteError::RequestFailed { source }) => Err((0, source)),
    });
    answer.boxed_local()
}
