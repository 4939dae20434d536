//! The socket between a node and its sidecar.
