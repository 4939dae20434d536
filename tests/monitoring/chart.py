"""What the chart renders."""

import json
import subprocess

import yaml
from clusters.truekeeper import REPOSITORY

CHART = REPOSITORY / "charts/truekeeper"
CRDS = ["monitoring.coreos.com/v1/PodMonitor", "monitoring.coreos.com/v1/PrometheusRule"]


def render(values=None, crds=CRDS):
    """The objects of a release called `tk`, by kind and name."""
    command = ["helm", "template", "tk", CHART, "--set=image.repository=image", "--values=-"]
    command += [f"--api-versions={crd}" for crd in crds]
    output = subprocess.check_output(command, input=json.dumps(values or {}), text=True)
    objects = filter(None, yaml.safe_load_all(output))
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in objects}


def rule_file(values=None):
    return render(values)["PrometheusRule/tk-alerts"]["spec"]


def alerts(values=None):
    groups = rule_file(values)["groups"]
    return {rule["alert"]: rule for group in groups for rule in group["rules"]}


def dashboard():
    return json.loads(render()["ConfigMap/tk-dashboard"]["data"]["truekeeper.json"])
