//! A request on the wire: xid, opcode, body.

use bytes::BytesMut;

use crate::frame::framed;
use crate::jute::{Jute, Reader, put};
use crate::opcode::*;
use crate::{CreateOp, Malformed, Request, multi};

/// The only kind of auth packet.
const AUTH_TYPE: i32 = 0;

/// Why a frame is not a request. Each variant says what ZooKeeper does about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RequestError {
    /// It closes the connection.
    #[error("the frame is too short for a request header")]
    NoHeader,
    /// It answers `Unimplemented` with zxid -1, then closes the connection.
    #[error("request {xid} has the unknown opcode {opcode}")]
    UnknownOpcode { xid: i32, opcode: i32 },
    /// It answers `Marshalling` and goes on.
    #[error("request {xid} with opcode {opcode} is malformed: {cause}")]
    Malformed { xid: i32, opcode: i32, cause: Malformed },
}

/// Returns the xid and the request in a frame's payload.
pub fn decode_request(payload: &[u8]) -> Result<(i32, Request), RequestError> {
    let mut input = Reader(payload);
    let (Ok(xid), Ok(opcode)) = (input.get(), input.get()) else {
        return Err(RequestError::NoHeader);
    };
    match read_body(&mut input, opcode) {
        Ok(Some(request)) => Ok((xid, request)),
        Ok(None) => Err(RequestError::UnknownOpcode { xid, opcode }),
        Err(cause) => Err(RequestError::Malformed { xid, opcode, cause }),
    }
}

pub fn encode_request(out: &mut BytesMut, xid: i32, request: &Request) {
    framed(out, |out| {
        put!(out, xid, request.opcode());
        write_body(out, request);
    });
}

/// Returns `None` for an unknown opcode.
pub(crate) fn read_body(input: &mut Reader, opcode: i32) -> Result<Option<Request>, Malformed> {
    use Request::*;
    Ok(Some(match opcode {
        CREATE | CREATE2 | CREATE_CONTAINER | CREATE_TTL | CREATE_IF_NOT_EXISTS => Create {
            path: input.get()?,
            data: input.get()?,
            acl: input.get()?,
            flags: input.get()?,
            ttl: (opcode == CREATE_TTL).then(|| input.get()).transpose()?,
            opcode: CreateOp::from_code(opcode)?,
        },
        DELETE => Delete { path: input.get()?, version: input.get()? },
        SET_DATA => SetData { path: input.get()?, data: input.get()?, version: input.get()? },
        SET_ACL => SetAcl { path: input.get()?, acl: input.get()?, version: input.get()? },
        CHECK => Check { path: input.get()?, version: input.get()? },
        CHECK_NOT_EXISTS => CheckNotExists { path: input.get()?, version: input.get()? },
        REMOVE_RECURSIVE => RemoveRecursive { path: input.get()?, limit: input.get()? },
        EXISTS => Exists { path: input.get()?, watch: input.get()? },
        GET_DATA => GetData { path: input.get()?, watch: input.get()? },
        GET_ACL => GetAcl { path: input.get()? },
        GET_CHILDREN | GET_CHILDREN2 => GetChildren {
            path: input.get()?,
            watch: input.get()?,
            with_stat: opcode == GET_CHILDREN2,
        },
        FILTERED_LIST => {
            FilteredList { path: input.get()?, watch: input.get()?, filter: input.get()? }
        }
        SYNC => Sync { path: input.get()? },
        PING => Ping,
        CLOSE_SESSION => CloseSession,
        MULTI => Multi(multi::read_requests(input, multi::WRITES)?),
        MULTI_READ => MultiRead(multi::read_requests(input, multi::READS)?),
        RECONFIG => Reconfig {
            joining: input.get()?,
            leaving: input.get()?,
            members: input.get()?,
            config_id: input.get()?,
        },
        CHECK_WATCHES => CheckWatches { path: input.get()?, kind: input.get()? },
        REMOVE_WATCHES => RemoveWatches { path: input.get()?, kind: input.get()? },
        ADD_WATCH => AddWatch { path: input.get()?, mode: input.get()? },
        SET_WATCHES | SET_WATCHES2 => SetWatches {
            zxid: input.get()?,
            data: input.get()?,
            exist: input.get()?,
            child: input.get()?,
            persistent: if opcode == SET_WATCHES2 { input.get()? } else { Vec::new() },
            recursive: if opcode == SET_WATCHES2 { input.get()? } else { Vec::new() },
        },
        AUTH => {
            let _auth_type: i32 = input.get()?;
            Auth { scheme: input.get()?, credentials: input.get()? }
        }
        SASL => Sasl { token: input.get()? },
        GET_EPHEMERALS => GetEphemerals { prefix: input.get()? },
        GET_ALL_CHILDREN_NUMBER => GetAllChildrenNumber { path: input.get()? },
        WHO_AM_I => WhoAmI,
        _ => return Ok(None),
    }))
}

pub(crate) fn write_body(out: &mut BytesMut, request: &Request) {
    use Request::*;
    match request {
        Create { path, data, acl, flags, ttl, opcode } => {
            put!(out, path, data, acl, flags);
            if *opcode == CreateOp::Ttl {
                ttl.unwrap_or(-1).write(out);
            }
        }
        Delete { path, version } | Check { path, version } | CheckNotExists { path, version } => {
            put!(out, path, version)
        }
        SetData { path, data, version } => put!(out, path, data, version),
        SetAcl { path, acl, version } => put!(out, path, acl, version),
        RemoveRecursive { path, limit } => put!(out, path, limit),
        Exists { path, watch } | GetData { path, watch } | GetChildren { path, watch, .. } => {
            put!(out, path, watch)
        }
        FilteredList { path, watch, filter } => put!(out, path, watch, filter),
        GetAcl { path } | Sync { path } | GetAllChildrenNumber { path } => path.write(out),
        GetEphemerals { prefix } => prefix.write(out),
        Ping | CloseSession | WhoAmI => {}
        Multi(ops) | MultiRead(ops) => multi::write_requests(out, ops),
        Reconfig { joining, leaving, members, config_id } => {
            put!(out, joining, leaving, members, config_id)
        }
        CheckWatches { path, kind } | RemoveWatches { path, kind } => put!(out, path, kind),
        AddWatch { path, mode } => put!(out, path, mode),
        SetWatches { zxid, data, exist, child, persistent, recursive } => {
            put!(out, zxid, data, exist, child);
            if request.opcode() == SET_WATCHES2 {
                put!(out, persistent, recursive);
            }
        }
        Auth { scheme, credentials } => put!(out, AUTH_TYPE, scheme, credentials),
        Sasl { token } => token.write(out),
    }
}
