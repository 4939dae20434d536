//! Access control lists, and the check of a caller against one.

use std::net::IpAddr;
use std::rc::Rc;

use minicbor::encode::{self, Write};
use minicbor::{Decode, Decoder, Encode, Encoder, decode};
use truekeeper_wire::{Acl, ErrorCode};

use super::{DIGEST, IP, SASL, SUPER, WORLD, X509};
use crate::codec::{self, Blob};

/// A znode's ACL. The usual one, open to all, takes no memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct AclList(Option<Rc<Vec<Acl>>>);

impl AclList {
    pub fn new(entries: Vec<Acl>) -> Self {
        let open = matches!(&entries[..], [only] if only.perms == Acl::ALL && only.scheme == WORLD);
        Self((!open).then(|| entries.into()))
    }

    pub fn is_open(&self) -> bool {
        self.0.is_none()
    }

    pub fn is_shared(&self) -> bool {
        self.0.as_ref().is_some_and(|entries| Rc::strong_count(entries) > 1)
    }

    /// Roughly the memory that it takes.
    pub fn bytes(&self) -> usize {
        self.0
            .iter()
            .flat_map(|entries| entries.iter())
            .map(|entry| size_of::<Acl>() + entry.scheme.len() + entry.id.len())
            .sum()
    }

    /// The entries as getACL shows them: only an administrator sees password hashes.
    pub fn shown_to(&self, caller: &Caller) -> Vec<Acl> {
        let mut entries = self.0.as_deref().cloned().unwrap_or_else(|| vec![Acl::anyone(Acl::ALL)]);
        if !caller.may(Acl::ADMIN, self) {
            for entry in entries.iter_mut().filter(|entry| entry.scheme == DIGEST) {
                entry.id = format!("{}:x", entry.id.split(':').next().unwrap_or_default());
            }
        }
        entries
    }
}

impl<C> Encode<C> for AclList {
    fn encode<W: Write>(
        &self,
        out: &mut Encoder<W>,
        context: &mut C,
    ) -> Result<(), encode::Error<W::Error>> {
        self.0.as_deref().encode(out, context)
    }
}

impl<C> Decode<'_, C> for AclList {
    fn decode(input: &mut Decoder, context: &mut C) -> Result<Self, decode::Error> {
        Ok(Self(Option::<Vec<Acl>>::decode(input, context)?.map(Rc::new)))
    }
}

/// A client's identities, as (scheme, id). They travel with each write, and are decoded only when
/// an ACL asks for them.
#[derive(Clone, Debug, Encode, Decode)]
#[cbor(transparent)]
pub(crate) struct Caller(#[n(0)] Blob);

impl Caller {
    pub fn new(identities: &[(&str, String)]) -> Self {
        Self(Blob(codec::encoded(&identities)))
    }

    /// The store itself.
    pub fn system() -> Self {
        Self::new(&[(SUPER, String::new())])
    }

    /// Whether `acl` grants any of `perms`.
    pub fn may(&self, perms: i32, acl: &AclList) -> bool {
        let Some(entries) = &acl.0 else { return true };
        let granting = || entries.iter().filter(|entry| entry.perms & perms != 0);
        if granting().any(|entry| entry.scheme == WORLD) {
            return true;
        }
        let identities: Vec<(&str, &str)> = minicbor::decode(&self.0.0).unwrap_or_default();
        identities.into_iter().any(|(scheme, id)| {
            let names =
                |granted: &str| if scheme == IP { covers(granted, id) } else { granted == id };
            scheme == SUPER || granting().any(|entry| entry.scheme == scheme && names(&entry.id))
        })
    }

    pub fn require(&self, perms: i32, acl: &AclList) -> Result<(), ErrorCode> {
        if self.may(perms, acl) { Ok(()) } else { Err(ErrorCode::NoAuth) }
    }
}

/// Whether a stored ACL may hold this scheme and id.
pub(super) fn is_valid(scheme: &str, id: &str) -> bool {
    match scheme {
        WORLD => id == "anyone",
        DIGEST => id.trim_end_matches(':').split(':').count() == 2,
        IP => network(id).is_some(),
        SASL => !id.is_empty(),
        X509 => id.contains('='),
        _ => false,
    }
}

/// Parses `ADDRESS` or `ADDRESS/BITS` into the address and the number of bits to ignore.
fn network(text: &str) -> Option<(IpAddr, u32)> {
    let (address, bits) = text.split_once('/').map_or((text, None), |(a, bits)| (a, Some(bits)));
    let address: IpAddr = address.parse().ok()?;
    let width: u32 = if address.is_ipv4() { 32 } else { 128 };
    Some((address, bits.map_or(Some(0), |bits| width.checked_sub(bits.parse().ok()?))?))
}

fn covers(granted: &str, address: &str) -> bool {
    let (Some((granted, ignored)), Ok(address)) = (network(granted), address.parse()) else {
        return false;
    };
    let difference = match (granted, address) {
        (IpAddr::V4(a), IpAddr::V4(b)) => u128::from(a.to_bits() ^ b.to_bits()),
        (IpAddr::V6(a), IpAddr::V6(b)) => a.to_bits() ^ b.to_bits(),
        _ => return false,
    };
    difference.unbounded_shr(ignored) == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ip_entry_covers_its_network_only() {
        for (granted, address, expected) in [
            ("10.1.2.3", "10.1.2.3", true),
            ("10.1.2.3", "10.1.2.4", false),
            ("10.1.0.0/16", "10.1.255.4", true),
            ("10.1.0.0/16", "10.2.0.0", false),
            ("0.0.0.0/0", "1.2.3.4", true),
            ("0.0.0.0/0", "::1", false),
            ("::/0", "fd00::1", true),
            ("fd00::/8", "fe00::1", false),
        ] {
            assert_eq!(covers(granted, address), expected, "{granted} {address}");
        }
        assert!(["10.0.0.0/33", "10.0.0", "host", "10.0.0.0/"].iter().all(|id| !is_valid(IP, id)));
    }
}
