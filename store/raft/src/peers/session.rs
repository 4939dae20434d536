//! The life of a link: dialing, reading and writing until it ends, and dialing again.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use tokio::io::AsyncRead;
use tokio::time::{Instant, sleep};

use super::framing::Inbox;
use super::handshake::Connection;
use super::{Frame, Link, Purpose, server};
use crate::NodeIndex;
use crate::codec::Wire;
use crate::host::Host;

const FIRST_REDIAL_AFTER: Duration = Duration::from_millis(10);

/// Both sides dial, because a peer that came back may have an address that DNS does not show yet.
pub async fn keep_linked(host: Rc<Host>, peer: NodeIndex) {
    let longest_pause = host.config().timing.election_min;
    let mut pause = FIRST_REDIAL_AFTER;
    loop {
        host.links.until_linked(peer, false).await;
        let began = Instant::now();
        if let Some(connection) = host.switchboard.call(peer, Purpose::Link).await {
            run(&host, host.me.index, connection).await;
            if began.elapsed() > longest_pause {
                pause = FIRST_REDIAL_AFTER;
                continue;
            }
        }
        sleep(pause).await;
        let linked = host.links.get(peer).is_some();
        pause = if linked { FIRST_REDIAL_AFTER } else { longest_pause.min(pause * 2) };
    }
}

pub(super) async fn run(host: &Rc<Host>, dialed_by: NodeIndex, connection: Connection) {
    let Connection { peer, stream, inbox } = connection;
    if !host.links.admits(peer, dialed_by) {
        return;
    }
    let link = Rc::new(Link::new(peer, dialed_by));
    if host.links.get(peer.index).is_none() {
        tracing::info!(peer = peer.index, "connected to a peer");
    }
    host.links.install(link.clone());
    host.machine.peer_connected(peer.index);

    // In a task of its own, the writer neither polls the reader nor waits for it.
    let (reading, writing) = tokio::io::split(stream);
    let writer = link.clone();
    host.tasks.spawn(async move {
        tokio::select! {
            biased;
            _ = writer.closed() => {}
            _ = writer.write_to(writing) => writer.close("a write failed"),
        }
    });
    let cause = tokio::select! {
        biased;
        cause = link.closed() => cause,
        Err(cause) = read_frames(host, &link, inbox, reading) => cause,
    };
    if host.links.remove(&link) {
        tracing::warn!(peer = peer.index, %cause, "lost the connection to a peer");
    }
}

async fn read_frames(
    host: &Rc<Host>,
    link: &Rc<Link>,
    mut inbox: Inbox,
    mut stream: impl AsyncRead + Unpin,
) -> io::Result<()> {
    loop {
        while let Some(mut frame) = inbox.next_frame()? {
            match Frame::get(&mut frame)? {
                Frame::Request { id, group, request } => {
                    server::serve(host, link, id, group, request)
                }
                Frame::Reply { id, reply } => link.complete(id, reply),
                Frame::Message(payload) => host.machine.message(link.peer.index, payload),
                Frame::Beat(beat) => host.hear_beat(link, beat),
            }
        }
        inbox.fill(&mut stream).await?;
        link.silence.set(Duration::ZERO);
    }
}
