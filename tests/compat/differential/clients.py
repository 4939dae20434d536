"""The same few clients on either server. They start with different identities."""

from clusters import Cluster, eventually
from wire import Error, Event, Op, Reply, Request, Session, request

from .generator import USERS

SUPERUSER = "super:secret"
CREDENTIALS: tuple[list[str], ...] = ([SUPERUSER], [], [USERS[0]], [USERS[1], USERS[2]])
CREATES = (Op.CREATE, Op.CREATE2, Op.CREATE_CONTAINER, Op.CREATE_TTL)
_WRITES = (*CREATES, Op.DELETE, Op.SET_DATA, Op.SET_ACL, Op.MULTI, Op.CLOSE_SESSION)

# What each client received.
Frames = list[list[Event | Reply]]


class Clients:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._connections = 0
        self.ids: list[int] = []
        self.sessions = [self._connect(client, None) for client in range(len(CREDENTIALS))]

    def drop(self) -> None:
        for session in self.sessions:
            session.drop()

    def move(self, client: int) -> None:
        """Resumes a session on the next node, which loses its watches and added identities."""
        self.sessions[client].drop()
        self.sessions[client] = self._connect(client, self.sessions[client])

    def play(self, client: int, requests: list[Request]) -> Frames:
        """Pipelines the requests, and returns all that they caused."""
        session = self.sessions[client]
        frames: Frames = [[] for _ in self.sessions]
        wrote = False
        session.send(*requests)
        for sent in requests:
            reply = session.reply()
            wrote |= has_written(sent, reply)
            frames[client] += [*session.events, reply]
            session.events.clear()
        closed = requests[-1].op == Op.CLOSE_SESSION
        if closed or reply.zxid == -1 or reply.error == Error.AUTH_FAILED:
            _expect_close(session)
            self.sessions[client] = self._connect(client, None if closed else session)
        if wrote:
            self._collect_events(frames)
        return frames

    def _collect_events(self, frames: Frames) -> None:
        for session in self.sessions:
            session.send(request(Op.SYNC, "/"))
        for session, received in zip(self.sessions, frames, strict=True):
            session.reply()
            received += session.events
            session.events.clear()

    def _connect(self, client: int, old: Session | None) -> Session:
        self._connections += 1
        node = self._connections % len(self._cluster.nodes)
        if old:
            session = eventually(lambda: old.resume(self._cluster.connect(node)), "a resume")
            assert session.id == old.id, "the session has expired"
        else:
            session = Session(self._cluster.connect(node))
            self.ids.append(session.id)
        for credentials in CREDENTIALS[client]:
            session.do(Op.AUTH, 0, "digest", credentials.encode())
        return session


def has_written(sent: Request, reply: Reply) -> bool:
    if sent.op == Op.MULTI and reply.error == Error.OK:
        return bool(reply.value) and all(result.op for result in reply.value)
    return sent.op in _WRITES and reply.error == Error.OK


def _expect_close(session: Session) -> None:
    with session:
        try:
            extra = session.receive()
        except ConnectionError:
            return
    raise AssertionError(f"{extra} came in place of a close")
