"""Transfers between shards, while nodes get SIGKILL.

A transfer is one multi: it sets both balances and creates a receipt. So the receipts must explain
every balance exactly, which catches a transfer that was lost, repeated or applied in part.
"""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from clusters import eventually
from kazoo.exceptions import BadVersionError, ConnectionLoss, SessionExpiredError

OPENING_BALANCE, ACCOUNTS_PER_BRANCH, TELLERS = 1000, 3, 6
TRANSFERS_PER_PHASE = 25
PATIENCE = 60  # seconds


class Teller:
    def __init__(self, number, client, branches):
        self.number, self.client, self.branches = number, client, branches
        self.random = random.Random(number)
        self.acknowledged, self.refused = [], []

    def work(self, done):
        serial = 0
        while not done.is_set():
            serial += 1
            try:
                self.transfer(f"{self.number}-{serial}")
            except (ConnectionLoss, SessionExpiredError):
                done.wait(0.05)  # The outcome is unknown, and either is right.

    def transfer(self, name):
        branches = self.random.sample(self.branches, 2)
        source, target = (self.random.choice(accounts_of(branch)) for branch in branches)
        amount = self.random.randint(1, 50)
        transaction = self.client.transaction()
        for account, change in ((source, -amount), (target, amount)):
            balance, stat = self.client.get_async(account).get(timeout=PATIENCE)
            transaction.set_data(account, b"%d" % (int(balance) + change), stat.version)
        receipt = f"{self.random.choice(self.branches)}/receipts/{name}"
        transaction.create(receipt, f"{source} {target} {amount}".encode())
        results = transaction.commit_async().get(timeout=PATIENCE)
        if any(isinstance(result, BadVersionError) for result in results):
            self.refused.append(receipt)
        else:
            assert results[2] == receipt, results
            self.acknowledged.append(receipt)


def accounts_of(branch):
    return [f"{branch}/account-{number}" for number in range(ACCOUNTS_PER_BRANCH)]


def read_all(client, paths):
    reads = {path: client.get_async(path) for path in paths}
    return {path: read.get(timeout=PATIENCE)[0].decode() for path, read in reads.items()}


def run_bank(cluster, branches):
    """Returns the accounts, once every node has passed the audit."""
    accounts = [account for branch in branches for account in accounts_of(branch)]
    client = cluster.client()
    for branch in branches:
        client.create(f"{branch}/receipts", makepath=True)
    for account in accounts:
        client.create(account, b"%d" % OPENING_BALANCE)
    tellers = [
        Teller(number, cluster.client(number % len(cluster.nodes), timeout=20), branches)
        for number in range(TELLERS)
    ]

    done = threading.Event()
    with ThreadPoolExecutor(TELLERS) as pool:
        running = [pool.submit(teller.work, done) for teller in tellers]

        def every_teller_makes_progress():
            goals = {teller: len(teller.acknowledged) + TRANSFERS_PER_PHASE for teller in tellers}

            def reached():
                for work in filter(lambda work: work.done(), running):
                    work.result()
                return all(len(teller.acknowledged) >= goal for teller, goal in goals.items())

            eventually(reached, "every teller to make more transfers", PATIENCE)

        try:
            every_teller_makes_progress()
            for victims in [*([node] for node in cluster.nodes), cluster.nodes]:
                cluster.crash(*victims)
                cluster.wait_until_serving()
                every_teller_makes_progress()
        finally:
            done.set()
    for work in running:
        work.result()
    # Closing a session waits for whatever it had in flight.
    cluster.close_clients()

    for node in cluster.nodes:
        audit(cluster.client(node), branches, accounts, tellers)
    return accounts


def audit(client, branches, accounts, tellers):
    client.sync("/")
    balances = {account: int(text) for account, text in read_all(client, accounts).items()}
    assert sum(balances.values()) == OPENING_BALANCE * len(accounts)

    folders = [f"{branch}/receipts" for branch in branches]
    paths = [f"{folder}/{name}" for folder in folders for name in client.get_children(folder)]
    receipts = read_all(client, paths)
    for teller in tellers:
        assert set(teller.acknowledged) - set(receipts) == set(), "acknowledged, yet missing"
        assert set(teller.refused) & set(receipts) == set(), "refused, yet there"

    explained = Counter(dict.fromkeys(accounts, OPENING_BALANCE))
    for source, target, amount in map(str.split, receipts.values()):
        explained[source] -= int(amount)
        explained[target] += int(amount)
    assert balances == dict(explained)


def test_transfers_survive_sigkill_of_each_node_and_of_all(start_truekeeper):
    cluster = start_truekeeper()
    accounts = run_bank(cluster, cluster.paths_on_different_shards("/branch", 4))

    def prepared():
        return [cluster.metric("truekeeper_prepared_transactions", n) for n in cluster.nodes]

    # First the gauge: a lock must go by itself, not only when a later write runs into it.
    eventually(lambda: prepared() == [0, 0, 0], "every prepared transaction to be decided")
    client = cluster.client()
    for account in accounts:
        assert client.set_async(account, b"closed").get(timeout=PATIENCE).dataLength == 6
