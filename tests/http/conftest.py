"""Tests of the HTTP API and of the commands that use it.

    cargo build --release && pytest tests/http

The fixtures and the variables are those of tests/e2e.
"""

import pytest
from clusters.fixtures import *  # noqa: F403
from launching import start
from sidecar_api import Api


@pytest.fixture
def api(truekeeper):
    """Node 0's sidecar. `api.on(1)` is another's."""
    return Api(truekeeper)


@pytest.fixture
def run(truekeeper):
    """Gives the output of a command that succeeds, or the error of one that `fails`."""

    def run(*arguments, stdin=b"", fails=False):
        with start(truekeeper, *arguments) as process:
            output, error = process.communicate(stdin)
        assert (process.returncode != 0) == fails, error
        return error if fails else output

    return run
