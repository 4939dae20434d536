"""A real Prometheus on a real cluster."""

import math
import os
import re
import signal
import subprocess

import chart
import pytest
from clusters import TrueKeeper, eventually
from kazoo.exceptions import QuotaExceededError
from prometheus import CLUSTER, NAMESPACE, scraping

VARIABLES = {"$namespace": NAMESPACE, "$cluster": CLUSTER, "$__rate_interval": "1m"}
EXTRA_UNCERTAINTY = 0.01


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    flags = f"--extra-uncertainty={EXTRA_UNCERTAINTY}s", "--max-tree-mib=4"
    with TrueKeeper(tmp_path_factory.mktemp("truekeeper"), *flags) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def prometheus(cluster, tmp_path_factory):
    """It has seen the cluster under load."""
    with scraping(cluster, tmp_path_factory.mktemp("prometheus")) as prometheus:
        load = "--workload=cross-multi", "--sessions=6", "--in-flight=2", "--duration=3s"
        bench = [cluster.binary, "bench", f"--hosts={cluster.hosts()}", "--warm-up=0s", *load]
        subprocess.run(bench, check=True)
        yield prometheus


def fill_in(query):
    return re.sub(r"\$\w+", lambda variable: VARIABLES[variable[0]], query)


def panel_queries():
    """By the panel's title and the query's legend."""
    return {
        (panel["title"], target["legendFormat"]): fill_in(target["expr"])
        for panel in chart.dashboard()["panels"]
        if panel["type"] != "row"
        for target in panel["targets"]
    }


def values(prometheus, query):
    return [value for _, value in prometheus.query(query)]


def test_promtool_finds_no_fault_in_the_metrics(cluster):
    metrics = cluster.get("/metrics")
    assert "truekeeper_commit_wait_seconds_bucket" in metrics
    subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, check=True)


def test_every_dashboard_query_returns_numbers_and_fills_its_legend(prometheus):
    for (title, legend), query in panel_queries().items():
        result = prometheus.query(query)
        assert result, f"{title}: {query}"
        for labels, value in result:
            assert math.isfinite(value), f"{title}: {query}"
            assert set(re.findall(r"{{(\w+)}}", legend)) <= set(labels), title


def test_the_dashboard_shows_what_the_cluster_did(prometheus):
    queries = panel_queries()

    def shown(*key):
        return values(prometheus, queries[key])

    assert min(shown("Clock uncertainty", "{{instance}}")) >= EXTRA_UNCERTAINTY
    assert shown("Write latency", "mean")[0] >= 2 * EXTRA_UNCERTAINTY * 0.99
    assert 0 < shown("Commit wait", "mean")[0] < shown("Write latency", "mean")[0]
    assert sum(shown("Two-phase commit outcomes", "{{outcome}}")) > 0
    eventually(lambda: sum(shown("Leaders", "{{instance}}")) == 4, "a leader for each shard")
    eventually(lambda: shown("Health", "nodes serving") == [3], "three nodes that serve")


def test_the_dashboards_variables_find_the_cluster(prometheus):
    found = {}
    for variable in chart.dashboard()["templating"]["list"]:
        if variable["type"] == "query":
            call = re.fullmatch(r"label_values\((.*), (\w+)\)", fill_in(variable["query"]))
            found[variable["name"]] = prometheus.label_values(*call.groups())
    assert found == {"namespace": [NAMESPACE], "cluster": [CLUSTER]}


def test_the_alerts_use_real_metrics_and_none_fires_on_a_sound_cluster(prometheus):
    rules = prometheus.rules()
    assert {rule["name"]: rule["health"] for rule in rules} == dict.fromkeys(chart.alerts(), "ok")
    used = {name for rule in rules for name in re.findall(r"truekeeper_\w+", rule["query"])}
    # The operator's are checked in test_operator.py and tests/kubernetes.
    used = {name for name in used if not name.startswith("truekeeper_operator_")}
    assert used - set(prometheus.label_values("{job='nodes'}", "__name__")) == {
        "truekeeper_cluster"
    }
    assert "firing" not in prometheus.alerts().values()


def test_a_full_tree_raises_its_alert(cluster, prometheus):
    client = cluster.client()
    with pytest.raises(QuotaExceededError):
        for _ in range(200):
            client.create("/fill/part-", bytes(100_000), sequence=True, makepath=True)
    eventually(lambda: prometheus.alerts().get("TrueKeeperGrowthRefused") == "firing", "the alert")
    client.delete("/fill", recursive=True)


def test_processes_that_run_without_a_leader_raise_the_alert(cluster, prometheus):
    stopped = [cluster.pids(node)[0] for node in (1, 2)]
    try:
        for pid in stopped:
            os.kill(pid, signal.SIGSTOP)
        eventually(lambda: "TrueKeeperClusterDown" in prometheus.alerts(), "the alert")
    finally:
        for pid in stopped:
            os.kill(pid, signal.SIGCONT)
    eventually(lambda: "TrueKeeperClusterDown" not in prometheus.alerts(), "the alert to end")
