//! The ZooKeeper 3.9 client protocol and ClickHouse Keeper's extensions to it, in both
//! directions and without I/O.
//!
//! Every `encode` appends a whole frame, length included. Every `decode` takes one frame's
//! payload, as [`next_frame`] or [`split_frame`] returns it.
//!
//! Invariants:
//! - No input makes a decoder panic, and memory grows only with bytes that have arrived.
//! - A decoded value owns its data, so storing it never pins a socket's buffer.
//! - Bytes after the end of a message are ignored, as in ZooKeeper.

mod connect;
mod error_code;
mod frame;
mod jute;
mod multi;
pub mod native;
pub mod opcode;
mod records;
mod reply;
mod request;
mod request_codec;

pub use connect::{ConnectRequest, ConnectResponse};
pub use error_code::ErrorCode;
pub use frame::{FrameError, MAX_FRAME, next_frame, split_frame};
pub use jute::Malformed;
pub use multi::OpResult;
pub use records::{Acl, Data, Event, EventType, Identity, Stat};
pub use reply::{
    Reply, ReplyHeader, decode_event, decode_reply, encode_event, encode_reply, encode_sasl_failure,
};
pub use request::{CreateOp, ListFilter, Request, WatchKind, WatchMode};
pub use request_codec::{RequestError, decode_request, encode_request};

/// The xids that do not count requests.
pub mod xid {
    pub const EVENT: i32 = -1;
    /// The reply to a ping has this xid, whichever the ping had.
    pub const PING: i32 = -2;
    pub const AUTH: i32 = -4;
    pub const SET_WATCHES: i32 = -8;
}
