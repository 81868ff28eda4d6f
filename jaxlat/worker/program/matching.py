"""Whether a setting or a rewrite changes a program's outputs, beyond what rounding does anyway."""

from __future__ import annotations

import os
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxlat.protocol.events import OutputsCompared
from jaxlat.protocol.jobs import OutputCheck
from jaxlat.worker.program.arguments import is_array, is_floating, without_keys
from jaxlat.worker.program.jitted import CompiledJit

_NOISE_SHARE, _NOISE_MARGIN = 0.1, 10
_NUDGES = 3
"""One draw understates a scalar's noise tenfold once in sixteen."""


def on_host(outputs: Any) -> list[Any]:
    arrays = [without_keys(leaf) for leaf in jax.tree_util.tree_leaves(outputs) if is_array(leaf)]
    # Widen bfloat16 and float8, which NumPy cannot save.
    return [np.array(a, np.float32 if is_floating(a) and a.dtype.itemsize < 4 else None) for a in arrays]


def nudged(leaves: list[Any], seed: int) -> list[Any]:
    """Returns the inputs, with each floating-point number moved by about one unit in its last place."""
    rng = np.random.default_rng(seed)

    def nudge(leaf: Any) -> Any:
        if not isinstance(leaf, jax.Array):
            return leaf
        if not is_floating(leaf) or leaf.weak_type:
            return leaf.copy()
        unit = float(jnp.finfo(leaf.dtype).eps)  # type: ignore[no-untyped-call]
        factors = 1 + unit * rng.choice([-1.0, 1.0], leaf.shape)
        moved = (np.asarray(leaf) * factors).astype(leaf.dtype)
        return jax.device_put(moved, leaf.sharding if getattr(leaf, "committed", False) else None)

    return [nudge(leaf) for leaf in leaves]


def _size(values: Any) -> float:
    return float(np.linalg.norm(np.nan_to_num(values, posinf=0, neginf=0).astype(np.complex128).ravel()))


def distance(one: Any, other: Any) -> float:
    """Returns the norm of the difference. It is infinite if the shapes differ, or the places that are not finite."""
    if one.shape != other.shape or not np.array_equal(np.isfinite(one), np.isfinite(other)):
        return float("inf")
    with np.errstate(all="ignore"):
        return _size(np.subtract(one, other, dtype=np.complex128))


def matches(reference: list[Any], noises: list[float], outputs: list[Any], tolerance: float) -> bool | None:
    """Whether the outputs match, or `None` if they are mostly noise. `noises` say how far nudged inputs move each."""
    if len(outputs) != len(reference):
        return False
    noisy = 0
    for expected, noise, actual in zip(reference, noises, outputs, strict=True):
        size = _size(expected)
        allowed = tolerance * size if np.issubdtype(expected.dtype, np.inexact) else 0.0
        if distance(expected, actual) > max(allowed, _NOISE_MARGIN * noise):
            return False
        if noise > _NOISE_SHARE * size:
            noisy += expected.size
    return None if 2 * noisy >= sum(expected.size for expected in reference) else True


def compare(check: OutputCheck, compiled: CompiledJit) -> OutputsCompared:
    """Compares the outputs with the original's.

    The original's first sample saves them, and runs on nudged inputs too.
    """
    path, program = check.reference, compiled.program

    def run(leaves: list[Any]) -> list[Any]:
        call = program.call(leaves)
        outputs = compiled.bind(call)()
        return on_host(program.results(program.as_written(outputs) if check.across_rewrites else outputs, call))

    outputs = run(compiled.fresh_leaves())
    if check.is_original and not os.path.exists(path):
        draws = [list(map(distance, outputs, run(nudged(program.leaves, seed)))) for seed in range(_NUDGES)]
        noises = [max(moved) for moved in zip(*draws, strict=True)]
        np.savez(path + ".partial.npz", np.array(noises), *outputs)
        os.replace(path + ".partial.npz", path)
    if not os.path.exists(path):
        return OutputsCompared(None)
    with np.load(path) as saved:
        stored, *reference = (saved[f"arr_{index}"] for index in range(len(saved.files)))
    return OutputsCompared(matches(reference, list(stored), outputs, check.tolerance))
