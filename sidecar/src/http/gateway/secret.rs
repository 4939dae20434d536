//! All that is needed to act as a session, in one header value: `ID.TIMEOUT_MS.PASSWORD`.

use std::time::Duration;

use hex::FromHex;

#[derive(Clone, Copy)]
pub struct SessionSecret {
    pub id: i64,
    pub timeout_ms: u32,
    pub password: [u8; 16],
}

impl SessionSecret {
    pub fn parse(text: &str) -> Option<Self> {
        let (id, rest) = text.split_once('.')?;
        let (timeout_ms, password) = rest.split_once('.')?;
        let password = FromHex::from_hex(password).ok()?;
        Some(Self { id: id.parse().ok()?, timeout_ms: timeout_ms.parse().ok()?, password })
    }

    pub fn reveal(&self) -> String {
        format!("{}.{}.{}", self.id, self.timeout_ms, hex::encode(self.password))
    }

    /// The node holds back replies a third of the timeout after the last heartbeat.
    pub fn ping_interval(&self) -> Duration {
        Duration::from_millis(u64::from(self.timeout_ms.max(1000) / 10))
    }
}
