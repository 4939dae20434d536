//! Jute, ZooKeeper's serialization: big-endian numbers, and a length before anything that
//! varies in size. A length of -1 means null.

use bytes::{BufMut, Bytes, BytesMut};

/// A message that cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("the message ends in the middle of a field")]
    Truncated,
    #[error("{value} is not a valid {field}")]
    Invalid { field: &'static str, value: i32 },
}

/// The unread part of a message.
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn get<T: Jute>(&mut self) -> Result<T, Malformed> {
        T::read(self)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (head, rest) = self.0.split_first_chunk().ok_or(Malformed::Truncated)?;
        self.0 = rest;
        Ok(*head)
    }

    #[inline]
    fn length(&mut self) -> Result<Option<usize>, Malformed> {
        match self.get()? {
            -1 => Ok(None),
            value @ 0.. => Ok(Some(value as usize)),
            value => Err(Malformed::Invalid { field: "length", value }),
        }
    }

    #[inline]
    pub fn buffer(&mut self) -> Result<Option<&'a [u8]>, Malformed> {
        self.length()?
            .map(|length| self.0.split_off(..length).ok_or(Malformed::Truncated))
            .transpose()
    }
}

/// A value with a jute form.
pub(crate) trait Jute: Sized {
    fn read(input: &mut Reader) -> Result<Self, Malformed>;
    fn write(&self, out: &mut BytesMut);
}

/// Writes values one after another.
macro_rules! put {
    ($out:expr, $($value:expr),+) => {{ $($value.write($out);)+ }};
}

/// Gives a struct the jute form of its fields, in the order named.
macro_rules! record {
    ($name:ident { $($field:ident),+ }) => {
        impl $crate::jute::Jute for $name {
            #[inline]
            fn read(input: &mut $crate::jute::Reader) -> Result<Self, $crate::Malformed> {
                Ok(Self { $($field: input.get()?),+ })
            }

            #[inline]
            fn write(&self, out: &mut bytes::BytesMut) {
                $(self.$field.write(out);)+
            }
        }
    };
}

/// Declares an enum that travels as a number.
macro_rules! numbered {
    ($(#[$meta:meta])* $name:ident: $number:ident, $label:literal {
        $($(#[$variant_meta:meta])* $variant:ident = $value:literal,)+
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[repr($number)]
        pub enum $name {
            $($(#[$variant_meta])* $variant = $value,)+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The number on the wire.
            pub const fn code(self) -> $number {
                self as $number
            }

            pub fn from_code(code: $number) -> Result<Self, $crate::Malformed> {
                match code {
                    $($value => Ok(Self::$variant),)+
                    _ => Err($crate::Malformed::Invalid { field: $label, value: code.into() }),
                }
            }
        }

        impl $crate::jute::Jute for $name {
            fn read(input: &mut $crate::jute::Reader) -> Result<Self, $crate::Malformed> {
                Self::from_code(input.get()?)
            }

            fn write(&self, out: &mut bytes::BytesMut) {
                $crate::jute::Jute::write(&self.code(), out);
            }
        }
    };
}

pub(crate) use {numbered, put, record};

macro_rules! integers {
    ($($integer:ty),+) => {$(
        impl Jute for $integer {
            #[inline]
            fn read(input: &mut Reader) -> Result<Self, Malformed> {
                input.array().map(Self::from_be_bytes)
            }

            #[inline]
            fn write(&self, out: &mut BytesMut) {
                out.extend_from_slice(&self.to_be_bytes());
            }
        }
    )+};
}

integers!(u8, i32, u32, i64);

impl Jute for bool {
    #[inline]
    fn read(input: &mut Reader) -> Result<Self, Malformed> {
        Ok(input.get::<u8>()? != 0)
    }

    #[inline]
    fn write(&self, out: &mut BytesMut) {
        out.put_u8(u8::from(*self));
    }
}

#[inline]
pub(crate) fn write_buffer(out: &mut BytesMut, bytes: &[u8]) {
    (bytes.len() as i32).write(out);
    out.extend_from_slice(bytes);
}

impl Jute for Option<Bytes> {
    #[inline]
    fn read(input: &mut Reader) -> Result<Self, Malformed> {
        Ok(input.buffer()?.map(Bytes::copy_from_slice))
    }

    #[inline]
    fn write(&self, out: &mut BytesMut) {
        match self {
            Some(bytes) => write_buffer(out, bytes),
            None => (-1i32).write(out),
        }
    }
}

/// Null reads as empty, since kazoo sends `""` so. Null is never written: Go cannot read it.
impl Jute for String {
    #[inline]
    fn read(input: &mut Reader) -> Result<Self, Malformed> {
        let bytes = input.buffer()?.unwrap_or_default();
        // The strict check is several times faster than the lossy conversion.
        Ok(str::from_utf8(bytes)
            .map_or_else(|_| String::from_utf8_lossy(bytes).into(), str::to_owned))
    }

    #[inline]
    fn write(&self, out: &mut BytesMut) {
        write_buffer(out, self.as_bytes());
    }
}

impl<T: Jute> Jute for Vec<T> {
    fn read(input: &mut Reader) -> Result<Self, Malformed> {
        let count = input.length()?.unwrap_or(0);
        let mut items = Vec::new();
        for _ in 0..count {
            items.push(input.get()?);
        }
        Ok(items)
    }

    fn write(&self, out: &mut BytesMut) {
        (self.len() as i32).write(out);
        self.iter().for_each(|item| item.write(out));
    }
}
