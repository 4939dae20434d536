"""Compatibility tests: TrueKeeper beside ZooKeeper, under real clients and under bad ones.

    cargo build --release && pytest tests/compat

The fixtures, the variables and the packages needed are those of tests/e2e.
"""

from contextlib import ExitStack

import pytest
from clusters import TrueKeeper
from clusters.fixtures import *  # noqa: F403
from wire import Session


@pytest.fixture(scope="session")
def shared_truekeeper(tmp_path_factory):
    """Here the children of a test's `root` are spread over the shards."""
    with TrueKeeper(tmp_path_factory.mktemp("truekeeper"), "--spread=/*") as cluster:
        yield cluster


@pytest.fixture
def open_session():
    """Opens bare sessions for one test: `open_session(cluster, node, timeout_ms=1000)`."""
    with ExitStack() as opened:
        yield lambda cluster, node=0, **options: opened.enter_context(
            Session(cluster.connect(node), **options)
        )
