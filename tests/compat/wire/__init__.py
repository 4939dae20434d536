"""A client that shares no code with the server or kazoo, and sends what libraries will not."""

from .codes import Error, EventType, Flag, Op, Perm, WatchType
from .jute import OPEN, Acl, Stat, frame
from .messages import Event, Reply, Request, Result, create, multi, multi_read, request
from .session import Session

__all__ = [
    "OPEN",
    "Acl",
    "Error",
    "Event",
    "EventType",
    "Flag",
    "Op",
    "Perm",
    "Reply",
    "Request",
    "Result",
    "Session",
    "Stat",
    "WatchType",
    "create",
    "frame",
    "multi",
    "multi_read",
    "request",
]
