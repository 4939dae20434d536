"""Runs each program in examples/. The programs assert their own outcomes."""

import subprocess
import sys

import pytest
from clusters import TrueKeeper
from clusters.truekeeper import REPOSITORY


@pytest.fixture(params=["configuration", "counter", "lock", "election", "membership"])
def run_example(request):
    def run(cluster, recipe, data):
        program = REPOSITORY / "examples" / f"{request.param}.py"
        flags = [f"--hosts={cluster.hosts()}", f"--recipe={recipe}", f"--data={data}"]
        output = subprocess.check_output([sys.executable, program, *flags], text=True, timeout=120)
        assert output.startswith("ok: ")

    return run


@pytest.fixture(scope="module")
def uncertain(tmp_path_factory):
    with TrueKeeper(tmp_path_factory.mktemp("uncertain"), "--extra-uncertainty=2ms") as cluster:
        yield cluster


def test_plain(run_example, either, root):
    run_example(either, f"{root}/recipe", f"{root}/data")


def test_recipe_and_data_on_different_shards(run_example, truekeeper, root):
    run_example(truekeeper, *truekeeper.paths_on_different_shards(root, 2))


def test_extra_uncertainty(run_example, uncertain, root):
    run_example(uncertain, *uncertain.paths_on_different_shards(root, 2))
