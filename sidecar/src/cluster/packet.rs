//! What sidecars send each other: an NTP packet, the sender's standing, and a MAC over both.
//!
//! | Bytes | Hold, big-endian |
//! |---|---|
//! | 48 | the NTP packet |
//! | 7 | the format, 1 for a reply, sender, receiver, the sizes of its set and list, standing |
//! | 24 | the nonce, the mark, the host's time of day |
//! | 32 | HMAC-SHA256 |

use bytes::{Buf, BufMut};
use ring::hmac;

use super::resize::Sizes;
use crate::exchange::NtpPacket;

const FORMAT: u8 = 1;
const BODY_BYTES: usize = 79;
pub const PACKET_BYTES: usize = BODY_BYTES + 32;

/// What a clock says of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Silent, with no mark: it is new or wiped.
    Blank,
    /// Silent. Nobody has counted on it being above this value.
    Marked(i64),
    Running,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packet {
    pub ntp: NtpPacket,
    pub is_reply: bool,
    pub from: u8,
    pub to: u8,
    pub sizes: Sizes,
    pub standing: Standing,
    /// Ties a reply to its request, so that a recorded one is of no use later.
    pub nonce: u64,
    pub time_of_day: i64,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PacketError {
    #[error("its MAC is wrong; give all sidecars the same --clock-key-file")]
    Forged,
    #[error("it has another format; run the same release on all nodes")]
    Format,
    #[error("it does not fit this sidecar; give all the same --clock-peers, and each its --index")]
    Misaddressed,
}

impl Packet {
    pub fn seal(&self, key: &hmac::Key) -> Vec<u8> {
        let (standing, mark) = match self.standing {
            Standing::Blank => (0, 0),
            Standing::Marked(mark) => (1, mark),
            Standing::Running => (2, 0),
        };
        let mut bytes = Vec::with_capacity(PACKET_BYTES);
        bytes.put_slice(&self.ntp);
        bytes.put_slice(&[FORMAT, self.is_reply.into(), self.from, self.to]);
        bytes.put_slice(&[self.sizes.set as u8, self.sizes.listed as u8, standing]);
        bytes.put_u64(self.nonce);
        bytes.put_i64(mark);
        bytes.put_i64(self.time_of_day);
        bytes.put_slice(hmac::sign(key, &bytes).as_ref());
        bytes
    }

    pub fn open(bytes: &[u8], key: &hmac::Key) -> Result<Self, PacketError> {
        let (mut body, mac) = bytes.split_at_checked(BODY_BYTES).ok_or(PacketError::Forged)?;
        hmac::verify(key, body, mac).map_err(|_| PacketError::Forged)?;
        let (mut ntp, mut header) = ([0; _], [0; 7]);
        body.copy_to_slice(&mut ntp);
        body.copy_to_slice(&mut header);
        let (nonce, mark, time_of_day) = (body.get_u64(), body.get_i64(), body.get_i64());
        let [FORMAT, kind @ 0..=1, from, to, set, listed, standing @ 0..=2] = header else {
            return Err(PacketError::Format);
        };
        let standing =
            [Standing::Blank, Standing::Marked(mark), Standing::Running][usize::from(standing)];
        let sizes = Sizes { set: set.into(), listed: listed.into() };
        Ok(Self { ntp, is_reply: kind == 1, from, to, sizes, standing, nonce, time_of_day })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_unchanged_packet_opens_and_only_with_its_key() {
        let key = |text: &str| hmac::Key::new(hmac::HMAC_SHA256, text.as_bytes());
        let packet = Packet {
            ntp: [7; _],
            is_reply: true,
            from: 1,
            to: 2,
            sizes: Sizes { set: 3, listed: 4 },
            standing: Standing::Marked(4),
            nonce: 5,
            time_of_day: 6,
        };
        let sealed = packet.seal(&key("ours"));
        assert_eq!(Packet::open(&sealed, &key("ours")), Ok(packet));
        assert_eq!(Packet::open(&sealed, &key("theirs")), Err(PacketError::Forged));
        for index in 0..PACKET_BYTES {
            let mut changed = sealed.clone();
            changed[index] ^= 1;
            assert_eq!(Packet::open(&changed, &key("ours")), Err(PacketError::Forged));
            assert_eq!(Packet::open(&sealed[..index], &key("ours")), Err(PacketError::Forged));
        }
    }
}
