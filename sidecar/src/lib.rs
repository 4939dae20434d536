//! Time sources, the HTTP API and metrics.
