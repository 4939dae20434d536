"""One seeded run, turn by turn."""

from collections import Counter
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from pprint import pformat

from clusters import Cluster
from wire import Error, Event, Op, Reply, Request, Result, request

from .clients import CREATES, SUPERUSER, Clients, Frames, has_written
from .generator import Generator, digest
from .matching import Matcher
from .reference import Reference


def start_pair(
    start_zookeeper: Callable[..., Cluster], start_truekeeper: Callable[..., Cluster], folder: Path
) -> tuple[Cluster, Cluster]:
    superusers = folder / "superusers"
    superusers.write_text(f"digest:{digest(SUPERUSER)}\n")
    java_flags = [
        "-Dzookeeper.extendedTypesEnabled=true",
        f"-Dzookeeper.DigestAuthenticationProvider.superDigest={digest(SUPERUSER)}",
    ]
    return (
        start_zookeeper(nodes=1, settings={"forceSync": "no"}, java_flags=java_flags),
        start_truekeeper("--spread=/*", f"--superuser-file={superusers}"),
    )


class Run:
    def __init__(self, zookeeper: Cluster, truekeeper: Cluster, seed: int) -> None:
        self._generator = Generator(seed)
        self._reference = Reference(zookeeper)
        self._clients = Clients(truekeeper)
        self._matcher = Matcher(self._reference.clients, self._clients)
        self.requests = 0
        # How often each opcode, error and event came up.
        self.seen: Counter[str] = Counter()

    def close(self) -> None:
        self._reference.clients.drop()
        self._clients.drop()

    def play_random_turn(self) -> None:
        client = self._generator.random.randrange(len(self._clients.sessions))
        if self._generator.random.random() < 0.03:
            self._reference.clients.move(client)
            self._clients.move(client)
        self._play(client, self._generator.turn())

    def compare_trees(self) -> int:
        """Reads every znode as the superuser, and returns their number."""
        paths = ["/"]
        for path in paths:
            reads = [request(op, path, False) for op in (Op.GET_DATA, Op.GET_CHILDREN)]
            names = self._play(0, [request(Op.GET_ACL, path), *reads])[-1].value
            paths += [f"{path.rstrip('/')}/{name}" for name in names if name != "zookeeper"]
        return len(paths)

    def _play(self, client: int, wanted: list[Request]) -> list[Reply]:
        requests, expected = self._reference.play(client, wanted)
        if not requests:
            return []
        floor = self._clients.sessions[client].last_zxid
        actual = self._clients.play(client, [self._translate(each) for each in requests])
        self.requests += len(requests)
        try:
            self._compare(requests, expected, actual)
            _check_view(floor, requests, actual[client])
        except AssertionError as difference:
            turn = pformat([(each.op, *each.fields) for each in requests], width=160)
            raise AssertionError(
                f"{difference}\nin client {client}'s turn up to request {self.requests}:\n{turn}"
            ) from None
        replies = [frame for frame in expected[client] if isinstance(frame, Reply)]
        for sent, reply in zip(requests, replies, strict=True):
            self._learn(sent, reply)
        return replies

    def _translate(self, sent: Request) -> Request:
        if sent.op not in (Op.SET_WATCHES, Op.SET_WATCHES2):
            return sent
        return request(sent.op, self._matcher.translate(sent.fields[0]), *sent.fields[1:])

    def _compare(self, requests: list[Request], expected: Frames, actual: Frames) -> None:
        for client, frames in enumerate(zip(expected, actual, strict=True)):
            if requests[-1].op == Op.CLOSE_SESSION:
                for received in frames:
                    _sort_last_events(received)
            unanswered = iter(requests)
            for wanted, got in zip(*(received + [None] for received in frames), strict=False):
                cause = next(unanswered) if isinstance(wanted, Reply) else None
                if cause and isinstance(wanted, Reply) and isinstance(got, Reply):
                    same = self._same_reply(cause, wanted, got)
                else:
                    same = self._matcher.same(wanted, got)
                if not same:
                    raise AssertionError(
                        f"client {client}, request {cause}\nZooKeeper:  {wanted}\nTrueKeeper: {got}"
                    )
                if isinstance(wanted, Event):
                    self.seen[wanted.kind.name] += 1

    def _same_reply(self, sent: Request, expected: Reply, actual: Reply) -> bool:
        """A read's zxid is the server's last in ZooKeeper, and the session's in TrueKeeper."""
        if sent.op == Op.GET_ACL and expected.value and actual.value:
            for acl, _ in (expected.value, actual.value):
                _sort_identities(acl)
        has_own_zxid = has_written(sent, expected) or sent.op == Op.AUTH or expected.zxid == -1
        return self._matcher.same(expected[1:], actual[1:]) and (
            not has_own_zxid or self._matcher.same_zxid(expected.zxid, actual.zxid)
        )

    def _learn(self, sent: Request, reply: Reply) -> None:
        self.seen.update([sent.op.name, reply.error.name])
        if not has_written(sent, reply):
            return
        self._generator.zxids.append(reply.zxid)
        results = reply.value if sent.op == Op.MULTI else [Result(sent.op, Error.OK, reply.value)]
        for op, _, value in results:
            if op in CREATES:
                self._generator.created.append(value if op == Op.CREATE else value[0])
        self.seen["committed multi"] += sent.op == Op.MULTI


def _sort_last_events(frames: list[Event | Reply]) -> None:
    """ZooKeeper deletes a session's ephemerals in the order of a hash table."""
    last = max((frame.zxid for frame in frames), default=0)
    places = [
        n for n, frame in enumerate(frames) if isinstance(frame, Event) and frame.zxid == last
    ]
    for place, event in zip(places, sorted(frames[place] for place in places), strict=True):
        frames[place] = event


def _sort_identities(acl: list[tuple[int, str, str]]) -> None:
    """ZooKeeper expands an `auth` entry in the order of a hash table."""
    acl[:] = [entry for _, run in groupby(acl, lambda entry: entry[:2]) for entry in sorted(run)]


def _check_view(floor: int, requests: list[Request], frames: list[Event | Reply]) -> None:
    """A session's view never goes back. Some replies carry no view."""
    viewless = (Op.AUTH, Op.PING, Op.SET_WATCHES, Op.SET_WATCHES2)
    unanswered = iter(requests)
    for frame in frames:
        if frame.zxid != -1 and (isinstance(frame, Event) or next(unanswered).op not in viewless):
            assert frame.zxid >= floor, f"TrueKeeper sent {frame} after the zxid {floor}"
            floor = frame.zxid
