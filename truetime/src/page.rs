//! The layout of `time.page`: 64-bit words in native byte order, under a sequence lock.
//!
//! | Word | Holds |
//! |---|---|
//! | 0 | a magic number in the high half, the format in the low half |
//! | 1 | the generation: 0 if never written, odd during a write |
//! | 2 | the boot id, since the raw clock restarts at boot |
//! | 3 | the count of faults |
//! | 4 | 1 if a bound follows |
//! | 5 to 9 | the anchor's instant, earliest, latest and drift; the expiry |
//!
//! Invariant: the file is never truncated or replaced. The first would kill its readers with
//! SIGBUS, and the second would strand them.

use std::sync::atomic::{AtomicI64, Ordering, fence};
use std::{array, fs, io};

use memmap2::MmapRaw;

use crate::{Anchor, Bound, Interval, RawInstant, Unavailable};

pub const FILE_NAME: &str = "time.page";
pub const FILE_SIZE: u64 = 4096;
pub const BOOT_ID_FILE: &str = "/proc/sys/kernel/random/boot_id";

const MAGIC: i64 = 0x544B_5450;
const FORMAT: i64 = 1;
const HEADER: i64 = MAGIC << 32 | FORMAT;
const BODY_WORDS: usize = 8;

#[repr(C)]
struct Words {
    header: AtomicI64,
    generation: AtomicI64,
    body: [AtomicI64; BODY_WORDS],
}

#[derive(Clone, Copy, Default)]
pub struct Contents {
    pub boot_id: i64,
    pub faults: u64,
    pub bound: Option<Bound>,
}

pub struct Page(MmapRaw);

impl Page {
    /// Returns `None` if the writer has not sized the file yet.
    pub fn new(map: MmapRaw) -> Option<Self> {
        (map.len() >= size_of::<Words>()).then_some(Self(map))
    }

    #[inline]
    #[allow(unsafe_code)]
    fn words(&self) -> &Words {
        // SAFETY: the mapping is page-aligned, long enough (see `new`) and lives as long as `self`.
        // Every process touches it through atomics only, and a reader, whose mapping is read-only,
        // makes only relaxed loads, which are allowed on such memory.
        unsafe { &*self.0.as_ptr().cast::<Words>() }
    }

    #[inline]
    pub fn generation(&self) -> i64 {
        self.words().generation.load(Ordering::Relaxed)
    }

    /// A consistent copy and its generation.
    pub fn read(&self) -> Result<(i64, Contents), Unavailable> {
        let words = self.words();
        // Capped, because a writer can die in the middle of a write.
        for _ in 0..64 {
            let generation = self.generation();
            fence(Ordering::Acquire);
            let header = words.header.load(Ordering::Relaxed);
            let body = array::from_fn(|index| words.body[index].load(Ordering::Relaxed));
            fence(Ordering::Acquire);
            if generation != 0 && generation % 2 == 0 && generation == self.generation() {
                return match header {
                    HEADER => Ok((generation, decode(body))),
                    other => Err(Unavailable::UnknownFormat(other as u32)),
                };
            }
            std::hint::spin_loop();
        }
        Err(Unavailable::NoBound)
    }

    /// Only the holder of the file's lock may call this.
    pub fn write(&mut self, contents: Contents) {
        let words = self.words();
        let odd = self.generation() | 1;
        words.generation.store(odd, Ordering::Relaxed);
        fence(Ordering::Release);
        words.header.store(HEADER, Ordering::Relaxed);
        for (word, value) in words.body.iter().zip(encode(contents)) {
            word.store(value, Ordering::Relaxed);
        }
        words.generation.store(odd.wrapping_add(1), Ordering::Release);
    }
}

fn encode(Contents { boot_id, faults, bound }: Contents) -> [i64; BODY_WORDS] {
    let faults = faults.cast_signed();
    let Some(Bound { anchor, expires }) = bound else {
        return [boot_id, faults, 0, 0, 0, 0, 0, 0];
    };
    let Interval { earliest, latest } = anchor.interval;
    let (at, drift) = (anchor.at.as_nanos(), anchor.drift_ppm.into());
    [boot_id, faults, 1, at, earliest, latest, drift, expires.as_nanos()]
}

fn decode(body: [i64; BODY_WORDS]) -> Contents {
    let [boot_id, faults, bounded, at, earliest, latest, drift, expires] = body;
    let anchor = Anchor {
        at: RawInstant::from_nanos(at),
        interval: Interval { earliest, latest },
        drift_ppm: drift as u32,
    };
    let bound = Bound { anchor, expires: RawInstant::from_nanos(expires) };
    Contents { boot_id, faults: faults.cast_unsigned(), bound: (bounded == 1).then_some(bound) }
}

/// The kernel's random boot id, folded into one word.
pub fn boot_id() -> io::Result<i64> {
    let hex = fs::read_to_string(BOOT_ID_FILE)?.trim().replace('-', "");
    let id = u128::from_str_radix(&hex, 16).map_err(io::Error::other)?;
    Ok((id ^ (id >> 64)) as i64)
}
