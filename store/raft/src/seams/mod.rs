//! The network and the disk as traits that a simulator can implement, and the real ones.

mod disk;
mod local_disk;
mod network;
mod tls_network;

pub use disk::{Disk, File, Pending};
pub use local_disk::LocalDisk;
pub use network::{ByteStream, Network, Stream};
pub use tls_network::TlsNetwork;
