//! What a server sends: a header, then a body unless the header holds an error.

use bytes::BytesMut;

use crate::frame::framed;
use crate::jute::{Jute, Reader, put};
use crate::opcode::*;
use crate::{Acl, Data, ErrorCode, Event, Identity, Malformed, OpResult, Stat, multi, xid};

/// The session state in every event that a server sends.
const SYNC_CONNECTED: i32 = 3;

/// A successful reply's body, by shape.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    Empty,
    /// For create, createIfNotExists and sync.
    Path(String),
    PathStat(String, Stat),
    Stat(Stat),
    /// For getData and reconfig.
    Data(Data, Stat),
    Acl(Vec<Acl>, Stat),
    /// For getChildren and getEphemerals.
    Children(Vec<String>),
    /// For getChildren2 and a filtered list.
    ChildrenStat(Vec<String>, Stat),
    /// For getAllChildrenNumber, and for addWatch, which answers 0.
    Count(i32),
    Token(Data),
    Identities(Vec<Identity>),
    /// Also for a multi that failed: its header holds no error.
    Multi(Vec<OpResult>),
}

/// The start of a reply or event. A client needs the xid to know what follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReplyHeader {
    pub xid: i32,
    pub zxid: i64,
    pub error: Option<ErrorCode>,
}

impl ReplyHeader {
    /// Returns the header and the body that follows it.
    #[inline]
    pub fn decode(payload: &[u8]) -> Result<(Self, &[u8]), Malformed> {
        let mut input = Reader(payload);
        let (xid, zxid, code) = (input.get()?, input.get()?, input.get()?);
        let error = (code != 0).then(|| ErrorCode::from_code(code)).transpose()?;
        Ok((Self { xid, zxid, error }, input.0))
    }
}

pub fn encode_reply(out: &mut BytesMut, xid: i32, zxid: i64, outcome: &Result<Reply, ErrorCode>) {
    framed(out, |out| match outcome {
        Ok(reply) => {
            put!(out, xid, zxid, 0i32);
            write_body(out, reply);
        }
        Err(error) => put!(out, xid, zxid, error),
    });
}

/// The one error that has a body. Java reads a token from any reply during SASL.
pub fn encode_sasl_failure(out: &mut BytesMut, xid: i32) {
    framed(out, |out| put!(out, xid, 0i64, ErrorCode::AuthFailed, Data::None));
}

/// Reads the body of a successful reply to a request that had `opcode`.
pub fn decode_reply(body: &[u8], opcode: i32) -> Result<Reply, Malformed> {
    read_body(&mut Reader(body), opcode)
}

pub fn encode_event(out: &mut BytesMut, zxid: i64, event: &Event) {
    framed(out, |out| put!(out, xid::EVENT, zxid, 0i32, event.kind, SYNC_CONNECTED, event.path));
}

/// Reads the body that follows a header with [`xid::EVENT`].
pub fn decode_event(body: &[u8]) -> Result<Event, Malformed> {
    let mut input = Reader(body);
    let (kind, _state) = (input.get()?, input.get::<i32>()?);
    Ok(Event { kind, path: input.get()? })
}

pub(crate) fn read_body(input: &mut Reader, opcode: i32) -> Result<Reply, Malformed> {
    Ok(match opcode {
        DELETE | CHECK | CHECK_NOT_EXISTS | REMOVE_RECURSIVE | PING | CLOSE_SESSION | AUTH
        | CHECK_WATCHES | REMOVE_WATCHES | SET_WATCHES | SET_WATCHES2 => Reply::Empty,
        CREATE | CREATE_IF_NOT_EXISTS | SYNC => Reply::Path(input.get()?),
        CREATE2 | CREATE_CONTAINER | CREATE_TTL => Reply::PathStat(input.get()?, input.get()?),
        EXISTS | SET_DATA | SET_ACL => Reply::Stat(input.get()?),
        GET_DATA | RECONFIG => Reply::Data(input.get()?, input.get()?),
        GET_ACL => Reply::Acl(input.get()?, input.get()?),
        GET_CHILDREN | GET_EPHEMERALS => Reply::Children(input.get()?),
        GET_CHILDREN2 | FILTERED_LIST => Reply::ChildrenStat(input.get()?, input.get()?),
        GET_ALL_CHILDREN_NUMBER | ADD_WATCH => Reply::Count(input.get()?),
        SASL => Reply::Token(input.get()?),
        WHO_AM_I => Reply::Identities(input.get()?),
        MULTI | MULTI_READ => Reply::Multi(multi::read_results(input)?),
        _ => return Err(Malformed::Invalid { field: "opcode", value: opcode }),
    })
}

pub(crate) fn write_body(out: &mut BytesMut, reply: &Reply) {
    match reply {
        Reply::Empty => {}
        Reply::Path(path) => path.write(out),
        Reply::PathStat(path, stat) => put!(out, path, stat),
        Reply::Stat(stat) => stat.write(out),
        Reply::Data(data, stat) => put!(out, data, stat),
        Reply::Acl(acl, stat) => put!(out, acl, stat),
        Reply::Children(names) => names.write(out),
        Reply::ChildrenStat(names, stat) => put!(out, names, stat),
        Reply::Count(count) => count.write(out),
        Reply::Token(token) => token.write(out),
        Reply::Identities(identities) => identities.write(out),
        Reply::Multi(results) => multi::write_results(out, results),
    }
}
