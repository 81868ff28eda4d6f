"""`roll` agrees with generated programs, under generated transformations. JAXLAT_ROLL_SEEDS=0:2000 runs more."""

import os

import jax
import pytest

import jaxlat
from support import loop_programs, transformations
from support.rolling import assert_same, operations

SEEDS = range(*map(int, os.environ.get("JAXLAT_ROLL_SEEDS", "0:20").split(":")))


def pair(seed):
    """The jitted program as it is written, and with `roll` somewhere among its transformations."""
    return (jax.jit(transformations.around(seed, wrap)) for wrap in (lambda function: function, jaxlat.roll))


@pytest.mark.parametrize("seed", SEEDS)
def test_values_and_types_agree(seed, caplog):
    given, (plain, rolled) = loop_programs.inputs(seed), pair(seed)
    expected = plain.__wrapped__(given)  # Op by op, which is quicker than compiling it.
    actual = rolled.lower(given).compile({"xla_backend_optimization_level": 0})(given)
    assert_same(actual, expected, rtol=2e-3, atol=2e-4)
    assert "cannot write" not in caplog.text
    if seed % 50 == 49:
        jax.clear_caches()


def test_many_generated_programs_have_a_loop_to_roll():
    def shrinks(seed):
        plain, rolled = (operations(jitted, loop_programs.inputs(seed)) for jitted in pair(seed))
        return rolled < plain

    assert sum(map(shrinks, range(12))) >= 5
