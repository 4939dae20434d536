"""ZooKeeper's encoding. A layout is a string of field kinds.

`[kind]` is a list, and `{kind}` is one whose order means nothing, so it is read sorted.
None stands for null. Lone surrogates in a string stand for bytes that are not UTF-8.
"""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple


class Acl(NamedTuple):
    perms: int
    scheme: str
    id: str


class Stat(NamedTuple):
    czxid: int
    mzxid: int
    ctime: int
    mtime: int
    version: int
    cversion: int
    aversion: int
    owner: int
    data_length: int
    children: int
    pzxid: int


OPEN = (Acl(31, "world", "anyone"),)

_NUMBERS = {
    "bool": struct.Struct("!?"),
    "u8": struct.Struct("!B"),
    "i32": struct.Struct("!i"),
    "u32": struct.Struct("!I"),
    "i64": struct.Struct("!q"),
}
_STAT = struct.Struct("!qqqqiiiqiiq")
_RECORDS = {"acl": "i32 str str", "identity": "str str"}


def frame(payload: bytes) -> bytes:
    return pack("buf", [payload])


def pack(layout: str, values: Sequence[Any]) -> bytes:
    return b"".join(_pack(*field) for field in zip(layout.split(), values, strict=True))


def _pack(kind: str, value: Any) -> bytes:
    if kind in _NUMBERS:
        return _NUMBERS[kind].pack(value)
    if kind in _RECORDS:
        return pack(_RECORDS[kind], value)
    if value is None:
        return _pack("i32", -1)
    if kind.startswith("["):
        return _pack("i32", len(value)) + b"".join(_pack(kind[1:-1], item) for item in value)
    data: bytes = value.encode(errors="surrogateescape") if kind == "str" else value
    return _pack("i32", len(data)) + data


class Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._offset = 0

    def read(self, layout: str) -> Any:
        """A tuple, or the value itself for one field, or None for no field."""
        values = tuple(self._field(kind) for kind in layout.split())
        return values[0] if len(values) == 1 else values or None

    def finish(self) -> None:
        """ClickHouse refuses a reply that is longer than its fields."""
        if self._offset != len(self._data):
            raise ValueError(f"bytes are left over after {self._offset} of {self._data!r}")

    def _field(self, kind: str) -> Any:
        if number := _NUMBERS.get(kind):
            return number.unpack(self._take(number.size))[0]
        if kind == "stat":
            return Stat(*_STAT.unpack(self._take(_STAT.size)))
        if kind in _RECORDS:
            return self.read(_RECORDS[kind])
        length = self._field("i32")
        if length == -1:
            return None
        if kind.startswith("["):
            return [self._field(kind[1:-1]) for _ in range(length)]
        if kind.startswith("{"):
            return sorted(self._field(kind[1:-1]) for _ in range(length))
        data = self._take(length)
        return data.decode(errors="surrogateescape") if kind == "str" else data

    def _take(self, count: int) -> bytes:
        start, self._offset = self._offset, self._offset + count
        if self._offset > len(self._data):
            raise ValueError(f"a field ends at byte {self._offset} of {self._data!r}")
        return self._data[start : self._offset]
