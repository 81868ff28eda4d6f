import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxlat.analysis.shrinking.search import Search
from jaxlat.analysis.stablehlo.anonymous import anonymous
from jaxlat.analysis.stablehlo.writing import write
from support.generated_modules import TABLE, leaks, program_of, reprinted

X = np.ones((32, 6), np.float32)


class Judge:
    """Takes a program for slow if `has_cause` says so. Each program that it is shown must be valid."""

    def __init__(self, has_cause):
        self.has_cause, self.trials = has_cause, 0

    def is_slow(self, program):
        self.trials += 1
        return self.has_cause(program, reprinted(write(program)))

    def check_the_time(self):
        pass

    def is_late(self):
        return False


def buried(spot):
    def model(x):
        for depth in range(40):
            x = spot(x) if depth == 17 else jnp.sin(x) * 0.5 + x.sum(0)
        return x.sum()

    return model


def searched(function, has_cause):
    judge = Judge(has_cause)
    search = Search(judge)
    search.run(anonymous(program_of(function, X))[0], lambda program: ())
    return search, judge


def names(program):
    return [operation.name.partition(".")[2] for operation in program.operations()]


def feeds(program, first, second):
    made = {value for one in program.operations() if one.name.endswith(first) for value in one.results}
    return any(one.name.endswith(second) and made.intersection(one.operands) for one in program.operations())


def cause(x):
    return lax.floor(lax.logistic(lax.ceil(x)))


@pytest.mark.parametrize(
    "spot",
    [
        cause,
        jax.jit(cause),
        lambda x: lax.cond(x[0, 0] > 0, cause, jnp.tanh, x),
        lambda x: lax.scan(lambda c, row: (c * cause(c + row), None), x, x)[0],
    ],
    ids=["plain", "call", "branch", "scan"],
)
@pytest.mark.parametrize("transform", [lambda f: f, jax.value_and_grad], ids=["forward", "grad"])
def test_only_the_cause_is_left_and_its_arrays_are_small(spot, transform):
    search, judge = searched(transform(buried(spot)), lambda program, text: "ceil" in text and "floor" in text)
    assert names(search.best) == ["ceil", "floor"]
    assert [value.shape for value in search.best.main.free] == [(2, 2)]
    assert judge.trials < 80


def test_a_loop_and_a_size_that_the_cause_needs_are_kept():
    def has_cause(program, text):
        loops = [one for one in program.operations() if one.name.endswith("while")]
        inside = [one for loop in loops for one in loop.regions[1].operations if one.name.endswith("ceil")]
        return any(one.results[0].shape[0] >= 16 for one in inside)

    search, _ = searched(buried(lambda x: lax.fori_loop(0, 3, lambda _, y: cause(y), x)), has_cause)
    assert names(search.best) == ["ceil", "while"]
    assert search.best.operations()[0].results[0].shape == (16, 2)


def test_only_the_constant_that_the_cause_needs_keeps_its_values():
    def has_cause(program, text):
        return "5.40625" in text and feeds(program, "multiply", "ceil") and "stablehlo.constant dense<" in text

    search, _ = searched(buried(lambda x: lax.ceil(x * 0.731942 * TABLE)), has_cause)
    assert leaks(write(search.best)) == ["5.40625", "6.78125"]


def test_nothing_is_accepted_if_even_the_whole_program_is_not_slow():
    search, _ = searched(functools.partial(jnp.sum, axis=0), lambda program, text: False)
    assert search.accepted == []
