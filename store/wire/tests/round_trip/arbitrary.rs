//! Generators for every message that the codec can carry.

use bytes::Bytes;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::{option, prop_oneof};
use truekeeper_wire::opcode::*;
use truekeeper_wire::*;

fn text() -> impl Strategy<Value = String> {
    vec(any::<char>(), 0..12).prop_map(String::from_iter)
}

fn texts() -> impl Strategy<Value = Vec<String>> {
    vec(text(), 0..3)
}

fn bytes() -> impl Strategy<Value = Bytes> {
    vec(any::<u8>(), 0..20).prop_map(Bytes::from)
}

fn data() -> impl Strategy<Value = Data> {
    option::of(bytes())
}

fn acl() -> impl Strategy<Value = Vec<Acl>> {
    vec(
        (any::<i32>(), text(), text()).prop_map(|(perms, scheme, id)| Acl { perms, scheme, id }),
        0..3,
    )
}

fn stat() -> impl Strategy<Value = Stat> {
    any::<([i64; 6], [i32; 5])>().prop_map(|(longs, ints)| {
        let [czxid, mzxid, ctime, mtime, ephemeral_owner, pzxid] = longs;
        let [version, cversion, aversion, data_length, num_children] = ints;
        Stat {
            czxid,
            mzxid,
            ctime,
            mtime,
            version,
            cversion,
            aversion,
            ephemeral_owner,
            data_length,
            num_children,
            pzxid,
        }
    })
}

pub fn error() -> impl Strategy<Value = ErrorCode> {
    select(ErrorCode::ALL)
}

pub fn event() -> impl Strategy<Value = Event> {
    (select(EventType::ALL), text()).prop_map(|(kind, path)| Event { kind, path })
}

pub fn connect_request() -> impl Strategy<Value = ConnectRequest> {
    (any::<(i32, i64, i32, i64, Option<bool>)>(), bytes()).prop_map(|(fields, password)| {
        let (protocol_version, last_zxid_seen, timeout_ms, session_id, read_only) = fields;
        ConnectRequest {
            protocol_version,
            last_zxid_seen,
            timeout_ms,
            session_id,
            password,
            read_only,
        }
    })
}

pub fn connect_response() -> impl Strategy<Value = ConnectResponse> {
    any::<(i32, i64, [u8; 16], Option<bool>)>().prop_map(
        |(timeout_ms, session_id, password, read_only)| ConnectResponse {
            timeout_ms,
            session_id,
            password,
            read_only,
        },
    )
}

/// `kind` gives a create's operation and flags.
fn write(kind: impl Strategy<Value = (CreateOp, i32)> + 'static) -> BoxedStrategy<Request> {
    let create = (text(), data(), acl(), any::<i64>(), kind);
    let versioned = || (text(), any::<i32>());
    prop_oneof![
        3 => create.prop_map(|(path, data, acl, ttl, (opcode, flags))| {
            let ttl = (opcode == CreateOp::Ttl).then_some(ttl);
            Request::Create { path, data, acl, flags, ttl, opcode }
        }),
        1 => versioned().prop_map(|(path, version)| Request::Delete { path, version }),
        1 => versioned().prop_map(|(path, version)| Request::Check { path, version }),
        1 => versioned().prop_map(|(path, version)| Request::CheckNotExists { path, version }),
        1 => (versioned(), data()).prop_map(|((path, version), data)| Request::SetData { path, data, version }),
        1 => (text(), any::<u32>()).prop_map(|(path, limit)| Request::RemoveRecursive { path, limit }),
    ]
    .boxed()
}

/// The reads that a multiRead can hold.
fn read() -> BoxedStrategy<Request> {
    let watched = || (text(), any::<bool>());
    prop_oneof![
        watched().prop_map(|(path, watch)| Request::Exists { path, watch }),
        watched().prop_map(|(path, watch)| Request::GetData { path, watch }),
        watched().prop_map(|(path, watch)| Request::GetChildren { path, watch, with_stat: false }),
        (watched(), select(ListFilter::ALL))
            .prop_map(|((path, watch), filter)| Request::FilteredList { path, watch, filter }),
    ]
    .boxed()
}

pub fn request() -> impl Strategy<Value = Request> {
    use CreateOp::*;
    // In a multi, the flags must suit the operation.
    let suited = prop_oneof![
        (select(&[Create, Create2, IfNotExists][..]), 0..4),
        Just((Container, 4)),
        (Just(Ttl), 5..7)
    ];
    let multi = vec(write(suited), 0..4).prop_map(Request::Multi);
    let watch = || (text(), select(WatchKind::ALL));
    let set_watches = (any::<i64>(), texts(), texts(), texts(), texts(), texts()).prop_map(
        |(zxid, data, exist, child, persistent, recursive)| Request::SetWatches {
            zxid,
            data,
            exist,
            child,
            persistent,
            recursive,
        },
    );
    let reconfig = (text(), text(), text(), any::<i64>()).prop_map(
        |(joining, leaving, members, config_id)| Request::Reconfig {
            joining,
            leaving,
            members,
            config_id,
        },
    );
    prop_oneof![
        8 => write((select(CreateOp::ALL), any::<i32>())),
        4 => read(),
        4 => multi,
        2 => vec(read(), 0..4).prop_map(Request::MultiRead),
        3 => set_watches,
        1 => reconfig,
        2 => select(vec![Request::Ping, Request::CloseSession, Request::WhoAmI]),
        1 => (text(), acl(), any::<i32>()).prop_map(|(path, acl, version)| Request::SetAcl { path, acl, version }),
        1 => (text(), any::<bool>()).prop_map(|(path, watch)| Request::GetChildren { path, watch, with_stat: true }),
        1 => text().prop_map(|path| Request::GetAcl { path }),
        1 => text().prop_map(|path| Request::Sync { path }),
        1 => text().prop_map(|path| Request::GetAllChildrenNumber { path }),
        1 => text().prop_map(|prefix| Request::GetEphemerals { prefix }),
        1 => watch().prop_map(|(path, kind)| Request::CheckWatches { path, kind }),
        1 => watch().prop_map(|(path, kind)| Request::RemoveWatches { path, kind }),
        1 => (text(), select(WatchMode::ALL)).prop_map(|(path, mode)| Request::AddWatch { path, mode }),
        1 => (text(), data()).prop_map(|(scheme, credentials)| Request::Auth { scheme, credentials }),
        1 => data().prop_map(|token| Request::Sasl { token }),
    ]
}

/// Pairs each reply of one shape with one of the operations that have that shape.
fn answering(
    opcodes: &'static [i32],
    reply: impl Strategy<Value = Reply> + 'static,
) -> BoxedStrategy<(i32, Reply)> {
    (select(opcodes), reply).boxed()
}

/// The replies that a multi or a multiRead can hold.
fn item_reply() -> impl Strategy<Value = (i32, Reply)> {
    prop_oneof![
        answering(&[DELETE, CHECK, CHECK_NOT_EXISTS, REMOVE_RECURSIVE], Just(Reply::Empty)),
        answering(&[CREATE, CREATE_IF_NOT_EXISTS], text().prop_map(Reply::Path)),
        answering(&[CREATE2], path_and_stat()),
        answering(&[EXISTS, SET_DATA, SET_ACL], stat().prop_map(Reply::Stat)),
        answering(&[GET_DATA], (data(), stat()).prop_map(|(data, stat)| Reply::Data(data, stat))),
        answering(&[GET_CHILDREN], texts().prop_map(Reply::Children)),
        answering(&[FILTERED_LIST], names_and_stat()),
    ]
}

fn path_and_stat() -> impl Strategy<Value = Reply> {
    (text(), stat()).prop_map(|(path, stat)| Reply::PathStat(path, stat))
}

fn names_and_stat() -> impl Strategy<Value = Reply> {
    (texts(), stat()).prop_map(|(names, stat)| Reply::ChildrenStat(names, stat))
}

/// A reply, after the opcode of its request.
pub fn reply() -> impl Strategy<Value = (i32, Reply)> {
    let result = prop_oneof![
        3 => item_reply().prop_map(|(opcode, reply)| OpResult::Done { opcode, reply }),
        1 => error().prop_map(OpResult::Failed),
        1 => Just(OpResult::RolledBack),
        1 => error().prop_map(|error| OpResult::KeeperFailed { opcode: GET_DATA, error }),
    ];
    let identity = (text(), text()).prop_map(|(scheme, user)| Identity { scheme, user });
    prop_oneof![
        7 => item_reply(),
        4 => answering(&[MULTI, MULTI_READ], vec(result, 0..4).prop_map(Reply::Multi)),
        1 => answering(&[CREATE_CONTAINER, CREATE_TTL], path_and_stat()),
        1 => answering(&[GET_CHILDREN2], names_and_stat()),
        1 => answering(&[GET_ACL], (acl(), stat()).prop_map(|(acl, stat)| Reply::Acl(acl, stat))),
        1 => answering(&[GET_ALL_CHILDREN_NUMBER, ADD_WATCH], any::<i32>().prop_map(Reply::Count)),
        1 => answering(&[SASL], data().prop_map(Reply::Token)),
        1 => answering(&[WHO_AM_I], vec(identity, 0..3).prop_map(Reply::Identities)),
    ]
}
