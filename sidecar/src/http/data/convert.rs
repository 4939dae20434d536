//! Between the gateway's values and the API's.

use truekeeper_client::{
    Change, ChangeKind, Data, Grant, Id, Lifetime, Permission, Stat, When, Znode,
};
use truekeeper_wire as wire;
use truekeeper_wire::native::{self, Version};

use crate::http::problem::Refusal;

pub fn stat(stat: wire::Stat) -> Stat {
    Stat {
        czxid: Id(stat.czxid),
        mzxid: Id(stat.mzxid),
        pzxid: Id(stat.pzxid),
        ctime: stat.ctime,
        mtime: stat.mtime,
        version: stat.version,
        cversion: stat.cversion,
        aversion: stat.aversion,
        ephemeral_owner: Id(stat.ephemeral_owner),
        data_length: stat.data_length,
        num_children: stat.num_children,
    }
}

pub fn data(bytes: Option<impl Into<Vec<u8>>>) -> Option<Data> {
    bytes.map(|bytes| Data(bytes.into()))
}

/// `None` for a deletion.
pub fn znode(version: Version) -> Option<Znode> {
    Some(Znode { path: version.path, data: data(version.data), stat: stat(version.stat?) })
}

pub fn change(version: Version) -> Change {
    let kind = match version.stat {
        None => ChangeKind::Deleted,
        Some(stat) if stat.czxid == version.zxid => ChangeKind::Created,
        Some(stat) if stat.mzxid == version.zxid => ChangeKind::Changed,
        Some(stat) if stat.pzxid == version.zxid => ChangeKind::Children,
        Some(_) => ChangeKind::Acl,
    };
    let (zxid, data, stat) = (Id(version.zxid), data(version.data), version.stat.map(stat));
    Change { kind, path: version.path, zxid, data, stat }
}

pub fn when(when: When) -> native::When {
    match when {
        When::Zxid(zxid) => native::When::Zxid(zxid.0),
        When::Time(time) => {
            native::When::UnixNanos(time.as_nanosecond().clamp(0, i64::MAX.into()) as i64)
        }
        When::Ago(span) => native::When::NanosAgo(span.as_nanos().try_into().unwrap_or(u64::MAX)),
    }
}

/// On the wire, -1 matches any version.
pub fn version(asked: Option<u32>) -> Result<i32, Refusal> {
    let too_high = |_| Refusal::bad_request(format!("a version is at most {}", i32::MAX));
    asked.map_or(Ok(-1), |version| version.try_into().map_err(too_high))
}

pub fn acl(grants: &[Grant]) -> Vec<wire::Acl> {
    let entry = |Grant { scheme, id, perms }: &Grant| wire::Acl {
        perms: perms.iter().fold(0, |bits, &permission| bits | permission as i32),
        scheme: scheme.clone(),
        id: id.clone(),
    };
    grants.iter().map(entry).collect()
}

pub fn grant(wire::Acl { perms, scheme, id }: wire::Acl) -> Grant {
    let perms = Permission::ALL.into_iter().filter(|&permission| perms & permission as i32 != 0);
    Grant { scheme, id, perms: perms.collect() }
}

pub fn open_acl() -> Vec<wire::Acl> {
    vec![wire::Acl::anyone(wire::Acl::ALL)]
}

/// A create whose reply has the Stat.
pub fn create(
    path: &str,
    data: bytes::Bytes,
    acl: Vec<wire::Acl>,
    lifetime: Lifetime,
    sequential: bool,
) -> wire::Request {
    let (opcode, flags, ttl) = match lifetime {
        Lifetime::Persistent => (wire::CreateOp::Create2, [0, 2], None),
        Lifetime::Ephemeral => (wire::CreateOp::Create2, [1, 3], None),
        Lifetime::Container => (wire::CreateOp::Container, [4, 4], None),
        Lifetime::TtlMs(millis) => (wire::CreateOp::Ttl, [5, 6], Some(millis as i64)),
    };
    let flags = flags[usize::from(sequential)];
    wire::Request::Create { path: path.into(), data: Some(data), acl, flags, ttl, opcode }
}

pub fn child(parent: &str, name: &str) -> String {
    format!("{}/{name}", parent.trim_end_matches('/'))
}
