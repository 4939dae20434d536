"""A bare session, for what client libraries hide: the order of frames, silence, and resuming.

Requests are kazoo's, from `kazoo.protocol.serialization`.
"""

import socket
import struct
from dataclasses import dataclass
from typing import Any, Self

from kazoo.protocol.serialization import Connect, ReplyHeader, Watch

EVENT_XID = -1
CREATED, DELETED, DATA_CHANGED, CHILDREN_CHANGED = 1, 2, 3, 4


@dataclass(frozen=True)
class Event:
    kind: int
    path: str


@dataclass(frozen=True)
class Reply:
    zxid: int
    error: int
    value: Any


class RawSession:
    """Sends nothing by itself, not even pings. A `timeout_ms` of 0 means that it had expired."""

    def __init__(
        self,
        connection: socket.socket,
        timeout_ms: int = 30_000,
        session_id: int = 0,
        password: bytes = bytes(16),
        last_zxid: int = 0,
    ) -> None:
        self._socket = connection
        self._input = connection.makefile("rb")
        self._pending: list[tuple[int, Any]] = []
        self._xid = 0
        self.last_zxid = last_zxid
        hello = Connect(0, last_zxid, timeout_ms, session_id, password, False)
        self._socket.sendall(_frame(hello.serialize()))
        granted, _ = Connect.deserialize(self._read_frame(), 0)
        self.timeout_ms, self.id, self.password = (
            granted.time_out,
            granted.session_id,
            granted.passwd,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Drops the connection and leaves the session open."""
        self._input.close()
        self._socket.close()

    def resume(self, connection: socket.socket) -> "RawSession":
        return RawSession(connection, self.timeout_ms, self.id, self.password, self.last_zxid)

    def send(self, *requests: Any) -> None:
        """Sends all in one write."""
        frames = []
        for request in requests:
            self._xid += 1
            self._pending.append((self._xid, request))
            frames.append(_frame(struct.pack("!ii", self._xid, request.type) + request.serialize()))
        self._socket.sendall(b"".join(frames))

    def receive(self) -> Event | Reply:
        """The next frame. Replies must come in the order of their requests."""
        frame = self._read_frame()
        header, offset = ReplyHeader.deserialize(frame, 0)
        if header.xid == EVENT_XID:
            event, _ = Watch.deserialize(frame, offset)
            return Event(event.type, event.path)
        xid, request = self._pending.pop(0)
        if header.xid != xid:
            raise AssertionError(f"reply {header.xid} came in place of {xid}")
        self.last_zxid = max(self.last_zxid, header.zxid)
        has_body = not header.err and hasattr(request, "deserialize")
        value = request.deserialize(frame, offset) if has_body else None
        return Reply(header.zxid, header.err, value)

    def call(self, request: Any) -> Reply:
        """For when no event is expected."""
        self.send(request)
        reply = self.receive()
        if not isinstance(reply, Reply):
            raise AssertionError(f"{reply} came in place of a reply")
        return reply

    def _read_frame(self) -> bytes:
        (length,) = struct.unpack("!i", self._read(4))
        return self._read(length)

    def _read(self, count: int) -> bytes:
        data = self._input.read(count)
        if len(data) < count:
            raise ConnectionError("the server closed the connection")
        return data


def _frame(payload: bytes) -> bytes:
    return struct.pack("!i", len(payload)) + payload
