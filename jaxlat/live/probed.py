"""Find out which features work on the caller's own JAX."""

import functools
import sys

from jaxlat.jax_compat import features
from jaxlat.measure.processes import probes
from jaxlat.protocol.features import ProbeResults


@functools.cache
def results() -> ProbeResults:
    return probes.results_for(sys.executable)


def learn() -> None:
    """Call it once JAX has been imported."""
    if not features.are_known():
        features.learn(results())
