"""What a client learns when the node fails under its request."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor, wait

from clusters import eventually
from sidecar_api import Api


def test_a_write_cut_off_is_unknown_and_not_retried_and_a_later_one_is_refused(start_truekeeper):
    cluster = start_truekeeper(nodes=1)
    api = Api(cluster)
    session = api.in_new_session()
    api.put("/a", b"before").ok()

    with ThreadPoolExecutor() as pool:
        os.kill(cluster.pids(0)[0], signal.SIGSTOP)
        try:
            write = pool.submit(api.put, "/a", b"cut off")
            assert not wait([write], timeout=1).done
        finally:
            cluster.crash(0)
        write.result().refused(504, "outcome_unknown")

    # Each attempt is either refused for certain or done, even on a connection from before.
    def attempt():
        answer = api.put("/a?version=0", b"after")
        return answer.status == 200 or not answer.refused(503, "unavailable")

    eventually(attempt, "the node to serve again")
    session.call("PUT", "/v1/sessions/current").ok(204)


def test_a_wait_cut_off_is_unknown_and_repeating_it_settles_the_place(start_truekeeper):
    cluster = start_truekeeper(nodes=1)
    api = Api(cluster)
    holder, waiter = api.in_new_session(), api.in_new_session()
    holder.call("POST", "/v1/locks/lock").ok()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(waiter.call, "POST", "/v1/locks/lock?wait=30s")
        api.waiters("/lock", 1)
        cluster.crash(0)
        waiting.result().refused(504, "outcome_unknown")
    cluster.wait_until_serving()
    api.waiters("/lock", 1)
    waiter.call("POST", "/v1/locks/lock").refused(409, "held")
    assert api.call("GET", "/v1/locks/lock").ok()["waiting"] == []
