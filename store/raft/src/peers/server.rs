//! Hands a peer's requests to openraft.

use std::rc::Rc;

use super::frame::{Frame, Reply, Request};
use super::{Link, transfer};
use crate::GroupId;
use crate::host::Host;

/// Each request gets a task, so that a heartbeat is answered while an append waits for the disk.
/// Tasks start in the order that they were spawned, which keeps appends in order.
pub fn serve(host: &Rc<Host>, link: &Rc<Link>, id: u64, group: GroupId, request: Request) {
    let (owner, link) = (host.clone(), link.clone());
    host.tasks.spawn(async move {
        let unhurried = matches!(request, Request::Append { unhurried: true, .. });
        let reply = handle(&owner, &link, group, request).await.unwrap_or(Reply::Failed);
        if unhurried && matches!(reply, Reply::Appended(_)) {
            link.send_with_next(&Frame::Reply { id, reply });
        } else {
            link.send(&Frame::Reply { id, reply });
        }
    });
}

async fn handle(host: &Host, link: &Link, group: GroupId, request: Request) -> Option<Reply> {
    let group = host.groups.get(usize::from(group))?;
    let raft = &group.raft;
    match request {
        Request::Append { append, .. } => {
            let outcome = raft.append_entries(append).await.ok()?;
            Some(outcome.map_or_else(Reply::NotAppended, Reply::Appended))
        }
        // Boxed, so that the rare requests do not enlarge the task of every append.
        Request::Vote(request) => Box::pin(raft.vote(request)).await.ok().map(Reply::Vote),
        Request::PreVote(request) => Box::pin(raft.pre_vote(request)).await.ok().map(Reply::Vote),
        Request::TransferLeader(request) => {
            Box::pin(raft.handle_transfer_leader(request)).await.ok()?.ok()?;
            Some(Reply::Transferred)
        }
        Request::Snapshot { vote, offer } => {
            let installing = transfer::receive(host, group, link.peer.index, vote, offer);
            Box::pin(installing).await.map(Reply::Installed)
        }
    }
}
