"""The chart's monitoring values."""

import subprocess

import chart
import pytest

KINDS = {"ConfigMap", "PodMonitor", "PrometheusRule"}


def kinds(objects):
    return {each["kind"] for each in objects.values()} & KINDS


def test_an_object_is_rendered_only_where_its_crd_exists():
    assert kinds(chart.render()) == KINDS
    assert kinds(chart.render(crds=chart.CRDS[:1])) == {"ConfigMap", "PodMonitor"}
    assert kinds(chart.render(crds=[])) == {"ConfigMap"}


@pytest.mark.parametrize(
    "part, kind",
    [("podMonitor", "PodMonitor"), ("alerts", "PrometheusRule"), ("dashboard", "ConfigMap")],
)
def test_each_part_can_be_turned_off(part, kind):
    assert kinds(chart.render({"monitoring": {part: {"enabled": False}}})) == KINDS - {kind}


def test_labels_and_namespaces_reach_their_objects():
    monitoring = {"labels": {"release": "stack"}, "dashboard": {"namespace": "grafana"}}
    objects = chart.render({"watchNamespace": "apps", "monitoring": monitoring})
    for name in "PodMonitor/tk-nodes", "PrometheusRule/tk-alerts":
        assert objects[name]["metadata"]["labels"]["release"] == "stack"
    assert objects["PodMonitor/tk-nodes"]["spec"]["namespaceSelector"] == {"matchNames": ["apps"]}
    dashboard = objects["ConfigMap/tk-dashboard"]["metadata"]
    assert (dashboard["namespace"], dashboard["labels"]["grafana_dashboard"]) == ("grafana", "1")


def test_alerts_can_be_left_out_and_linked_elsewhere():
    settings = {"without": ["TrueKeeperDiskSlow"], "runbookUrl": "https://example.net/help"}
    alerts = chart.alerts({"monitoring": {"alerts": settings}})
    assert set(chart.alerts()) - set(alerts) == {"TrueKeeperDiskSlow"}
    link = alerts["TrueKeeperClusterDown"]["annotations"]["runbook_url"]
    assert link == "https://example.net/help#no-node-serves"


@pytest.mark.parametrize(
    "monitoring, reason",
    [
        ({"alert": {}}, "schema"),
        ({"podMonitor": {"interval": "5m"}}, "schema"),
        ({"alerts": {"without": ["DiskSlow"]}}, "no alert is called DiskSlow"),
    ],
)
def test_a_bad_value_is_refused(monitoring, reason, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        chart.render({"monitoring": monitoring})
    assert reason in capfd.readouterr().err
