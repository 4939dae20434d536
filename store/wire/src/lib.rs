//! The ZooKeeper protocol codec.
