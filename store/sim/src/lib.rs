//! Whole nodes under a seeded simulator.
