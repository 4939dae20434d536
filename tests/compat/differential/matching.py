"""Compares frames. Of zxids, times and session ids, only the order and equalities agree."""

import bisect
import time
from typing import Any

from wire import Event, Stat

from .clients import Clients

_CLOCK_SLACK_MS = 60_000


class Matcher:
    def __init__(self, expected: Clients, actual: Clients) -> None:
        self._session_ids = expected.ids, actual.ids
        # Pairs of ZooKeeper's zxid and TrueKeeper's. Both columns rise.
        self._zxids = [(-1, -1), (0, 0)]
        self._times = {0: 0}
        self._started_ms = time.time() * 1000

    def translate(self, zxid: int) -> int:
        return self._zxids[bisect.bisect_left(self._zxids, (zxid,))][1]

    def same_zxid(self, expected: int, actual: int) -> bool:
        pair = expected, actual
        place = bisect.bisect_left(self._zxids, pair)
        around = self._zxids[place - 1 : place + 1]
        if pair in self._zxids[place : place + 1]:
            return True
        if any((expected - known[0]) * (actual - known[1]) <= 0 for known in around):
            return False
        self._zxids.insert(place, pair)
        return True

    def same(self, expected: Any, actual: Any) -> bool:
        if type(expected) is not type(actual):
            return False
        if isinstance(expected, Stat):
            return self._same_stat(expected, actual)
        if isinstance(expected, Event):
            return expected[1:] == actual[1:] and self.same_zxid(expected.zxid, actual.zxid)
        if isinstance(expected, list | tuple):
            return len(expected) == len(actual) and all(map(self.same, expected, actual))
        return bool(expected == actual)

    def _same_stat(self, expected: Stat, actual: Stat) -> bool:
        owners = {0: 0, **dict(zip(*self._session_ids, strict=True))}
        return (
            _counts(expected) == _counts(actual)
            and owners[expected.owner] == actual.owner
            and self.same_zxid(expected.czxid, actual.czxid)
            and self.same_zxid(expected.mzxid, actual.mzxid)
            and self.same_zxid(expected.pzxid, actual.pzxid)
            and self._is_time_of(actual.czxid, actual.ctime)
            and self._is_time_of(actual.mzxid, actual.mtime)
        )

    def _is_time_of(self, zxid: int, millis: int) -> bool:
        """A write has one time, in Unix milliseconds."""
        during_run = (
            self._started_ms - _CLOCK_SLACK_MS < millis < time.time() * 1000 + _CLOCK_SLACK_MS
        )
        return self._times.setdefault(zxid, millis) == millis and (zxid == 0 or during_run)


def _counts(stat: Stat) -> tuple[int, ...]:
    return stat.version, stat.cversion, stat.aversion, stat.data_length, stat.children
