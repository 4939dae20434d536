"""Each alert under `promtool test rules`, with series that raise it and series that must not."""

import json
import re
import subprocess

import chart
import pytest
from clusters.truekeeper import REPOSITORY

CLUSTER = {"namespace": "apps", "truekeeper_cluster": "demo"}
NODE = CLUSTER | {"instance": "demo-0"}
MINUTES = 20
MIB = 2**20


def series(name, values, **labels):
    """One sample a minute: a constant, or promtool's notation."""
    selector = ",".join(f'{key}="{value}"' for key, value in (NODE | labels).items())
    name = name if name == "up" else f"truekeeper_{name}"
    values = values if isinstance(values, str) else f"{values}x{MINUTES}"
    return {"series": f"{name}{{{selector}}}", "values": values}


def lately(name, before, now, **labels):
    """It has only just changed."""
    return series(name, f"{before}x{MINUTES - 1} {now}", **labels)


def rising(name, each_minute, **labels):
    return series(name, f"0+{each_minute}x{MINUTES}", **labels)


def histogram(name, fast, slow, fast_of_100):
    """Observations in the buckets that end at `fast` and at `slow`."""
    counts = {fast: fast_of_100, slow: 100, "+Inf": 100}
    return [rising(f"{name}_bucket", count, le=bound) for bound, count in counts.items()]


PREPARED = series("prepared_transactions", 2)
TREE_LIMIT = series("tree_limit_bytes", 100 * MIB)
OTHER = {"instance": "demo-1"}

# For each alert: its labels, the inputs that raise it, and the inputs that do not.
CASES = {
    "TrueKeeperClusterDown": (
        CLUSTER,
        [
            [series("serving", 0), series("serving", 1, truekeeper_cluster="another")],
            [series("serving", 0), series("serving", 1, namespace="another")],
            [series("node_up", 0), series("node_up", 0, **OTHER)],
        ],
        [
            [series("node_up", 0), series("node_up", 1, **OTHER), series("serving", 1, **OTHER)],
            [lately("serving", 1, 0)],
        ],
    ),
    "TrueKeeperNodeNotServing": (
        NODE,
        [[series("node_up", 1), series("serving", 0)], [series("node_up", 0)]],
        [[series("node_up", 1), series("serving", 1)], [lately("serving", 1, 0)]],
    ),
    "TrueKeeperScrapeFails": (
        NODE,
        [[series("up", 0)]],
        [[series("up", 0, truekeeper_cluster="")], [lately("up", 1, 0)]],
    ),
    "TrueKeeperDegraded": (
        CLUSTER,
        [[series("degraded", 1), series("degraded", 0, **OTHER)]],
        [[lately("degraded", 0, 1)]],
    ),
    "TrueKeeperLeadersChange": (
        CLUSTER,
        [[rising("term", 1, shard=0), series("term", 1, shard=1)]],
        [[series("term", "1x10 2 3 4x8", shard=0)], [lately("term", 0, 500, shard=0)]],
    ),
    "TrueKeeperNoTime": (NODE, [[series("clock_bounded", 0)]], [[lately("clock_bounded", 1, 0)]]),
    "TrueKeeperTimeSourceFails": (
        NODE | {"source": "a"},
        [[series("clock_source_up", 0, source="a"), series("clock_source_up", 1, source="b")]],
        [[lately("clock_source_up", 1, 0, source="a")]],
    ),
    "TrueKeeperTimeJumped": (
        NODE,
        [[lately("clock_faults_total", 0, 1)]],
        [[series("clock_faults_total", 3)], [lately("clock_faults_total", 3, 0)]],
    ),
    "TrueKeeperCommitWaitLong": (
        CLUSTER,
        [histogram("commit_wait_seconds", 0.032, 0.064, 40)],
        [histogram("commit_wait_seconds", 0.032, 0.064, 60)],
    ),
    "TrueKeeperDiskSlow": (
        NODE,
        [histogram("log_sync_seconds", 0.25, 0.5, 98)],
        [histogram("log_sync_seconds", 0.25, 0.5, 100)],
    ),
    "TrueKeeperReadsWait": (
        NODE,
        [[series("safe_time_lag_seconds", lag, shard=lag) for lag in (0, 5)]],
        [[series("safe_time_lag_seconds", 0.2)], [lately("safe_time_lag_seconds", 0, 5)]],
    ),
    "TrueKeeperTransactionsInDoubt": (
        CLUSTER,
        [
            [PREPARED, series("transactions_total", 9, outcome="committed")],
            [PREPARED, rising("transactions_total", 9, outcome="retried")],
        ],
        [
            [PREPARED, rising("transactions_total", 9, outcome="committed", **OTHER)],
            [series("prepared_transactions", 0)],
        ],
    ),
    "TrueKeeperTreeNearLimit": (
        NODE,
        [[series("tree_bytes", 81 * MIB), TREE_LIMIT]],
        [[series("tree_bytes", 79 * MIB), TREE_LIMIT]],
    ),
    "TrueKeeperDiskNearlyFull": (
        NODE,
        [[series("tree_bytes", 100 * MIB), series("disk_available_bytes", 320 * MIB)]],
        [[series("tree_bytes", 100 * MIB), series("disk_available_bytes", 330 * MIB)]],
    ),
    "TrueKeeperGrowthRefused": (
        NODE,
        [[series("growth_refused", "0x17 1 0 0")]],
        [[series("growth_refused", "1x10 0x9")]],
    ),
    "TrueKeeperClusterNotReady": (
        CLUSTER,
        [[series("operator_cluster_ready", 0)]],
        [[series("operator_cluster_ready", 1)], [lately("operator_cluster_ready", 1, 0)]],
    ),
    "TrueKeeperOperatorFails": (
        {"namespace": "apps"},
        [
            [rising("operator_passes_total", 9, outcome="failed")],
            [
                series("operator_passes_total", 0, outcome="failed"),
                rising("operator_watch_failures_total", 1),
            ],
        ],
        [
            [rising("operator_passes_total", 9, outcome="done")],
            [series("operator_passes_total", "0x12 1x7", outcome="failed")],
        ],
    ),
}


@pytest.fixture(scope="module")
def alerts():
    return chart.alerts()


@pytest.fixture(scope="module")
def rule_file(tmp_path_factory):
    file = tmp_path_factory.mktemp("rules") / "rules.json"
    file.write_text(json.dumps(chart.rule_file()))
    return file


def test_promtool_accepts_the_rules_as_rendered_and_as_shipped(rule_file):
    files = rule_file, chart.CHART / "files/alerts.yaml"
    subprocess.run(["promtool", "check", "rules", "--lint-fatal", *files], check=True)


def test_every_alert_has_cases(alerts):
    assert set(alerts) == set(CASES)


@pytest.mark.parametrize("name", CASES)
def test_an_alert_fires_when_it_should_and_only_then(name, alerts, rule_file, tmp_path):
    (labels, raising, quiet), rule = CASES[name], alerts[name]
    annotations = {
        key: re.sub(r"{{ \$labels\.(\w+) }}", lambda label: labels[label[1]], text)
        for key, text in rule["annotations"].items()
    }
    firing = {"exp_labels": labels | rule["labels"], "exp_annotations": annotations}

    def test(inputs, expected):
        check = {"alertname": name, "eval_time": f"{MINUTES}m", "exp_alerts": expected}
        return {"interval": "1m", "input_series": inputs, "alert_rule_test": [check]}

    tests = [test(inputs, [firing]) for inputs in raising] + [test(inputs, []) for inputs in quiet]
    suite = tmp_path / "suite.json"
    suite.write_text(json.dumps({"rule_files": [str(rule_file)], "tests": tests}))
    subprocess.run(["promtool", "test", "rules", suite], check=True)


def test_every_alert_links_to_the_entry_that_names_it(alerts):
    for name, rule in alerts.items():
        page, anchor = rule["annotations"]["runbook_url"].split("#")
        sections = (REPOSITORY / page).read_text().split("\n## ")[1:]
        entries = {text.partition("\n")[0].lower().replace(" ", "-"): text for text in sections}
        assert f"`{name}`" in entries[anchor]
