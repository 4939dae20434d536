//! A node: sockets and timers around the core.
