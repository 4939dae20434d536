"""The end-to-end test, for any Kubernetes that runs no TrueKeeper operator yet.

KUBECONFIG        the Kubernetes to use; it needs a default StorageClass
TRUEKEEPER_IMAGE  REPOSITORY:TAG of an image that its nodes can run
TRUEKEEPER_REACH  `cluster-ip` if Services can be reached from here; else kubectl forwards a port

It works in namespaces of its own and removes them. The CRD stays.
"""

import os
import secrets
from collections.abc import Iterator

import pytest
from kube import Namespace, run


def restricted_namespace(request: pytest.FixtureRequest) -> Iterator[Namespace]:
    namespace = Namespace(f"truekeeper-test-{secrets.token_hex(3)}")
    failed_before = request.session.testsfailed
    run("kubectl", "create", "namespace", namespace.name)
    level = "pod-security.kubernetes.io/enforce=restricted"
    run("kubectl", "label", "namespace", namespace.name, level)
    yield namespace
    if request.session.testsfailed > failed_before:
        print(namespace.describe())
    run("kubectl", "delete", "namespace", namespace.name, "--wait=false")


@pytest.fixture(scope="session")
def operator(request: pytest.FixtureRequest) -> Iterator[Namespace]:
    """The namespace in which the chart is installed."""
    if "TRUEKEEPER_IMAGE" not in os.environ:
        pytest.exit("set TRUEKEEPER_IMAGE, or use tests/kubernetes/run", returncode=2)
    for namespace in restricted_namespace(request):
        yield namespace
        namespace.helm("uninstall", "truekeeper", "--ignore-not-found")


@pytest.fixture(scope="module")
def apps(request: pytest.FixtureRequest, operator: Namespace) -> Iterator[Namespace]:
    """A namespace for one file's Clusters, with the chart installed as by default."""
    operator.install_chart()
    yield from restricted_namespace(request)
