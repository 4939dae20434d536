"""TrueKeeper answers random requests as ZooKeeper does.

TRUEKEEPER_DIFFERENTIAL_SEEDS     the seeds, with commas between (default 1,2)
TRUEKEEPER_DIFFERENTIAL_REQUESTS  the requests for each seed (default 3000)
"""

import os
from contextlib import closing

import pytest
from differential import Run, start_pair
from wire import Error, EventType, Op

SEEDS = os.environ.get("TRUEKEEPER_DIFFERENTIAL_SEEDS", "1,2").split(",")
REQUESTS = int(os.environ.get("TRUEKEEPER_DIFFERENTIAL_REQUESTS", "3000"))
COMMON = [
    *EventType.__members__,
    *(error.name for error in Error if Error.NOT_EMPTY <= error <= Error.NO_NODE),
    *(Error.BAD_ARGUMENTS.name, Error.INVALID_ACL.name, Error.NO_WATCHER.name),
    *(Op.CLOSE_SESSION.name, "committed multi"),
]


@pytest.mark.parametrize("seed", [int(seed) for seed in SEEDS])
def test_replies_and_events_match(start_zookeeper, start_truekeeper, tmp_path, seed):
    zookeeper, truekeeper = start_pair(start_zookeeper, start_truekeeper, tmp_path)
    with closing(Run(zookeeper, truekeeper, seed)) as run:
        while run.requests < REQUESTS:
            run.play_random_turn()
        znodes = run.compare_trees()
    print(f"seed {seed}: {run.requests} requests, {znodes} znodes, {dict(run.seen)}")
    assert {name for name in COMMON if not run.seen[name]} == set(), "the run was too tame"
