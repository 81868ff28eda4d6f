"""Find out which features work on the caller's own JAX."""

import functools
import sys

from jaxlat.protocol.features import ProbeResults
from jaxlat.runner import probes
from jaxlat.worker import features


@functools.cache
def results() -> ProbeResults:
    return probes.results_for(sys.executable)


def learn() -> None:
    """Call it once JAX has been imported."""
    if not features.are_known():
        features.learn(results())
