"""A lock without a herd.

Contenders queue as sequential ephemeral znodes. Each watches only the one just before it, so a
release wakes one waiter. kazoo's `Lock` works the same way; it is spelled out here to count wakes.
"""

import queue

from kazoo.client import KazooClient
from kazoo.exceptions import NoNodeError
from kazoo.protocol.states import WatchedEvent
from stage import PATIENCE, Stage, in_background

WORKERS, TURNS_EACH = 6, 15


def acquire(client: KazooClient, lock: str, woken_by: list[str]) -> str:
    """Returns the znode whose deletion releases the lock."""
    mine: str = client.create(f"{lock}/turn-", ephemeral=True, sequence=True)
    while True:
        contenders = (f"{lock}/{name}" for name in client.get_children(lock))
        ahead = [contender for contender in contenders if contender < mine]
        if not ahead:
            return mine
        events: queue.SimpleQueue[WatchedEvent] = queue.SimpleQueue()
        try:
            client.get(max(ahead), watch=events.put)
        except NoNodeError:
            continue
        event = events.get(timeout=PATIENCE)
        assert event.type == "DELETED", f"woken by {event}, which is no release"
        woken_by.append(event.path)


def work(client: KazooClient, lock: str, total: str) -> list[str]:
    woken_by: list[str] = []
    for _ in range(TURNS_EACH):
        held = acquire(client, lock, woken_by)
        # No version check: only the lock keeps this from losing an update.
        client.set(total, str(int(client.get(total)[0]) + 1).encode())
        client.delete(held)
    return woken_by


with Stage(__doc__) as stage:
    client = stage.client()
    total = client.create(f"{stage.data}/total", b"0")
    sessions = [stage.client() for _ in range(WORKERS)]
    workers = [in_background(work, session, stage.recipe, total) for session in sessions]
    releases = [release for worker in workers for release in worker.result(PATIENCE)]

    client.sync(total)
    turns = int(client.get(total)[0])
    assert turns == WORKERS * TURNS_EACH, f"updates were lost: the total is {turns}"
    assert releases, "no worker ever had to wait"
    assert len(releases) == len(set(releases)), "one release caused several wakes"
    assert client.get_children(stage.recipe) == []
    print(f"ok: {turns} turns under the lock, with {len(releases)} wakes and no lost update")
