//! `/keeper`, where ClickHouse learns which of Keeper's extensions a server has. It answers reads,
//! takes no writes and is not listed under `/`.

use truekeeper_wire::Acl;

use crate::access::AclList;
use crate::codec::Blob;
use crate::path;
use crate::tree::Znode;

const TOP: &str = "/keeper";
pub(crate) const CHILDREN: [&str; 2] = ["api_version", "feature_flags"];

/// Filtered list, check-not-exists, create-if-not-exists and recursive removal. Multi-read is left
/// out: one of only getData looks the same from Java, which needs another form of reply.
const FEATURE_FLAGS: &[u8] = &[0b1011_1000];
/// Turns on the filtered list alone.
const API_VERSION: &[u8] = b"1";

pub(crate) fn holds(path: &str) -> bool {
    path::is_within(path, TOP)
}

pub(crate) fn znode(path: &str) -> Option<Znode> {
    let (data, children) = match path.strip_prefix(TOP)? {
        "" => (&[][..], CHILDREN.len() as i32),
        "/api_version" => (API_VERSION, 0),
        "/feature_flags" => (FEATURE_FLAGS, 0),
        _ => return None,
    };
    let (data, acl) = (Some(Blob::new(data)), AclList::new(vec![Acl::anyone(Acl::READ)]));
    Some(Znode { data, acl, children, creations: children, ..Znode::default() })
}
