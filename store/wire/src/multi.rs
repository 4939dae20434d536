//! multi and multiRead. In both directions they are a list of items, each behind a header, and
//! a header marked `done` ends the list.

use bytes::BytesMut;

use crate::jute::{Jute, Reader, put, record};
use crate::opcode::*;
use crate::{CreateOp, ErrorCode, Malformed, Reply, Request, reply, request_codec};

// Neither list holds a multi, so decoding never recurses more than once.
pub(crate) const WRITES: &[i32] = &[
    CREATE,
    DELETE,
    SET_DATA,
    CHECK,
    CREATE2,
    CREATE_CONTAINER,
    CREATE_TTL,
    CHECK_NOT_EXISTS,
    CREATE_IF_NOT_EXISTS,
    REMOVE_RECURSIVE,
];
pub(crate) const READS: &[i32] = &[GET_DATA, GET_CHILDREN, EXISTS, FILTERED_LIST];
/// A native transaction is answered as a multi, and may hold these too.
const NATIVE_ONLY: &[i32] = &[SET_ACL];

const CONTAINER_FLAGS: i32 = 4;
/// Stands in a header for an opcode or error code that does not apply.
const NONE: i32 = -1;

/// The outcome of one operation in a multi or multiRead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OpResult {
    /// `opcode` is the request's. The codec turns container and TTL creates into create2.
    Done {
        opcode: i32,
        reply: Reply,
    },
    Failed(ErrorCode),
    /// It would have succeeded, but a later operation failed.
    RolledBack,
    /// A failed item of a multiRead in Keeper's form, which ZooKeeper's clients cannot read.
    KeeperFailed {
        opcode: i32,
        error: ErrorCode,
    },
}

struct Header {
    opcode: i32,
    done: bool,
    error: i32,
}

record!(Header { opcode, done, error });

impl Header {
    const END: Self = Self { opcode: NONE, done: true, error: NONE };

    fn item(opcode: i32, error: i32) -> Self {
        Self { opcode, done: false, error }
    }

    fn read_item(input: &mut Reader) -> Result<Option<Self>, Malformed> {
        Ok(Some(input.get::<Self>()?).filter(|header| !header.done))
    }
}

pub(crate) fn read_requests(
    input: &mut Reader,
    allowed: &[i32],
) -> Result<Vec<Request>, Malformed> {
    let mut ops = Vec::new();
    while let Some(Header { opcode, .. }) = Header::read_item(input)? {
        let refused = Malformed::Invalid { field: "opcode in this multi", value: opcode };
        if !allowed.contains(&opcode) {
            return Err(refused);
        }
        let mut op = request_codec::read_body(input, opcode)?.ok_or(refused)?;
        if let Request::Create { flags, opcode, ttl, .. } = &mut op {
            *opcode = create_op(*opcode, *flags)?;
            ttl.take_if(|_| *opcode != CreateOp::Ttl);
        }
        ops.push(op);
    }
    Ok(ops)
}

/// Within a multi, the flags decide what kind of create an operation is.
fn create_op(sent: CreateOp, flags: i32) -> Result<CreateOp, Malformed> {
    match (sent, flags) {
        (CreateOp::IfNotExists, 0..=6) => Ok(sent),
        (_, CONTAINER_FLAGS) => Ok(CreateOp::Container),
        (CreateOp::Ttl, 0..CONTAINER_FLAGS) => Ok(CreateOp::Create),
        // The store judges a TTL create's other flags.
        (CreateOp::Ttl, _) | (_, 0..CONTAINER_FLAGS) => Ok(sent),
        _ => Err(Malformed::Invalid { field: "create mode", value: flags }),
    }
}

pub(crate) fn write_requests(out: &mut BytesMut, ops: &[Request]) {
    for op in ops {
        Header::item(op.opcode(), NONE).write(out);
        request_codec::write_body(out, op);
    }
    Header::END.write(out);
}

pub(crate) fn read_results(input: &mut Reader) -> Result<Vec<OpResult>, Malformed> {
    let mut results = Vec::new();
    while let Some(Header { opcode, error, .. }) = Header::read_item(input)? {
        results.push(if opcode == NONE {
            match input.get()? {
                0 => OpResult::RolledBack,
                code => OpResult::Failed(ErrorCode::from_code(code)?),
            }
        } else if ![WRITES, READS, NATIVE_ONLY].iter().any(|kind| kind.contains(&opcode)) {
            return Err(Malformed::Invalid { field: "opcode in a multi", value: opcode });
        } else if error != 0 {
            OpResult::KeeperFailed { opcode, error: ErrorCode::from_code(error)? }
        } else {
            OpResult::Done { opcode, reply: reply::read_body(input, opcode)? }
        });
    }
    Ok(results)
}

pub(crate) fn write_results(out: &mut BytesMut, results: &[OpResult]) {
    for result in results {
        match result {
            OpResult::Done { opcode, reply } => {
                let as_create2 = matches!(*opcode, CREATE_CONTAINER | CREATE_TTL);
                Header::item(if as_create2 { CREATE2 } else { *opcode }, 0).write(out);
                reply::write_body(out, reply);
            }
            OpResult::Failed(error) => put!(out, Header::item(NONE, error.code()), error),
            OpResult::RolledBack => put!(out, Header::item(NONE, 0), 0i32),
            OpResult::KeeperFailed { opcode, error } => {
                Header::item(*opcode, error.code()).write(out)
            }
        }
    }
    Header::END.write(out);
}
