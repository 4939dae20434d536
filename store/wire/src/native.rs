//! TrueKeeper's own calls, for what ZooKeeper's protocol cannot say. Only a node's sidecar can make
//! them, on the socket [`SOCKET_FILE`] in their run directory.
//!
//! That socket also speaks ZooKeeper's protocol, whose handshake is how a session is opened. A
//! connection that starts with [`Call::Begin`] has no handshake, and may then mix calls with
//! ZooKeeper's requests. A call is a request with the opcode [`OPCODE`] and a body in CBOR. Its reply
//! has the usual header, and the zxid there is the timestamp that the answer holds at.

use std::net::SocketAddr;

use bytes::{Bytes, BytesMut};
use minicbor::bytes::ByteVec;
use minicbor::{Decode, Encode};

use crate::frame::framed;
use crate::jute::{Jute, Reader, put};
use crate::{Malformed, Reply, Request, Stat, request_codec};

pub const SOCKET_FILE: &str = "gateway.sock";
pub const OPCODE: i32 = 1000;
/// What a transaction may read on one shard. Past it, the read fails with `Marshalling`. It decides
/// outcomes, so all replicas must agree on it.
pub const MAX_TRANSACTION_READ_BYTES: usize = 8 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Call {
    /// Says whom the requests that follow are for, and drops all watches. Its reply is empty.
    #[n(0)]
    Begin(#[n(0)] Client),
    /// Reads at one timestamp. Without one, the read sees every write acknowledged before it.
    #[n(1)]
    Read {
        #[n(0)]
        path: String,
        #[n(1)]
        depth: Depth,
        #[n(2)]
        at: Option<When>,
    },
    /// Lists what writes did to a znode, or to a subtree, after a timestamp and up to the reply's.
    /// Without a timestamp it lists all that is still known, which starts with the state that the
    /// znode itself had then. Changes that the client may not read are left out.
    #[n(2)]
    Changes {
        #[n(0)]
        path: String,
        #[n(1)]
        recursive: bool,
        #[n(2)]
        after: Option<When>,
    },
    /// A multi that may also hold getData and setACL. It is answered as a multi is.
    #[n(3)]
    Transaction(#[n(0)] Operations),
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Client {
    #[n(0)]
    pub address: SocketAddr,
    /// `user:password`. It gives a digest identity, and a sasl one if it is a SASL user's.
    #[n(1)]
    pub credentials: Option<ByteVec>,
    /// A session's id and password. The connection joins that session's others, and ousts none.
    ///
    /// It then behaves as if it had opened the session: each request is a heartbeat, and no reply
    /// comes until one is confirmed. It cannot begin again. If the session is gone or the password
    /// is wrong, the reply is `SessionExpired` and the connection closes.
    #[n(2)]
    pub session: Option<(i64, [u8; 16])>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum Depth {
    #[n(0)]
    Znode,
    #[n(1)]
    Children,
    #[n(2)]
    Subtree,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub enum When {
    #[n(0)]
    Zxid(#[n(0)] i64),
    #[n(1)]
    UnixNanos(#[n(0)] i64),
    #[n(2)]
    NanosAgo(#[n(0)] u64),
}

/// To a read or a listing of changes. A missing znode or a refusal by an ACL is in the header.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Answer {
    /// A read's are sorted by path, and changes by zxid and then path.
    #[n(0)]
    Versions(#[n(0)] Vec<Version>),
    /// Holds the oldest zxid that can be read.
    #[n(1)]
    TooOld(#[n(0)] i64),
    /// The timestamp is more than a second ahead.
    #[n(2)]
    InTheFuture,
    /// Holds the limit in bytes.
    #[n(3)]
    TooLarge(#[n(0)] u64),
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Version {
    #[n(0)]
    pub path: String,
    /// When the znode took this state. Compare it with the Stat to tell what that write did.
    #[n(1)]
    pub zxid: i64,
    /// `None` once it is deleted.
    #[n(2)]
    pub stat: Option<Stat>,
    #[n(3)]
    pub data: Option<ByteVec>,
}

/// Requests in ZooKeeper's own encoding.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
#[cbor(transparent)]
pub struct Operations(#[n(0)] Vec<(i32, ByteVec)>);

impl Operations {
    pub fn push(&mut self, request: &Request) {
        let mut body = BytesMut::new();
        request_codec::write_body(&mut body, request);
        self.0.push((request.opcode(), Vec::from(body).into()));
    }

    pub fn requests(&self) -> Option<Vec<Request>> {
        let read = |(opcode, body): &(i32, ByteVec)| {
            request_codec::read_body(&mut Reader(body), *opcode).ok()?
        };
        self.0.iter().map(read).collect()
    }
}

impl Call {
    pub fn encode(&self, out: &mut BytesMut, xid: i32) {
        framed(out, |out| {
            put!(out, xid, OPCODE);
            out.extend_from_slice(&minicbor::to_vec(self).expect("a vector takes any value"));
        });
    }

    /// `None` if the frame's payload is not a call.
    pub fn decode(payload: &[u8]) -> Option<(i32, Self)> {
        let mut input = Reader(payload);
        let (xid, opcode): (i32, i32) = (input.get().ok()?, input.get().ok()?);
        (opcode == OPCODE).then(|| Some((xid, minicbor::decode(input.0).ok()?)))?
    }
}

impl Answer {
    pub fn to_reply(&self) -> Reply {
        Reply::Token(Some(Bytes::from(minicbor::to_vec(self).expect("a vector takes any value"))))
    }

    /// Reads the body that follows a reply's header.
    pub fn decode(body: &[u8]) -> Result<Self, Malformed> {
        let encoded = Reader(body).buffer()?.unwrap_or_default();
        minicbor::decode(encoded)
            .map_err(|_| Malformed::Invalid { field: "answer size", value: encoded.len() as i32 })
    }
}
