"""`roll` agrees with generated programs. JAXLAT_ROLL_SEEDS=0:2000 runs more of them."""

import os

import jax
import numpy as np
import pytest

import jaxlat
from support import loop_programs

SEEDS = range(*map(int, os.environ.get("JAXLAT_ROLL_SEEDS", "0:24").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_values_types_and_gradients_agree(seed, caplog):
    function, given = loop_programs.program(seed), loop_programs.inputs(seed)
    expected = jax.value_and_grad(function, has_aux=True)(given)
    rolled = jax.value_and_grad(jaxlat.roll(function), has_aux=True)
    if seed % 4 == 0:  # What is already differentiated repeats in other ways.
        rolled = jaxlat.roll(jax.value_and_grad(function, has_aux=True))
    actual = jax.jit(rolled).lower(given).compile({"xla_backend_optimization_level": 0})(given)
    assert jax.tree.structure(actual) == jax.tree.structure(expected) and not caplog.messages
    for found, wanted in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert (found.shape, found.dtype, found.weak_type) == (wanted.shape, wanted.dtype, wanted.weak_type)
        np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-4 * max(1, np.abs(wanted).max()))
    if seed % 50 == 49:
        jax.clear_caches()


def test_many_generated_programs_have_a_loop_to_roll():
    def has_more_scans(seed):
        function = loop_programs.program(seed)
        texts = (str(jax.make_jaxpr(f)(loop_programs.inputs(seed))) for f in (function, jaxlat.roll(function)))
        return next(texts).count("scan[") < next(texts).count("scan[")

    assert sum(map(has_more_scans, range(20))) >= 8
