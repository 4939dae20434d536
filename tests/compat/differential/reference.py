"""ZooKeeper as the reference. A 3.9 is taken at its word. Debian's 3.8 is made to act as one."""

import zlib

from clusters import Cluster
from wire import Error, Event, Flag, Op, Reply, Request, WatchType, multi, request

from .clients import Clients, Frames

_ONCE, _PERSISTENT, _RECURSIVE = -1, 0, 1
_WATCHING_READS = (Op.EXISTS, Op.GET_DATA, Op.GET_CHILDREN, Op.GET_CHILDREN2)
_SETS_OF_WATCHES = (Op.SET_WATCHES, Op.SET_WATCHES2)


class Reference:
    def __init__(self, cluster: Cluster) -> None:
        self.clients = Clients(cluster)
        self._is_3_8 = "version: 3.8." in cluster.word("srvr")

    def play(self, client: int, requests: list[Request]) -> tuple[list[Request], Frames]:
        """Runs requests one at a time. Returns them as they were run, and what they caused."""
        played = [each for each in requests if not _is_known_to_differ(each)]
        if self._is_3_8:
            played = [_within_3_8(client, each) for each in played]
        frames: Frames = [[] for _ in self.clients.sessions]
        for each in played:
            if self._is_3_8:
                caused = self._play_3_8(client, each)
            else:
                caused = self.clients.play(client, [each])
            for received, more in zip(frames, caused, strict=True):
                received += more
        return played, frames

    def _play_3_8(self, client: int, sent: Request) -> Frames:
        """Adds two things that 3.9 has: exists needs READ, and an event has its change's zxid."""
        if sent.op == Op.EXISTS:
            probe = self.clients.play(client, [request(Op.GET_DATA, sent.fields[0], False)])
            if _reply(probe[client]).error == Error.NO_AUTH:
                return probe
        frames = self.clients.play(client, [sent])
        zxid = -1 if sent.op in _SETS_OF_WATCHES else _reply(frames[client]).zxid
        return [
            [frame._replace(zxid=zxid) if isinstance(frame, Event) else frame for frame in received]
            for received in frames
        ]


def _reply(frames: list[Event | Reply]) -> Reply:
    return next(frame for frame in frames if isinstance(frame, Reply))


def _is_known_to_differ(sent: Request) -> bool:
    """docs/compatibility.md lists these, and test_known_differences.py shows them."""
    if sent.op in _WATCHING_READS:
        return sent.fields == ("", True)
    return sent == request(Op.GET_ALL_CHILDREN_NUMBER, "")


def _within_3_8(client: int, sent: Request) -> Request:
    """The nearest request that means the same in 3.8 and in 3.9.

    3.8 keeps one mode of watch for a connection and a path, and cannot remove by mode. Its
    checkWatches finds a watch where there is none. test_stock_operations.py covers those.
    """

    def mode(path: str) -> int:
        modes = (_ONCE, _ONCE, _ONCE, _PERSISTENT, _RECURSIVE)
        return modes[zlib.crc32(f"{client}{path}".encode(errors="surrogateescape")) % len(modes)]

    match sent:
        case (op, (path, True)) if op in _WATCHING_READS:
            return request(op, path, mode(path) == _ONCE)
        case (Op.ADD_WATCH, (path, _)) if mode(path) == _ONCE:
            return request(Op.EXISTS, path, True)
        case (Op.ADD_WATCH, (path, _)):
            return request(Op.ADD_WATCH, path, mode(path))
        case (Op.CHECK_WATCHES | Op.REMOVE_WATCHES, (path, kind)):
            is_plain = mode(path) == _ONCE and kind < WatchType.ANY
            return request(Op.REMOVE_WATCHES, path, kind if is_plain else WatchType.ANY)
        case (op, (zxid, *lists)) if op in _SETS_OF_WATCHES:
            modes = zip(lists, (_ONCE, _ONCE, _ONCE, _PERSISTENT, _RECURSIVE), strict=False)
            kept = ([path for path in paths if mode(path) == kind] for paths, kind in modes)
            return request(op, zxid, *kept)
        case (Op.CHECK, _):
            # Outside a multi, 3.9 knows no check.
            return request(Op.UNASSIGNED)
        case (Op.MULTI, items):
            return multi(*map(_within_a_3_8_multi, items))
    return sent


def _within_a_3_8_multi(item: Request) -> Request:
    """3.8 answers create2 as create, and fails only the operation for flags that do not fit."""
    if item.op not in (Op.CREATE, Op.CREATE2, Op.CREATE_CONTAINER):
        return item
    *fields, flags = item.fields
    # With the flag of a container, op 1 still makes one.
    return request(Op.CREATE, *fields, flags if 0 <= flags <= Flag.CONTAINER else Flag.PERSISTENT)
