"""Which features work on this process's JAX. Code that rests on JAX's internals asks here before it touches them."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from jaxlat.protocol.errors import FeatureUnavailable
from jaxlat.protocol.features import Feature, Probed, ProbeResults, say_unavailable

_NOT_PROBED = "the probes could not be run"
_probed: Probed | None = None


def learn(results: ProbeResults) -> None:
    """Call it once JAX has been imported. If this is not the JAX that the parent probed, it is probed now."""
    jax_file = os.path.realpath(sys.modules["jax"].__file__ or "")
    probed = results.probed
    if probed is None or probed.jax_file != jax_file:
        probed = _probe(jax_file, results.folder)
    assume(probed or Probed(jax_file, failed={feature.key: _NOT_PROBED for feature in Feature}))


def _probe(jax_file: str, folder: str) -> Probed | None:
    from jaxlat.protocol import probing

    # The program may have put its JAX on `sys.path` by itself.
    holder = os.path.dirname(os.path.dirname(sys.modules["jax"].__file__ or ""))
    extended = os.pathsep.join([holder, os.environ.get("PYTHONPATH", "")])
    for variables in (dict(os.environ), {**os.environ, "PYTHONPATH": extended}):
        probed = probing.probe("features", sys.executable, variables, folder)
        if probed is not None and probed.jax_file == jax_file:
            return probed
    return None


def assume(probed: Probed) -> None:
    global _probed
    _probed = probed


@contextmanager
def switched_off(features: Iterable[Feature]) -> Iterator[None]:
    """Lets a probe run as if these features had failed theirs."""
    before = _probed
    assert before is not None
    assume(dataclasses.replace(before, failed=before.failed | {feature.key: _NOT_PROBED for feature in features}))
    try:
        yield
    finally:
        assume(before)


def are_known() -> bool:
    return _probed is not None


def works(feature: Feature) -> bool:
    return _probed is not None and feature.key not in _probed.failed


def why_not(feature: Feature) -> str:
    return say_unavailable(feature, sys.modules["jax"].__version__)


def require(*features: Feature) -> None:
    for feature in features:
        if not works(feature):
            raise FeatureUnavailable(why_not(feature))


def unavailable() -> dict[str, str]:
    """Returns the reason why each failed probe failed, by its feature's key."""
    return {} if _probed is None else dict(_probed.failed)
