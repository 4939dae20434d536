"""Tests of the HTTP API and of the commands that use it.

    cargo build --release && pytest tests/http

The fixtures and the variables are those of tests/e2e.
"""

import pytest
from clusters.fixtures import *  # noqa: F403
from sidecar_api import Api


@pytest.fixture
def api(truekeeper):
    """Node 0's sidecar. `api.on(1)` is another's."""
    return Api(truekeeper)
