"""End-to-end tests: real clusters on loopback, driven as a user would.

    cargo build --release && pytest tests/e2e

TRUEKEEPER_BINARY      the binary to test (default target/release/truekeeper)
TRUEKEEPER_TEST_PORTS  the first of the 1,000 ports to use (default 24000)

They need tests/requirements.txt and Debian's `zookeeper` package. Another folder of tests gets the
same fixtures by putting the line below in its conftest.py.
"""

from clusters.fixtures import *  # noqa: F403
