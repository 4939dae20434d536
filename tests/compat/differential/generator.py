"""Random requests on few and shallow paths, so that they collide and cross shards."""

import base64
import hashlib
import random
from collections import deque
from collections.abc import Callable, Sequence

from wire import OPEN, Acl, Flag, Op, Perm, Request, create, multi, multi_read, request

USERS = ("ann:one", "bob:two", "bob:three", "cy")
# TrueKeeper reaps an emptied container within seconds, and ZooKeeper when its timer says. So
# containers get a name of their own, under which nothing is created, and every valid TTL is long.
CONTAINER = "box"
TTLS = (86_400_000,) * 6 + (2**40 - 1, 2**40, 0, -1)
NAMES = ("a", "b", "c", "é", "n-0000000001")
ODD_PATHS = ("", "a", "a/b", "//", "/a/", "/a//b", "/.", "/a/.", "/a/..", "/a/../b", "/a/...")
ODD_NAMES = ("\0", "x\0y", "\x01", "\x7f", "\x9f", "\ue000", "\uf900", "\ufff0", "😀", "x y", ".x")
NOT_UTF_8 = "\udcff"
# A lone ZooKeeper fills /zookeeper/config otherwise than an ensemble, so it has a test of its own.
BUILT_IN = ("/zookeeper", "/zookeeper/quota")


def digest(credentials: str) -> str:
    hashed = base64.b64encode(hashlib.sha1(credentials.encode()).digest()).decode()
    return f"{credentials.split(':')[0]}:{hashed}"


GRANTEES = (
    *(("digest", digest(user)) for user in USERS),
    *[("world", "anyone"), ("auth", "")] * 3,
    ("auth", "ignored"),
    ("ip", "127.0.0.1"),
    ("ip", "127.0.0.0/8"),
    ("ip", "192.0.2.0/24"),
)
BAD_GRANTEES = (
    ("world", "someone"),
    ("digest", "no-colon"),
    ("digest", "a:b:c"),
    ("digest", "a:"),
    ("ip", "127.0.0"),
    ("ip", "127.0.0.1/33"),
    ("super", ""),
    ("unknown", "x"),
)


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        # What the run has seen: paths that were created, and zxids that both servers have reached.
        self.created: deque[str] = deque(["/a"], maxlen=12)
        self.zxids: deque[int] = deque([0], maxlen=40)

    def turn(self) -> list[Request]:
        """One client's pipeline. Only its last request may end the connection."""
        if self._chance(0.01):
            # A ping's reply may overtake others, so it goes alone.
            return [request(Op.PING)]
        requests = [self._request() for _ in range(self.random.choice((1, 1, 2, 5, 12, 30)))]
        if self._chance(0.06):
            closing = [request(Op.CLOSE_SESSION)] * 3
            refused = [request(Op.UNASSIGNED), self._check(), request(Op.AUTH, 0, "unknown", b"x")]
            requests.append(self.random.choice(closing + refused))
        return requests

    def _request(self) -> Request:
        pick, path = self.random.choice, self._path
        return self._one_of(
            (30, self._write),
            (14, self._multi),
            (5, lambda: request(Op.SET_ACL, path(), self._acl(), self._version())),
            (22, lambda: self._read(Op.EXISTS, Op.GET_DATA, Op.GET_CHILDREN, Op.GET_CHILDREN2)),
            (3, self._multi_read),
            (7, lambda: request(pick((Op.GET_ACL, Op.GET_ALL_CHILDREN_NUMBER)), path())),
            (2, lambda: request(Op.GET_EPHEMERALS, path())),
            (1, lambda: request(Op.SYNC, path())),
            (4, lambda: request(Op.ADD_WATCH, self._good_path(), pick((0, 1)))),
            (3, lambda: request(Op.CHECK_WATCHES, path(), self.random.randint(1, 5))),
            (4, lambda: request(Op.REMOVE_WATCHES, path(), self.random.randint(1, 5))),
            (2, self._set_watches),
            (0.3, lambda: request(Op.AUTH, 0, "digest", pick(USERS).encode())),
            (0.1, lambda: request(Op.AUTH, 0, "ip", b"")),
            (0.5, lambda: request(Op.WHO_AM_I)),
            (0.2, lambda: request(Op.RECONFIG, None, "1", None, -1)),
        )

    def _write(self) -> Request:
        return self._one_of(
            (5, self._create),
            (4, lambda: request(Op.DELETE, self._path(), self._version())),
            (3, lambda: request(Op.SET_DATA, self._path(), self._data(), self._version())),
        )

    def _create(self) -> Request:
        op = self.random.choice([Op.CREATE, Op.CREATE2] * 4 + [Op.CREATE_CONTAINER, Op.CREATE_TTL])
        fitting = {Op.CREATE_CONTAINER: (4,), Op.CREATE_TTL: (5, 5, 6)}.get(op, (0, 0, 0, 1, 2, 3))
        flags = self.random.randint(-1, 7) if self._chance(0.06) else self.random.choice(fitting)
        path = self._path(known=0.1)
        if op == Op.CREATE_CONTAINER or flags == Flag.CONTAINER:
            path = f"{self._good_path().rstrip('/')}/{CONTAINER}"
        elif flags in (2, 3, 6) and CONTAINER not in path and self._chance(0.5):
            path += self.random.choice(("/", "/n-"))
        fields = create(path, self._data(), flags, self._acl()).fields
        return request(op, *fields, *([self.random.choice(TTLS)] if op == Op.CREATE_TTL else []))

    def _check(self) -> Request:
        return request(Op.CHECK, self._path(), self._version())

    def _multi(self) -> Request:
        if self._chance(0.4):
            return self._story()
        choices = (40, self._write), (8, self._check), (0.3, lambda: self._read(Op.GET_DATA))
        return multi(*(self._one_of(*choices) for _ in range(self.random.choice((0, 1, 2, 2, 3)))))

    def _story(self) -> Request:
        """A multi whose operations rest on each other, which chance alone rarely gives."""
        top = f"/{self.random.choice('wxyz')}"
        children = [f"{top}/{name}" for name in self.random.sample(NAMES, 3)]
        items = [create(top, acl=self._acl()), create(f"{top}/", flags=Flag.SEQUENTIAL)]
        items += [create(child, self._data(), self.random.choice((0, 1))) for child in children]
        items += [request(Op.SET_DATA, top, self._data(), 0), request(Op.CHECK, top, 1)]
        items += [request(Op.DELETE, path, -1) for path in (*children, f"{top}/{0:010}", top)]
        for _ in range(self.random.choice((0, 1, 1, 2))):
            items.insert(self.random.randint(0, len(items)), self._write())
        return multi(*items)

    def _read(self, *ops: Op) -> Request:
        return request(self.random.choice(ops), self._path(), self._chance(0.6))

    def _multi_read(self) -> Request:
        choices = (50, lambda: self._read(Op.GET_DATA, Op.GET_CHILDREN)), (1, self._check)
        return multi_read(*(self._one_of(*choices) for _ in range(self.random.randint(0, 5))))

    def _set_watches(self) -> Request:
        op, kinds = self.random.choice(((Op.SET_WATCHES, 3), (Op.SET_WATCHES2, 5)))
        counts = [self.random.choice((0, 0, 1, 3)) for _ in range(kinds)]
        lists = [[self._good_path() for _ in range(count)] for count in counts]
        return request(op, self.random.choice(self.zxids), *lists)

    def _good_path(self) -> str:
        depth = self.random.choices((0, 1, 2, 3), (1, 10, 10, 2))[0]
        return "/" + "/".join(self.random.choices(NAMES, (6, 4, 2, 1, 1), k=depth))

    def _path(self, known: float = 0.4) -> str:
        if self._chance(known):
            return self.random.choice(self.created)
        if self._chance(0.92):
            return self._good_path()
        odd_child = f"{self._good_path().rstrip('/')}/{self.random.choice((*ODD_NAMES, NOT_UTF_8))}"
        return self.random.choice((odd_child, self.random.choice(ODD_PATHS + BUILT_IN)))

    def _data(self) -> bytes | None:
        return self.random.choice((None, b"", self.random.randbytes(self.random.randint(1, 9))))

    def _version(self) -> int:
        return self.random.choice((-1,) * 10 + (0, 0, 1, 2, -2))

    def _acl(self) -> Sequence[Acl]:
        if self._chance(0.7):
            return OPEN
        entries = []
        for _ in range(self.random.choice((0, 1, 1, 1, 2, 2, 3, 4))):
            perms = self.random.choice((Perm.ALL.value, self.random.randint(0, 31)))
            grantee = self.random.choice(BAD_GRANTEES if self._chance(0.06) else GRANTEES)
            entries.append(Acl(perms, *grantee))
        return entries + entries[: self._chance(0.1)]

    def _chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def _one_of(self, *choices: tuple[float, Callable[[], Request]]) -> Request:
        weights, makers = zip(*choices, strict=True)
        chosen: Request = self.random.choices(makers, weights)[0]()
        return chosen
