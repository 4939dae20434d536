//! A running node: its groups, its log and its links. Its tasks own it, so it ends with them.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{Notify, mpsc};
use tokio::time::Instant;

use crate::group::{Groundwork, Group};
use crate::log::Log;
use crate::peers::{self, Beat, Link, Links, Switchboard};
use crate::state_machine::Storage;
use crate::tasks::{Failure, Tasks};
use crate::types::NodeId;
use crate::{Config, Disk, Error, Formed, GroupId, Machine, aside, scrub, upkeep};

pub struct Host {
    pub me: NodeId,
    pub groups: Vec<Group>,
    pub machine: Rc<dyn Machine>,
    pub disk: Rc<dyn Disk>,
    pub log: Rc<Log>,
    pub links: Rc<Links>,
    pub switchboard: Rc<Switchboard>,
    pub tasks: Rc<Tasks>,
    /// The tasks' failure, once the data folder has its note of it.
    pub ended: Failure,
    /// Messages that this node sends to itself.
    pub loopback: mpsc::UnboundedSender<Bytes>,
    pub eligible: Cell<bool>,
    pub leaving: Cell<bool>,
    /// How long this node has run without a majority. It is counted in ticks, so a pause adds none.
    pub in_minority: Cell<Duration>,
    /// Makes upkeep run ahead of the next heartbeat.
    pub upkeep_due: Notify,
}

impl Host {
    pub async fn start(
        formed: Formed,
        count: GroupId,
        machine: Rc<dyn Machine>,
    ) -> Result<Rc<Self>, Error> {
        let Formed { me, cluster, segments, switchboard, tasks } = formed;
        let (config, disk) = (&switchboard.config, segments.disk.clone());
        let cache_bytes = config.retention.cache_bytes;
        let log = Log::open(segments, count, cache_bytes, machine.clone(), &tasks).await?;
        let ground = Groundwork {
            config,
            me,
            founders: &cluster.founders,
            links: Rc::new(Links::new(config)),
            files: disk.list().await?,
            storage: Storage { machine, disk, log, failure: tasks.failure.clone() },
        };
        let mut groups = Vec::new();
        for id in 0..count {
            groups.push(Group::recover(id, &ground).await?);
        }
        let Groundwork { links, storage: Storage { machine, disk, log, .. }, .. } = ground;
        // openraft takes all that it finds in the log for durable.
        log.flush().await?;
        let (loopback, own_messages) = mpsc::unbounded_channel();
        let host = Rc::new(Self {
            me,
            groups,
            machine,
            disk,
            log,
            links,
            switchboard,
            tasks,
            ended: Failure::default(),
            loopback,
            eligible: Cell::new(true),
            leaving: Cell::new(false),
            in_minority: Cell::default(),
            upkeep_due: Notify::new(),
        });
        host.spawn_tasks(own_messages);
        Ok(host)
    }

    fn spawn_tasks(self: &Rc<Self>, mut own_messages: mpsc::UnboundedReceiver<Bytes>) {
        self.switchboard.host.replace(Rc::downgrade(self));
        for group in &self.groups {
            group.raft.run();
            self.spawn_for(group.id, async |group| {
                _ = group.proposer.run(&group.raft, &group.leadership).await;
            });
        }
        for peer in self.config().others() {
            self.tasks.spawn(peers::keep_linked(self.clone(), peer));
            self.tasks.spawn(upkeep::watch_peer(self.clone(), peer));
        }
        self.tasks.spawn_vital(upkeep::run(self.clone()));
        self.tasks.spawn_vital(scrub::run(self.clone()));
        let host = self.clone();
        self.tasks.spawn(async move {
            while let Some(payload) = own_messages.recv().await {
                host.machine.message(host.me.index, payload);
            }
        });
        // Closing the links at once lets the peers take over at once.
        let host = self.clone();
        self.tasks.spawn(async move {
            let error = host.tasks.failure.raised().await;
            tokio::task::spawn_local(async move {
                let noting = async { host.ended.raise(aside::take_note(&*host.disk, error).await) };
                futures::future::join(host.stop(), noting).await
            });
        });
    }

    pub fn spawn_for(self: &Rc<Self>, group: GroupId, task: impl AsyncFnOnce(&Group) + 'static) {
        let host = self.clone();
        self.tasks.spawn(async move { task(host.group(group)).await });
    }

    pub fn config(&self) -> &Config {
        &self.switchboard.config
    }

    pub fn group(&self, group: GroupId) -> &Group {
        &self.groups[usize::from(group)]
    }

    fn is_stalled(&self) -> bool {
        self.log.sync_delay() > self.config().timing.disk_stall
    }

    pub fn is_left_behind(&self) -> bool {
        let fit = self.links.all().filter(|link| link.fit_since.get().is_some());
        self.is_stalled() && 2 * fit.count() > usize::from(self.config().nodes())
    }

    /// Whether this node wants to lead.
    pub fn is_fit(&self) -> bool {
        self.eligible.get() && !self.leaving.get() && !self.is_stalled()
    }

    pub fn hear_beat(&self, link: &Link, beat: Beat) {
        link.set_left_behind(beat.left_behind);
        link.fit_since.set(beat.fit.then(|| link.fit_since.get().unwrap_or_else(Instant::now)));
        for group in self.groups.iter().filter(|group| group.leadership.leader() == Some(link.peer))
        {
            group.report.take();
        }
        for report in beat.reports {
            if let Some(group) = self.groups.get(usize::from(report.group))
                && report.term >= group.leadership.term()
            {
                group.report.replace(Some(report));
            }
        }
    }

    pub async fn stop(&self) {
        let ending = self.tasks.stop();
        self.links.all().for_each(|link| link.close("this node is stopping"));
        // Ends the waits for the log, whose writer is going.
        self.log.close();
        ending.await;
        for group in &self.groups {
            _ = group.raft.shutdown().await;
        }
    }
}
