"""Leader election.

The winner announces itself in an ephemeral znode, and leads until its session ends. All of a
session's ephemerals vanish together, so its successor never finds the old announcement.
"""

import contextlib
import queue
import threading

from kazoo.client import KazooClient
from kazoo.exceptions import ConnectionClosedError
from stage import PATIENCE, Stage, in_background

CANDIDATES = 5


def campaign(client: KazooClient, name: str, stage: Stage) -> None:
    def lead() -> None:
        # This fails with NodeExists if another leader is still in office.
        client.create(f"{stage.data}/leader", name.encode(), ephemeral=True)
        retire = threading.Event()
        in_office.put((name, retire))
        retire.wait()
        client.stop()

    # After `lead`, kazoo tries to release a lock that went with the session.
    with contextlib.suppress(ConnectionClosedError):
        client.Election(stage.recipe, name).run(lead)


in_office: queue.SimpleQueue[tuple[str, threading.Event]] = queue.SimpleQueue()

with Stage(__doc__) as stage:
    observer = stage.client()
    names = [f"candidate-{number}" for number in range(CANDIDATES)]
    campaigns = {name: in_background(campaign, stage.client(), name, stage) for name in names}
    leaders = []
    for _ in names:
        try:
            leader, retire = in_office.get(timeout=PATIENCE)
        except queue.Empty:
            errors = [run.exception() for run in campaigns.values() if run.done()]
            raise AssertionError(f"nobody took office; campaigns ended with {errors}") from None
        observer.sync(stage.data)
        assert observer.get(f"{stage.data}/leader")[0].decode() == leader
        assert observer.Election(stage.recipe).contenders()[0] == leader
        assert in_office.empty(), "two candidates lead at once"
        leaders.append(leader)
        retire.set()
        campaigns[leader].result(PATIENCE)
    assert sorted(leaders) == names
    print(f"ok: {CANDIDATES} candidates led, one at a time")
