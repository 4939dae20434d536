"""Compatibility tests: TrueKeeper beside ZooKeeper, under real clients and under bad ones.

    cargo build --release && pytest tests/compat

The fixtures, the variables and the packages needed are those of tests/e2e.
"""

from clusters.fixtures import *  # noqa: F403
