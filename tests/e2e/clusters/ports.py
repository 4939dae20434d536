"""Hands out blocks of loopback ports, also among processes that run at once."""

import itertools
import os
import socket

LOOPBACK = "127.0.0.1"
MAX_NODES = 5
BLOCK_SIZE = 3 * MAX_NODES + 1
# `truekeeper dev` takes its peer ports 707 above its client ports. This keeps those in range too.
BLOCKS = 18

_first = int(os.environ.get("TRUEKEEPER_TEST_PORTS", "24000"))
# In turn, so that a client left over from one cluster does not reach the next.
_starts = itertools.cycle(range(_first, _first + BLOCKS * BLOCK_SIZE, BLOCK_SIZE))


class PortBlock:
    """Three runs of five ports. Whoever has bound the port after them owns the block."""

    def __init__(self) -> None:
        for start in itertools.islice(_starts, BLOCKS):
            self._claim = socket.socket()
            try:
                self._claim.bind((LOOPBACK, start + BLOCK_SIZE - 1))
            except OSError:
                self._claim.close()
                continue
            self.first, self.second, self.third = (start + run * MAX_NODES for run in range(3))
            return
        raise RuntimeError(f"no ports are free from {_first} up; set TRUEKEEPER_TEST_PORTS")

    def release(self) -> None:
        self._claim.close()
