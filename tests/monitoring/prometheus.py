"""A real Prometheus that scrapes one cluster, with the chart's relabeling and rules."""

import contextlib
import json
import subprocess
import urllib.parse
import urllib.request

import chart
from clusters import eventually
from clusters.ports import LOOPBACK, PortBlock

NAMESPACE, CLUSTER = "apps", "demo"

_http = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Prometheus:
    def __init__(self, address):
        self.address = address

    def _get(self, call, **parameters):
        url = f"http://{self.address}/api/v1/{call}?{urllib.parse.urlencode(parameters)}"
        with _http.open(url, timeout=10) as response:
            return json.load(response)["data"]

    def query(self, expression):
        """Pairs of labels and a value."""
        result = self._get("query", query=expression)["result"]
        return [(series["metric"], float(series["value"][1])) for series in result]

    def label_values(self, selector, label):
        return self._get(f"label/{label}/values", **{"match[]": selector})

    def rules(self):
        return [rule for group in self._get("rules")["groups"] for rule in group["rules"]]

    def alerts(self):
        """The state of each alert that is pending or firing."""
        active = self._get("alerts")["alerts"]
        return {alert["labels"]["alertname"]: alert["state"] for alert in active}


def _scrape_config(cluster):
    """The labels are those that Kubernetes discovery and the Prometheus Operator would give."""
    (endpoint,) = chart.render()["PodMonitor/tk-nodes"]["spec"]["podMetricsEndpoints"]
    targets = [
        {
            "targets": [cluster.url(node).removeprefix("http://")],
            "labels": {
                "namespace": NAMESPACE,
                "__meta_kubernetes_pod_name": f"{CLUSTER}-{node}",
                "__meta_kubernetes_pod_label_truekeeper_io_cluster": CLUSTER,
            },
        }
        for node in cluster.nodes
    ]
    relabeling = [
        {"source_labels": step["sourceLabels"], "target_label": step["targetLabel"]}
        for step in endpoint["relabelings"]
    ]
    return {"job_name": "nodes", "static_configs": targets, "relabel_configs": relabeling}


@contextlib.contextmanager
def scraping(cluster, folder):
    config, rules = folder / "prometheus.json", folder / "rules.json"
    rules.write_text(json.dumps(chart.rule_file()))
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(rules)],
        "scrape_configs": [_scrape_config(cluster)],
    }
    config.write_text(json.dumps(settings))
    with contextlib.ExitStack() as cleanup:
        ports = PortBlock()
        cleanup.callback(ports.release)
        server = Prometheus(f"{LOOPBACK}:{ports.first}")
        flags = f"--config.file={config}", f"--storage.tsdb.path={folder / 'series'}"
        command = ["prometheus", *flags, f"--web.listen-address={server.address}"]
        cleanup.callback(cleanup.enter_context(subprocess.Popen(command)).kill)
        eventually(
            lambda: len(server.query("truekeeper_serving == 1")) == len(cluster.nodes),
            "Prometheus to scrape every node",
        )
        yield server
