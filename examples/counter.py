"""A counter by optimistic locking.

A worker reads the counter, then raises it only if its version is unchanged. The same transaction
records that the number is taken, so the counter and the records cannot disagree.
"""

from kazoo.client import KazooClient
from kazoo.exceptions import BadVersionError
from stage import PATIENCE, Stage, in_background

WORKERS, NUMBERS_EACH = 5, 20


def take_number(client: KazooClient, counter: str, records: str) -> int:
    while True:
        value, stat = client.get(counter)
        number = int(value) + 1
        transaction = client.transaction()
        transaction.set_data(counter, str(number).encode(), version=stat.version)
        transaction.create(f"{records}/{number}")
        results = transaction.commit()
        if not isinstance(results[0], BadVersionError):
            assert not any(isinstance(result, Exception) for result in results), results
            return number


def work(client: KazooClient, counter: str, records: str) -> list[int]:
    return [take_number(client, counter, records) for _ in range(NUMBERS_EACH)]


with Stage(__doc__) as stage:
    client = stage.client()
    counter = client.create(f"{stage.recipe}/counter", b"0")
    sessions = [stage.client() for _ in range(WORKERS)]
    workers = [in_background(work, session, counter, stage.data) for session in sessions]
    taken = sorted(number for worker in workers for number in worker.result(PATIENCE))

    total = WORKERS * NUMBERS_EACH
    client.sync(counter)
    assert taken == list(range(1, total + 1)), f"numbers were skipped or given twice: {taken}"
    assert int(client.get(counter)[0]) == total
    assert sorted(map(int, client.get_children(stage.data))) == taken
    print(f"ok: {WORKERS} workers took the numbers 1 to {total}, each exactly once")
