"""Starts clusters of TrueKeeper and of ZooKeeper on loopback, for tests and benchmarks."""

from .cluster import Cluster
from .truekeeper import TrueKeeper, find_binary
from .waiting import eventually
from .zookeeper import ZooKeeper

__all__ = ["Cluster", "TrueKeeper", "ZooKeeper", "eventually", "find_binary"]
