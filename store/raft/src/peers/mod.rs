//! Talk between nodes: one link per pair for all groups and messages, and a connection of its own
//! for each snapshot.

mod client;
mod frame;
mod framing;
mod handshake;
mod link;
mod links;
mod server;
mod session;
mod transfer;

pub use client::Clients;
pub use frame::{Beat, Frame, Report};
pub use handshake::{Hello, Purpose, Switchboard};
pub use link::Link;
pub use links::Links;
pub use session::keep_linked;
