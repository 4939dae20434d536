"""Sends the same random requests to ZooKeeper and to TrueKeeper, and compares all that returns.

ZooKeeper runs each request alone, which defines its meaning. TrueKeeper then gets the whole turn in
one pipeline, on any of its nodes, and must send every client the same frames in the same order.
"""

from .run import Run, start_pair

__all__ = ["Run", "start_pair"]
