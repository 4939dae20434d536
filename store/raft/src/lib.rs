//! Raft groups over one log and one connection per peer.
