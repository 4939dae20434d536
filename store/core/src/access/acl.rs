//! Access control lists, and the check of a caller against one.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::net::IpAddr;
use std::rc::Rc;

use minicbor::encode::{self, Write};
use minicbor::{Decode, Decoder, Encode, Encoder, decode};
use truekeeper_wire::{Acl, ErrorCode};

use super::{DIGEST, IP, SASL, SUPER, WORLD, X509};
use crate::codec::{self, Blob};
use crate::ids::Map;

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
#[derive(Debug, Encode, Decode)]
pub(crate) struct Caller {
    #[n(0)]
    identities: Blob,
    /// What long lists grant, by their address, so that a multi goes through each only once.
    #[cbor(skip)]
    granted: RefCell<Map<usize, (AclList, i32)>>,
}

const LONG_LIST: usize = 16;
const LISTS_REMEMBERED: usize = 1024;

impl Clone for Caller {
    fn clone(&self) -> Self {
        Self { identities: self.identities.clone(), granted: RefCell::default() }
    }
}

impl Caller {
    pub fn new(identities: &[(&str, String)]) -> Self {
        Self { identities: Blob::new(codec::encoded(&identities)), granted: RefCell::default() }
    }

    pub fn bytes(&self) -> usize {
        self.identities.0.len()
    }

    /// The store itself.
    pub fn system() -> Self {
        Self::new(&[(SUPER, String::new())])
    }

    /// Whether `acl` grants any of `perms`.
    pub fn may(&self, perms: i32, acl: &AclList) -> bool {
        let Some(entries) = &acl.0 else { return true };
        if entries.len() < LONG_LIST {
            return self.granted_by(entries.iter().filter(|entry| entry.perms & perms != 0))
                & perms
                != 0;
        }
        let mut granted = self.granted.borrow_mut();
        if granted.len() >= LISTS_REMEMBERED {
            granted.clear();
        }
        let known = granted.entry(Rc::as_ptr(entries).addr());
        known.or_insert_with(|| (acl.clone(), self.granted_by(entries.iter()))).1 & perms != 0
    }

    fn granted_by<'a>(&self, entries: impl Iterator<Item = &'a Acl>) -> i32 {
        let identities: BTreeSet<(&str, &str)> =
            minicbor::decode(&self.identities.0).unwrap_or_default();
        if identities.contains(&(SUPER, "")) {
            return Acl::ALL;
        }
        let address = identities.iter().find(|(scheme, _)| *scheme == IP);
        let applies = |entry: &&Acl| match entry.scheme.as_str() {
            WORLD => true,
            IP => address.is_some_and(|(_, address)| covers(&entry.id, address)),
            scheme => identities.contains(&(scheme, &entry.id)),
        };
        entries.filter(applies).fold(0, |perms, entry| perms | entry.perms)
    }

    pub fn require(&self, perms: i32, acl: &AclList) -> Result<(), ErrorCode> {
        self.may(perms, acl).ok_or(ErrorCode::NoAuth)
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
