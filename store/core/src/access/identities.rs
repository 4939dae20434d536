//! What a connection has proved about itself.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use rand::RngExt;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use truekeeper_wire::{Acl, ErrorCode, Identity};

use super::acl::{self, AclList, Caller};
use super::{AUTH, DIGEST, IP, SASL, SUPER, X509, sasl};
use crate::ids::Set;

const MAX_IDENTITIES: usize = 256;
/// Of all together, since they travel with each write.
const MAX_IDENTITY_BYTES: usize = 16 << 10;
const MAX_ACL_ENTRIES: usize = 4096;

/// The node's settings for authentication.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Security {
    /// Identities, as `scheme:id`, that pass every check.
    pub superusers: BTreeSet<String>,
    /// Passwords by user, for DIGEST-MD5.
    pub sasl_users: BTreeMap<String, String>,
    /// Serves only clients with a `sasl` or `x509` identity, and superusers.
    pub require_auth: bool,
}

/// The other end of a connection.
#[derive(Clone, Debug)]
pub struct Peer {
    pub address: SocketAddr,
    /// The subject of the client's verified certificate, in the form of RFC 2253.
    pub subject: Option<String>,
}

pub(crate) struct Identities {
    held: Vec<(&'static str, String)>,
    caller: Caller,
    challenge: Option<sasl::Challenge>,
}

impl Identities {
    pub fn new(peer: &Peer, security: &Security) -> Self {
        let held = vec![(IP, peer.address.ip().to_canonical().to_string())];
        let mut identities = Self { caller: Caller::new(&held), held, challenge: None };
        if let Some(subject) = &peer.subject {
            // A subject past the size limit leaves the client without that identity.
            identities.add(X509, subject.clone(), security).ok();
        }
        identities
    }

    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// Anyone can make up a digest identity, so one counts only if it is a superuser's.
    pub fn is_verified(&self) -> bool {
        self.holds(&[SASL, X509, SUPER])
    }

    fn holds(&self, schemes: &[&str]) -> bool {
        self.held.iter().any(|(scheme, _)| schemes.contains(scheme))
    }

    fn add(
        &mut self,
        scheme: &'static str,
        id: String,
        security: &Security,
    ) -> Result<(), ErrorCode> {
        let identity = (scheme, id);
        if self.held.contains(&identity) {
            return Ok(());
        }
        if self.held.len() >= MAX_IDENTITIES
            || self.caller.bytes() + identity.1.len() > MAX_IDENTITY_BYTES
        {
            return Err(ErrorCode::AuthFailed);
        }
        if security.superusers.contains(&format!("{scheme}:{}", identity.1)) {
            self.held.push((SUPER, String::new()));
        }
        self.held.push(identity);
        self.caller = Caller::new(&self.held);
        Ok(())
    }

    /// Handles an auth request.
    pub fn authenticate(
        &mut self,
        scheme: &str,
        credentials: &[u8],
        security: &Security,
    ) -> Result<(), ErrorCode> {
        match scheme {
            DIGEST => {
                let user = credentials.split(|&byte| byte == b':').next().unwrap_or_default();
                let hash = BASE64_STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, credentials));
                self.add(DIGEST, format!("{}:{hash}", String::from_utf8_lossy(user)), security)
            }
            IP | X509 if self.holds(&[scheme]) => Ok(()),
            _ => Err(ErrorCode::AuthFailed),
        }
    }

    /// Takes `user:password` from HTTP, where it also stands in for SASL.
    pub fn sign_in(&mut self, credentials: &[u8], security: &Security) -> Result<(), ErrorCode> {
        self.authenticate(DIGEST, credentials, security)?;
        let hash = |password: &str| digest(&SHA256, password.as_bytes());
        let known = str::from_utf8(credentials).ok().and_then(|text| text.split_once(':')).filter(
            |(user, password)| {
                // Comparing hashes tells nothing of where the passwords differ.
                security
                    .sasl_users
                    .get(*user)
                    .is_some_and(|stored| hash(stored).as_ref() == hash(password).as_ref())
            },
        );
        known.map_or(Ok(()), |(user, _)| self.add(SASL, user.into(), security))
    }

    /// Handles one round of SASL, and returns the token to send.
    pub fn sasl(
        &mut self,
        token: &[u8],
        security: &Security,
        rng: &mut impl RngExt,
    ) -> Result<String, ErrorCode> {
        match self.challenge.take() {
            _ if security.sasl_users.is_empty() => Err(ErrorCode::AuthFailed),
            None => Ok(self.challenge.insert(sasl::Challenge::new(rng)).token()),
            Some(challenge) => {
                let verified = challenge.verify(token, &security.sasl_users);
                let (user, proof) = verified.ok_or(ErrorCode::AuthFailed)?;
                self.add(SASL, user, security).map(|()| proof)
            }
        }
    }

    pub fn who_am_i(&self) -> Vec<Identity> {
        let shown = |(scheme, id): &(&str, String)| {
            let user = if *scheme == DIGEST { id.split(':').next().unwrap_or(id) } else { id };
            Identity { scheme: (*scheme).into(), user: user.into() }
        };
        self.held.iter().map(shown).collect()
    }

    /// Turns the ACL in a request into the one to store.
    pub fn resolve(&self, mut asked: Vec<Acl>) -> Result<AclList, ErrorCode> {
        if asked.len() > 1 {
            let mut seen = Set::default();
            asked.retain(|entry| seen.insert(entry.clone()));
        }
        let mut entries = Vec::with_capacity(asked.len());
        for entry in asked {
            let before = entries.len();
            if entry.scheme == AUTH {
                let proven =
                    self.held.iter().filter(|(scheme, _)| [DIGEST, SASL, X509].contains(scheme));
                entries.extend(proven.map(|(scheme, id)| Acl {
                    perms: entry.perms,
                    scheme: (*scheme).into(),
                    id: id.clone(),
                }));
            } else if acl::is_valid(&entry.scheme, &entry.id) {
                entries.push(entry);
            }
            if entries.len() == before || entries.len() > MAX_ACL_ENTRIES {
                return Err(ErrorCode::InvalidAcl);
            }
        }
        if entries.is_empty() { Err(ErrorCode::InvalidAcl) } else { Ok(AclList::new(entries)) }
    }
}
