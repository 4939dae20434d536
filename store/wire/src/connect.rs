//! The first message in each direction. Neither has a header.

use bytes::{Bytes, BytesMut};

use crate::Malformed;
use crate::frame::framed;
use crate::jute::{Jute, Reader, put, write_buffer};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ConnectRequest {
    /// 0 from ZooKeeper's clients. ClickHouse asks for compression or long xids with others.
    pub protocol_version: i32,
    pub last_zxid_seen: i64,
    pub timeout_ms: i32,
    /// 0 asks for a new session.
    pub session_id: i64,
    pub password: Bytes,
    /// Whether a read-only server will do. Old clients leave the field out.
    pub read_only: Option<bool>,
}

impl ConnectRequest {
    pub fn decode(payload: &[u8]) -> Result<Self, Malformed> {
        let mut input = Reader(payload);
        Ok(Self {
            protocol_version: input.get()?,
            last_zxid_seen: input.get()?,
            timeout_ms: input.get()?,
            session_id: input.get()?,
            password: input.get::<Option<Bytes>>()?.unwrap_or_default(),
            read_only: input.get().ok(),
        })
    }

    pub fn encode(&self, out: &mut BytesMut) {
        framed(out, |out| {
            put!(out, self.protocol_version, self.last_zxid_seen, self.timeout_ms, self.session_id);
            write_buffer(out, &self.password);
            self.read_only.inspect(|flag| flag.write(out));
        });
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ConnectResponse {
    pub timeout_ms: i32,
    pub session_id: i64,
    /// The C client reads this message at fixed offsets, so the size cannot vary.
    pub password: [u8; 16],
    /// Must be present exactly when the request's was.
    pub read_only: Option<bool>,
}

impl ConnectResponse {
    const PROTOCOL_VERSION: i32 = 0;

    /// Tells a client for good that its session is gone. A bare close would make it retry.
    pub fn expired(request: &ConnectRequest) -> Self {
        Self { read_only: request.read_only.map(|_| false), ..Self::default() }
    }

    pub fn is_expired(&self) -> bool {
        self.timeout_ms <= 0
    }

    pub fn decode(payload: &[u8]) -> Result<Self, Malformed> {
        let mut input = Reader(payload);
        let version = input.get()?;
        if version != Self::PROTOCOL_VERSION {
            return Err(Malformed::Invalid { field: "protocol version", value: version });
        }
        let (timeout_ms, session_id) = (input.get()?, input.get()?);
        let password = input.buffer()?.unwrap_or_default();
        let wrong_size =
            Malformed::Invalid { field: "password size", value: password.len() as i32 };
        let password = password.try_into().map_err(|_| wrong_size)?;
        Ok(Self { timeout_ms, session_id, password, read_only: input.get().ok() })
    }

    pub fn encode(&self, out: &mut BytesMut) {
        framed(out, |out| {
            put!(out, Self::PROTOCOL_VERSION, self.timeout_ms, self.session_id);
            write_buffer(out, &self.password);
            self.read_only.inspect(|flag| flag.write(out));
        });
    }
}
