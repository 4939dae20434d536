"""Group membership.

A member publishes its address, then joins the group; both znodes are ephemeral. An observer that
watches the group finds an address for exactly the members that it sees.
"""

import queue

from stage import PATIENCE, Stage

MEMBERS = 5

with Stage(__doc__) as stage:
    observer = stage.client()
    group = observer.Party(stage.recipe)
    changes: queue.SimpleQueue[list[str]] = queue.SimpleQueue()
    observer.ChildrenWatch(stage.recipe, changes.put)

    def expect(names: set[str]) -> None:
        """Waits for the watch alone: no sync is needed to see what came before an event."""
        while len(changes.get(timeout=PATIENCE)) != len(names):
            pass
        assert set(observer.get_children(stage.data)) == names, "the addresses differ"
        assert set(group) == names, "the members differ"

    expect(set())
    members = {}
    for number in range(MEMBERS):
        name = f"member-{number}"
        member = members[name] = stage.client()
        member.create(f"{stage.data}/{name}", f"{name}.example:80".encode(), ephemeral=True)
        member.Party(stage.recipe, name).join()
        expect(set(members))
    while members:
        _, member = members.popitem()
        member.stop()
        expect(set(members))
    print(f"ok: the observer saw {MEMBERS} members join and leave, each with its address")
