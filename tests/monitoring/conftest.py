"""The dashboard and the alerts, as the chart renders them. ./run provides the programs."""

from clusters.fixtures import *  # noqa: F403
