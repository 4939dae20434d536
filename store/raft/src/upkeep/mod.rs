//! What a node does once a heartbeat, for all groups in one wake-up.

mod compaction;
mod failover;
mod members;
mod placement;

use std::rc::Rc;
use std::time::Duration;

use tokio::time::{MissedTickBehavior, interval};

pub use self::failover::watch_peer;
pub use self::placement::hand_over;
use crate::host::Host;
use crate::peers::{Beat, Frame};
use crate::{Error, status};

pub async fn run(host: Rc<Host>) -> Result<(), Error> {
    let mut ticks = interval(host.config().timing.heartbeat);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            biased;
            _ = ticks.tick() => tick(&host).await?,
            () = host.upkeep_due.notified() => {}
        }
        send_beat(&host);
        placement::balance(&host).await;
    }
}

async fn tick(host: &Rc<Host>) -> Result<(), Error> {
    let timing = &host.config().timing;
    for link in host.links.all() {
        link.silence.update(|silence| silence + timing.heartbeat);
        if link.silence.get() > timing.liveness {
            link.close("the peer is silent");
        }
    }
    for group in &host.groups {
        let stopped = |cause| Error::Raft { group: group.id, cause };
        let running = group.inspect(|metrics| metrics.running_state.clone());
        running.map_err(|cause| stopped(cause.to_string()))?;
        if let Some(term) = group.leadership.own_term() {
            _ = group.raft.trigger().heartbeat().await;
            group.report.replace(members::report(host, group, term));
            members::repair(host, group);
        }
        group.committed_before.set(group.inspect(|metrics| metrics.local_committed));
    }
    let in_minority = host.in_minority.get() + timing.heartbeat;
    host.in_minority.set(if status::has_majority(host) { Duration::ZERO } else { in_minority });
    host.log.trim_cache();
    compaction::compact(host).await;
    Ok(())
}

fn send_beat(host: &Host) {
    let led = host.groups.iter().filter(|group| group.leadership.own_term().is_some());
    let reports = led.filter_map(|group| group.report.borrow().clone()).collect();
    let beat =
        Frame::Beat(Beat { fit: host.is_fit(), left_behind: host.is_left_behind(), reports });
    host.links.all().for_each(|link| link.send(&beat));
}
