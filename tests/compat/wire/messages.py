"""Requests, replies and events."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .codes import Error, EventType, Flag, Op
from .jute import OPEN, Acl, Reader, pack

_CREATE = "str buf [acl] i32"
_WATCHES = "i64 [str] [str] [str]"
# The layouts of a request and of its reply.
_LAYOUTS = {
    Op.CLOSE_SESSION: ("", ""),
    Op.CREATE: (_CREATE, "str"),
    Op.DELETE: ("str i32", ""),
    Op.EXISTS: ("str bool", "stat"),
    Op.GET_DATA: ("str bool", "buf stat"),
    Op.SET_DATA: ("str buf i32", "stat"),
    Op.GET_ACL: ("str", "[acl] stat"),
    Op.SET_ACL: ("str [acl] i32", "stat"),
    Op.GET_CHILDREN: ("str bool", "{str}"),
    Op.SYNC: ("str", "str"),
    Op.PING: ("", ""),
    Op.GET_CHILDREN2: ("str bool", "{str} stat"),
    Op.CHECK: ("str i32", ""),
    Op.CREATE2: (_CREATE, "str stat"),
    Op.RECONFIG: ("str str str i64", "buf stat"),
    Op.CHECK_WATCHES: ("str i32", ""),
    Op.REMOVE_WATCHES: ("str i32", ""),
    Op.CREATE_CONTAINER: (_CREATE, "str stat"),
    Op.CREATE_TTL: (f"{_CREATE} i64", "str stat"),
    Op.UNASSIGNED: ("", ""),
    Op.AUTH: ("i32 str buf", ""),
    Op.SET_WATCHES: (_WATCHES, ""),
    Op.SASL: ("buf", "buf"),
    Op.GET_EPHEMERALS: ("str", "{str}"),
    Op.GET_ALL_CHILDREN_NUMBER: ("str", "i32"),
    Op.SET_WATCHES2: (f"{_WATCHES} [str] [str]", ""),
    Op.ADD_WATCH: ("str i32", "i32"),
    Op.WHO_AM_I: ("", "{identity}"),
    Op.FILTERED_LIST: ("str bool u8", "{str} stat"),
    Op.CHECK_NOT_EXISTS: ("str i32", ""),
    Op.CREATE_IF_NOT_EXISTS: (_CREATE, "str"),
    Op.REMOVE_RECURSIVE: ("str u32", ""),
}
_MULTIS = (Op.MULTI, Op.MULTI_READ)
_ITEM_HEADER = "i32 bool i32"
_LAST_ITEM = (-1, True, -1)
_CONNECTED = 3


class Request(NamedTuple):
    """A multi's fields are requests."""

    op: Op
    fields: tuple[Any, ...]

    def body(self) -> bytes:
        if self.op not in _MULTIS:
            return pack(_LAYOUTS[self.op][0], self.fields)
        items = (pack(_ITEM_HEADER, (item.op, False, -1)) + item.body() for item in self.fields)
        return b"".join(items) + pack(_ITEM_HEADER, _LAST_ITEM)


class Reply(NamedTuple):
    zxid: int
    error: Error
    value: Any = None


class Result(NamedTuple):
    """One item of a multi's reply. In ZooKeeper's form, a failed item has no `op`."""

    op: Op | None
    error: Error
    value: Any = None


class Event(NamedTuple):
    zxid: int
    kind: EventType
    path: str


def request(op: Op, *fields: Any) -> Request:
    return Request(op, fields)


def create(
    path: str,
    data: bytes | None = b"",
    flags: int = Flag.PERSISTENT,
    acl: Sequence[Acl] = OPEN,
    op: Op = Op.CREATE,
) -> Request:
    return request(op, path, data, acl, flags)


def multi(*items: Request) -> Request:
    return Request(Op.MULTI, items)


def multi_read(*items: Request) -> Request:
    return Request(Op.MULTI_READ, items)


def read_event(zxid: int, body: Reader) -> Event:
    kind, state, path = body.read("i32 i32 str")
    if state != _CONNECTED:
        raise ValueError(f"an event has the state {state}")
    return Event(zxid, EventType(kind), path)


def read_reply(op: Op, zxid: int, error: Error, body: Reader) -> Reply:
    has_body = error == Error.OK or op == Op.SASL
    return Reply(zxid, error, _read_value(op, body) if has_body else None)


def _read_value(op: Op, body: Reader) -> Any:
    if op not in _MULTIS:
        return body.read(_LAYOUTS[op][1])
    results = []
    while (header := body.read(_ITEM_HEADER)) != _LAST_ITEM:
        code, _, error = header
        if code == -1:
            if body.read("i32") != error:
                raise ValueError(f"a failed item does not repeat its error {error}")
            results.append(Result(None, Error(error)))
        else:
            value = None if error else _read_value(Op(code), body)
            results.append(Result(Op(code), Error(error), value))
    return results
