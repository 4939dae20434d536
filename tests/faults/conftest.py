"""Clusters on disks that are damaged, lost, full or stuck. `tests/faults/run` runs these as root.

The Rust files in this folder check histories under signals and partitions.
"""

import os
import subprocess
from contextlib import ExitStack

import pytest
from clusters.fixtures import *  # noqa: F403


@pytest.fixture
def mount():
    """Mounts for one test: `mount(folder, "-t", "tmpfs", "none")`."""
    assert os.getppid() == 1 or os.getpid() == 1, "use tests/faults/run, which keeps mounts private"
    with ExitStack() as mounts:

        def mount(folder, *arguments):
            subprocess.run(["mount", *arguments, folder], check=True)
            mounts.callback(subprocess.run, ["umount", "--lazy", folder], check=True)

        yield mount
