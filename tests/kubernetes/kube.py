"""Drives the Kubernetes that KUBECONFIG names, through kubectl and helm."""

import contextlib
import json
import os
import re
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from kazoo.client import KazooClient

ROOT = Path(__file__).resolve().parents[2]

Object = dict[str, Any]


class Refused(Exception):
    """A command failed. The text is what it printed."""


def run(*command: str, stdin: str | None = None) -> str:
    done = subprocess.run(
        command, input=stdin, text=True, capture_output=True, timeout=300, check=False
    )
    if done.returncode != 0:
        raise Refused(done.stderr + done.stdout)
    return done.stdout


def wait_for(what: str, check: Callable[[], object], seconds: float = 90) -> None:
    deadline = time.monotonic() + seconds
    while not check():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.5)


def cluster(name: str, spec: Object | None = None) -> Object:
    head = {"apiVersion": "truekeeper.io/v1alpha1", "kind": "Cluster", "metadata": {"name": name}}
    return head if spec is None else {**head, "spec": spec}


class Forward:
    """A local port that leads to a Service. kubectl ends with its pod, so it is started anew."""

    def __init__(self, namespace: str, service: str, port: int) -> None:
        self.command = ["kubectl", "-n", namespace, "port-forward", f"service/{service}"]
        self.port = port
        self.done = threading.Event()
        self.keeper = threading.Thread(target=self.keep)

    def __enter__(self) -> str:
        self.start("")
        assert self.process.stdout
        listening = re.search(r"127\.0\.0\.1:(\d+)", self.process.stdout.readline())
        assert listening, "kubectl port-forward did not start"
        self.local_port = listening[1]
        self.keeper.start()
        return listening[0]

    def __exit__(self, *_: object) -> None:
        self.done.set()
        self.keeper.join()
        self.stop()

    def start(self, local_port: str) -> None:
        command = [*self.command, f"{local_port}:{self.port}"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    def stop(self) -> None:
        self.process.terminate()
        self.process.communicate()

    def keep(self) -> None:
        while not self.done.wait(0.5):
            if self.process.poll() is not None:
                self.stop()
                self.start(self.local_port)


class Namespace:
    def __init__(self, name: str) -> None:
        self.name = name

    def kubectl(self, *arguments: str, stdin: str | None = None) -> str:
        return run("kubectl", "--namespace", self.name, *arguments, stdin=stdin)

    def apply(self, manifest: Object, *options: str) -> Object:
        applied = self.kubectl("apply", "-f-", "-ojson", *options, stdin=json.dumps(manifest))
        return dict(json.loads(applied))

    def get(self, *what: str) -> Object:
        return dict(json.loads(self.kubectl("get", "-ojson", *what)))

    def patch(self, what: str, spec: Object | None, *options: str) -> None:
        self.kubectl("patch", what, "--type=merge", "-p", json.dumps({"spec": spec}), *options)

    def put_secret(self, name: str, files: dict[str, str]) -> None:
        self.apply(
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": files}
        )

    def pods(self, cluster_name: str) -> list[Object]:
        return list(self.get("pods", "-l", f"truekeeper.io/cluster={cluster_name}")["items"])

    def names(self, kinds: str, cluster_name: str) -> set[str]:
        selector = f"truekeeper.io/cluster={cluster_name}"
        return set(self.kubectl("get", kinds, "-oname", "-l", selector).split())

    def fetch(self, pod: str, path: str) -> str:
        """The body of an HTTP request to a pod's port 8080, through the API server."""
        proxy = f"/api/v1/namespaces/{self.name}/pods/{pod}:8080/proxy"
        return self.kubectl("get", "--raw", proxy + path)

    def wait_for_reason(self, name: str, condition: str, reason: str) -> Object:
        """Waits until a Cluster's condition has the reason, for its present spec."""
        generation = self.get("tkc", name)["metadata"]["generation"]
        field = f'.status.conditions[?(@.type=="{condition}")]'
        for path, value in (".status.observedGeneration", generation), (f"{field}.reason", reason):
            self.kubectl(
                "wait", f"tkc/{name}", "--timeout=90s", f"--for=jsonpath={{{path}}}={value}"
            )
        return dict(json.loads(self.kubectl("get", "tkc", name, f"-ojsonpath={{{field}}}")))

    def install_chart(self, *options: str) -> str:
        repository, _, tag = os.environ["TRUEKEEPER_IMAGE"].rpartition(":")
        return self.helm(
            *("upgrade", "--install", "truekeeper", str(ROOT / "charts/truekeeper"), "--wait"),
            "--reset-values",
            *("--set", f"image.repository={repository}", "--set-string", f"image.tag={tag}"),
            *options,
        )

    def helm(self, *arguments: str) -> str:
        return run("helm", "--namespace", self.name, *arguments)

    @contextlib.contextmanager
    def reach(self, service: str, port: int) -> Iterator[str]:
        """Gives a HOST:PORT that leads to a Service from this machine."""
        if os.environ.get("TRUEKEEPER_REACH") == "cluster-ip":
            yield f"{self.get('service', service)['spec']['clusterIP']}:{port}"
            return
        with Forward(self.name, service, port) as address:
            yield address

    @contextlib.contextmanager
    def zookeeper(self, service: str, port: int = 2181, **options: Any) -> Iterator[KazooClient]:
        with self.reach(service, port) as address:
            client = KazooClient(address, **options)
            try:
                client.start(timeout=30)
                yield client
            finally:
                client.stop()
                client.close()

    def describe(self) -> str:
        """What a person would look at after a failure."""
        report = [self.kubectl("get", "pods,pvc", "-owide"), self.kubectl("events")]
        with contextlib.suppress(Refused):
            report.append(self.kubectl("get", "tkc", "-ojsonpath={.items[*].status}"))
        for pod in self.kubectl("get", "pods", "-oname").split():
            with contextlib.suppress(Refused):
                report.append(
                    self.kubectl("logs", pod, "--all-containers", "--prefix", "--tail=30")
                )
        return "\n".join(report)
