//! CBOR, the form of all that goes to a peer or to disk. Fields can be added to it.

use std::rc::Rc;

use bytes::Bytes;
use minicbor::encode::{self, Write};
use minicbor::{Decode, Decoder, Encode, Encoder, decode};

/// Bytes from a peer or from disk that this release cannot read.
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error("the data is in no known format: {0}")]
    Unknown(#[from] decode::Error),
    #[error("the data has format version {0}, which this release cannot read; run a newer one")]
    Version(u16),
}

/// The version of log entries, snapshots and the placement.
pub(crate) const FORMAT_VERSION: u16 = 1;

pub(crate) fn check_version(version: u16) -> Result<(), FormatError> {
    (version == FORMAT_VERSION).ok_or(FormatError::Version(version))
}

pub(crate) fn append(out: &mut Vec<u8>, value: &impl Encode<()>) {
    minicbor::encode(value, out).expect("a vector takes any value");
}

pub(crate) fn encoded(value: &impl Encode<()>) -> Bytes {
    let mut out = Vec::new();
    append(&mut out, value);
    out.into()
}

/// Reads values that follow each other.
pub(crate) fn sequence<'b, T: Decode<'b, ()>>(
    bytes: &'b [u8],
) -> impl Iterator<Item = Result<T, FormatError>> {
    let mut decoder = Decoder::new(bytes);
    std::iter::from_fn(move || {
        (decoder.position() < bytes.len()).then(|| decoder.decode().map_err(Into::into))
    })
}

/// A byte string in one allocation of its own, so that it never pins the buffer that it came in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Blob(pub Rc<[u8]>);

impl Blob {
    pub fn new(bytes: impl AsRef<[u8]>) -> Self {
        Self(bytes.as_ref().into())
    }

    pub fn to_bytes(&self) -> Bytes {
        Bytes::copy_from_slice(&self.0)
    }
}

impl<C> Encode<C> for Blob {
    fn encode<W: Write>(
        &self,
        out: &mut Encoder<W>,
        _: &mut C,
    ) -> Result<(), encode::Error<W::Error>> {
        out.bytes(&self.0)?.ok()
    }
}

impl<C> Decode<'_, C> for Blob {
    fn decode(input: &mut Decoder, _: &mut C) -> Result<Self, decode::Error> {
        input.bytes().map(Self::new)
    }
}
