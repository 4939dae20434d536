"""One connection. It sends nothing by itself, not even pings."""

import socket
from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import Any, Self

from .codes import Error, Op
from .jute import Reader, frame, pack
from .messages import Event, Reply, Request, Result, read_event, read_reply, request

_EVENT_XID = -1
_FIXED_XIDS = {Op.PING: -2, Op.AUTH: -4, Op.SET_WATCHES: -8, Op.SET_WATCHES2: -8}
# So few that neither side's socket fills while the other only writes.
_WINDOW = 500


class Session:
    """An `id` of 0 means that the session had expired."""

    def __init__(
        self,
        connection: socket.socket,
        timeout_ms: int = 40_000,
        session_id: int = 0,
        password: bytes = bytes(16),
        last_zxid: int = 0,
    ) -> None:
        self.socket = connection
        self.last_zxid = last_zxid
        self.events: list[Event] = []
        self._input = connection.makefile("rb")
        self._awaited: deque[tuple[int, Op]] = deque()
        self._xid = 0
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        hello = (0, last_zxid, timeout_ms, session_id, password, False)
        try:
            connection.sendall(frame(pack("i32 i64 i32 i64 buf bool", hello)))
            granted = self._read_frame().read("i32 i32 i64 buf bool")
        except OSError:
            self.drop()
            raise
        self.timeout_ms: int = granted[1]
        self.id: int = granted[2]
        self.password: bytes = granted[3]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.drop()

    def drop(self) -> None:
        """Closes the connection and leaves the session open."""
        self._input.close()
        self.socket.close()

    def resume(self, connection: socket.socket) -> "Session":
        return Session(connection, self.timeout_ms, self.id, self.password, self.last_zxid)

    def encode(self, op: Op, body: bytes) -> bytes:
        """A frame for the caller to send. Its reply is awaited from now on."""
        self._xid += 1
        xid = _FIXED_XIDS.get(op, self._xid)
        self._awaited.append((xid, op))
        return frame(pack("i32 i32", (xid, op)) + body)

    def send(self, *requests: Request) -> None:
        """Sends all in one write."""
        self.socket.sendall(b"".join(self.encode(each.op, each.body()) for each in requests))

    def receive(self) -> Event | Reply:
        """The next frame. Replies must come in the order of their requests."""
        body = self._read_frame()
        xid, zxid, error = body.read("i32 i64 i32")
        message: Event | Reply
        if xid == _EVENT_XID:
            message = read_event(zxid, body)
        else:
            awaited, op = self._awaited.popleft()
            if xid != awaited:
                raise ValueError(f"reply {xid} came in place of {awaited}")
            message = read_reply(op, zxid, Error(error), body)
            if op != Op.PING:
                self.last_zxid = max(self.last_zxid, zxid)
        # ZooKeeper puts a body behind some errors, which no client reads.
        if not error:
            body.finish()
        return message

    def reply(self) -> Reply:
        """The next reply. The events before it are added to `events`."""
        while isinstance(message := self.receive(), Event):
            self.events.append(message)
        return message

    def call(self, op: Op | Request, *fields: Any) -> Reply:
        self.send(op if isinstance(op, Request) else request(op, *fields))
        return self.reply()

    def do(self, op: Op | Request, *fields: Any) -> Any:
        """The value of a request that must succeed."""
        return _value(self.call(op, *fields))

    def do_all(self, requests: Iterable[Request]) -> list[Any]:
        """Pipelines requests that must succeed."""
        values, remaining = [], iter(requests)
        while window := list(islice(remaining, _WINDOW)):
            self.send(*window)
            values += [_value(self.reply()) for _ in window]
        return values

    def take_events(self) -> list[Event]:
        """The events of every write that was acknowledged before this call, each given once."""
        self.do(Op.SYNC, "/")
        events, self.events = self.events, []
        return events

    def _read_frame(self) -> Reader:
        return Reader(self._read(int.from_bytes(self._read(4))))

    def _read(self, count: int) -> bytes:
        data = self._input.read(count)
        if len(data) < count:
            raise ConnectionError("the server closed the connection")
        return data


def _value(reply: Reply) -> Any:
    items = reply.value if isinstance(reply.value, list) else []
    if reply.error or any(isinstance(item, Result) and item.error for item in items):
        raise AssertionError(f"a request failed: {reply}")
    return reply.value
