//! Makes a write traceable when its reply is lost.
//!
//! The write becomes a multi that first creates a receipt: a znode with a name of its own, which
//! nothing deletes. After the run, a receipt's czxid tells when its write took effect. A write that
//! creates an ephemeral also puts one under its receipt, whose pzxid then tells when the session ended.

use truekeeper_core::{Placement, ShardId};
use truekeeper_wire::{Acl, CreateOp, Request};

use crate::history::operations;

const PREFIX: &str = "/receipts-";
pub const EPHEMERAL: i32 = 1;
pub const SEQUENTIAL: i32 = 2;

pub fn create(path: String, flags: i32) -> Request {
    let acl = vec![Acl::anyone(Acl::ALL)];
    Request::Create { path, data: None, acl, flags, ttl: None, opcode: CreateOp::Create }
}

/// Each client has a folder on each shard, so a receipt adds neither a shard nor a contended lock.
pub fn folder(client: usize, shard: ShardId, placement: &Placement) -> String {
    let mut names = (0..u16::MAX).map(|attempt| format!("{PREFIX}{client}-{attempt}"));
    names.find(|name| placement.shard_of(name) == shard).expect("names fall on every shard")
}

pub fn attach(write: &Request, folder: &str, serial: u64) -> Request {
    // A name that looks sequential stays on its parent's shard.
    let receipt = format!("{folder}/{serial:010}");
    let mut ops = vec![create(receipt.clone(), 0)];
    ops.extend(creates_ephemeral(write).then(|| create(format!("{receipt}/alive"), EPHEMERAL)));
    // A receipt that is already there must not fail, and so hide, a second run of its write.
    for op in &mut ops {
        if let Request::Create { opcode, .. } = op {
            *opcode = CreateOp::IfNotExists;
        }
    }
    ops.extend_from_slice(operations(write));
    Request::Multi(ops)
}

pub fn creates_ephemeral(write: &Request) -> bool {
    let is_ephemeral = |op| matches!(op, &Request::Create { flags, .. } if flags & EPHEMERAL != 0);
    operations(write).iter().any(is_ephemeral)
}

pub fn receipt_of(request: &Request) -> Option<&str> {
    match (request, operations(request).first()?) {
        (Request::Multi(_), Request::Create { path, .. }) if holds(path) => Some(path),
        _ => None,
    }
}

pub fn holds(path: &str) -> bool {
    path.starts_with(PREFIX)
}
