//! The tree, shards, transactions and the gateway, free of I/O.
