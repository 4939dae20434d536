//! The znodes of one run: `UNDER/bench-RUN-SUBTREE/SESSION-KEY`, where RUN is random.

use anyhow::{Context, bail};
use bytes::Bytes;
use truekeeper_wire::{Data, ErrorCode, Reply};

use super::Options;
use super::connection::Connection;
use super::workload::{Layout, SUBTREES, Script, Workload, create, delete, list};

/// Writes that an interrupted session had in flight may land while a subtree is being emptied.
const REMOVAL_ATTEMPTS: usize = 5;

pub struct Tree<'a> {
    options: &'a Options,
    prefix: String,
    pub value: Data,
    /// Whether any of the znodes may exist.
    planted: bool,
}

impl<'a> Tree<'a> {
    pub fn new(options: &'a Options) -> Self {
        let under = options.under.trim_end_matches('/');
        // Random bytes, so that no server gains by compressing them.
        let value: Bytes = rand::random_iter().take(options.value_size as usize).collect();
        let prefix = format!("{under}/bench-{:012x}", rand::random::<u64>() >> 16);
        Self { options, prefix, value: Some(value), planted: false }
    }

    /// Names the subtrees for a person.
    pub fn pattern(&self) -> String {
        format!("{}-*", self.prefix)
    }

    pub fn script(&self, session: usize) -> Script {
        self.options.workload.script(session, &self.paths(session), &self.value)
    }

    pub fn subtree(&self, number: usize) -> String {
        format!("{}-{}", self.prefix, number % SUBTREES)
    }

    fn paths(&self, session: usize) -> Vec<String> {
        let own = |key, subtree| format!("{}/{session}-{key}", self.subtree(subtree));
        match self.options.workload.layout() {
            Layout::Together => (0..SUBTREES).map(|key| own(key, session)).collect(),
            Layout::Apart => (0..SUBTREES).map(|key| own(key, key)).collect(),
            Layout::Shared => vec![self.subtree(0)],
        }
    }

    pub async fn plant(&mut self) -> anyhow::Result<()> {
        let mut connection = Connection::open(&self.options.hosts[0]).await?;
        self.planted = true;
        let mut paths = Vec::new();
        if self.options.workload.needs_znodes() {
            paths.extend((0..self.options.sessions.into()).flat_map(|session| self.paths(session)));
            // Writes pipeline best while they stay in one subtree.
            paths.sort();
        } else if self.options.workload == Workload::List {
            paths.extend((0..self.options.children).map(|n| format!("{}/{n}", self.subtree(0))));
        }
        let subtrees = (0..SUBTREES).map(|number| create(self.subtree(number), None));
        let znodes = paths.into_iter().map(|path| create(path, self.value.clone()));
        let outcomes = connection.call(subtrees.chain(znodes)).await?;
        connection.close().await;
        let refused = || format!("a create under {} was refused", self.options.under);
        outcomes.into_iter().try_for_each(|outcome| outcome.map(drop)).with_context(refused)
    }

    pub async fn remove(&self) -> anyhow::Result<()> {
        if !self.planted {
            return Ok(());
        }
        // The run may have failed because one host did.
        let mut opened = Connection::open(&self.options.hosts[0]).await;
        for host in &self.options.hosts[1..] {
            if opened.is_err() {
                opened = Connection::open(host).await;
            }
        }
        let mut connection = opened?;
        for number in 0..SUBTREES {
            remove_subtree(&mut connection, &self.subtree(number)).await?;
        }
        connection.close().await;
        Ok(())
    }
}

async fn remove_subtree(connection: &mut Connection, path: &str) -> anyhow::Result<()> {
    for _ in 0..REMOVAL_ATTEMPTS {
        let names = match connection.ask(list(path.to_owned())).await? {
            Ok(Reply::Children(names)) => names,
            Ok(_) => unreachable!("the codec picks a reply's shape by the request"),
            Err(ErrorCode::NoNode) => return Ok(()),
            Err(error) => return Err(error.into()),
        };
        let children = names.iter().map(|name| format!("{path}/{name}"));
        match connection.call(children.chain([path.to_owned()]).map(delete)).await?.pop() {
            Some(Err(ErrorCode::NotEmpty)) => {}
            Some(Err(error)) => return Err(error.into()),
            _ => return Ok(()),
        }
    }
    bail!("{path} still has children")
}
