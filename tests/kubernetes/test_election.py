"""Of two copies of the operator, one works, and the other takes over when it must."""

import pytest
from kube import Refused, cluster, wait_for

LEASE = "lease/truekeeper-operator"


def holder(operator):
    return operator.get(LEASE).get("spec", {}).get("holderIdentity", "").partition("_")[0]


def assert_a_copy_works(apps, name):
    apps.apply(cluster(name, {"paused": True}))
    apps.wait_for_reason(name, "Progressing", "Paused")


@pytest.fixture(scope="module")
def copies(apps, operator):
    operator.install_chart(
        *("--set", "replicas=2", "--set", "podLabels.team=platform"),
        *("--set", "nodeSelector.kubernetes\\.io/os=linux"),
    )

    def names():
        return {
            pod["metadata"]["name"]
            for pod in operator.get("pods", "-lteam=platform")["items"]
            if pod["spec"]["nodeSelector"] == {"kubernetes.io/os": "linux"}
        }

    wait_for("an election", lambda: len(names()) == 2 and holder(operator) in names())
    return names()


def test_only_the_holder_works(apps, operator, copies):
    assert_a_copy_works(apps, "first")
    working = [pod for pod in copies if "watching" in operator.kubectl("logs", pod)]
    assert working == [holder(operator)]


def test_a_holder_that_is_stopped_gives_up_the_lease(apps, operator, copies):
    stopped = holder(operator)
    operator.kubectl("delete", "pod", stopped)
    assert holder(operator) != stopped
    assert_a_copy_works(apps, "second")


def test_a_deposed_holder_ends_and_a_dead_one_is_replaced(apps, operator, copies):
    deposed = holder(operator)
    operator.patch(LEASE, {"holderIdentity": "dead"})

    def last_words():
        state = operator.get("pod", deposed)["status"]["containerStatuses"][0]["lastState"]
        return state.get("terminated", {}).get("message", "")

    wait_for("the deposed copy's end", lambda: "lost the Lease" in last_words())
    assert_a_copy_works(apps, "third")
    assert holder(operator) != "dead"


@pytest.mark.parametrize("setting", ["replica=2", "replicas=two", "image.pullPolicy=Seldom"])
def test_the_chart_refuses_a_bad_value(operator, setting):
    with pytest.raises(Refused, match="schema"):
        operator.install_chart("--set", setting)
