"""A configuration behind a ready node.

The publisher deletes `ready`, rewrites every setting and creates `ready` again, all without waiting
for a reply. That is safe because a session's writes take effect in the order sent. A reader that
sees the same `ready` before and after its reads has one whole version.
"""

import threading

from kazoo.client import KazooClient
from stage import PATIENCE, Stage, in_background

VERSIONS, SETTINGS, READERS = 30, 8, 3


def publish(client: KazooClient, ready: str, settings: list[str], version: int) -> None:
    value = str(version).encode()
    writes = [client.delete_async(ready)]
    writes += [client.set_async(setting, value) for setting in settings]
    writes += [client.create_async(ready, value)]
    for write in writes:
        write.get()


def follow(client: KazooClient, ready: str, settings: list[str]) -> list[int]:
    """Returns the versions that this reader used, up to the last."""
    used: list[int] = []
    changed = threading.Event()

    def on_change(_event: object) -> None:
        changed.set()

    while True:
        changed.clear()
        if before := client.exists(ready, watch=on_change):
            values = {int(client.get(setting)[0]) for setting in settings}
            if client.exists(ready) == before:
                assert len(values) == 1, f"read a mixture of the versions {values}"
                used += values
                if used[-1] == VERSIONS:
                    return used
        assert changed.wait(PATIENCE), "the watch on the ready node did not fire"


with Stage(__doc__) as stage:
    publisher = stage.client()
    settings = [publisher.create(f"{stage.data}/setting-{n}", b"0") for n in range(SETTINGS)]
    ready = publisher.create(f"{stage.recipe}/ready", b"0")
    readers = [in_background(follow, stage.client(), ready, settings) for _ in range(READERS)]
    for version in range(1, VERSIONS + 1):
        publish(publisher, ready, settings, version)
        # Reading it back also gives the readers a chance to use this version.
        assert {int(publisher.get(setting)[0]) for setting in settings} == {version}
    for reader in readers:
        used = reader.result(PATIENCE)
        assert used == sorted(used), f"a reader went back to an older version: {used}"
    print(f"ok: {READERS} readers reached version {VERSIONS}, and none used a mixture")
