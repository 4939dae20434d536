"""The pytest fixtures around clusters.

`truekeeper`, `zookeeper` and `either` are three-node clusters that tests share. A test works under
its own `root` there, and kills nothing. For flags or crashes it starts a cluster of its own.
"""

import secrets
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from . import Cluster, TrueKeeper, ZooKeeper, find_binary

_clusters_of_test = pytest.StashKey[list[Cluster]]()


@pytest.fixture(scope="session")
def binary() -> Path:
    return find_binary()


@pytest.fixture
def root() -> str:
    """A top-level path that no other test uses. It does not exist yet."""
    return f"/test-{secrets.token_hex(4)}"


@pytest.fixture(scope="session")
def shared_truekeeper(tmp_path_factory: pytest.TempPathFactory) -> Iterator[TrueKeeper]:
    with TrueKeeper(tmp_path_factory.mktemp("truekeeper")) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def shared_zookeeper(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ZooKeeper]:
    # TrueKeeper has TTL nodes on, reaps promptly and grants short sessions without being asked.
    settings = {"minSessionTimeout": "1000", "maxSessionTimeout": "60000", "tickTime": "1000"}
    flags = ["-Dzookeeper.extendedTypesEnabled=true", "-Dznode.container.checkIntervalMs=1000"]
    with ZooKeeper(tmp_path_factory.mktemp("zookeeper"), 3, settings, flags) as cluster:
        yield cluster


@pytest.fixture
def truekeeper(request: pytest.FixtureRequest) -> Any:
    return _borrow(request, "shared_truekeeper")


@pytest.fixture
def zookeeper(request: pytest.FixtureRequest) -> Any:
    return _borrow(request, "shared_zookeeper")


@pytest.fixture(params=["truekeeper", "zookeeper"])
def either(request: pytest.FixtureRequest) -> Any:
    """Runs a test against both, which shows that what it expects is ZooKeeper's behaviour."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def start_truekeeper(request: pytest.FixtureRequest) -> Callable[..., Any]:
    """Starts a cluster that lasts for one test: `start_truekeeper("--shards=8", nodes=1)`."""
    return _starter(request, TrueKeeper)


@pytest.fixture
def start_zookeeper(request: pytest.FixtureRequest) -> Callable[..., Any]:
    """Starts an ensemble that lasts for one test: `start_zookeeper(nodes=1, settings={...})`."""
    return _starter(request, ZooKeeper)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Shows the servers' logs with a failure."""
    report = yield
    if report.failed:
        for cluster in item.stash.get(_clusters_of_test, []):
            report.sections.append((f"logs in {cluster.folder}", cluster.log_tails()))
    return report


def _borrow(request: pytest.FixtureRequest, name: str) -> Cluster:
    cluster: Cluster = request.getfixturevalue(name)
    request.node.stash.setdefault(_clusters_of_test, []).append(cluster)
    request.addfinalizer(cluster.close_clients)
    return cluster


def _starter(request: pytest.FixtureRequest, kind: Callable[..., Cluster]) -> Callable[..., Any]:
    folders: pytest.TempPathFactory = request.getfixturevalue("tmp_path_factory")
    running = ExitStack()
    request.addfinalizer(running.close)

    def start(*arguments: Any, **options: Any) -> Cluster:
        cluster = kind(folders.mktemp("cluster"), *arguments, **options)
        request.node.stash.setdefault(_clusters_of_test, []).append(cluster)
        return running.enter_context(cluster)

    return start
