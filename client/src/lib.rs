//! A client for TrueKeeper's HTTP API.
