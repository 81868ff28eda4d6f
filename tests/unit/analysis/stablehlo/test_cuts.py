import os
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxlat.analysis.stablehlo import cuts, reading, shapes
from jaxlat.analysis.stablehlo.anonymous import anonymous
from jaxlat.analysis.stablehlo.program import CONTROL_FLOW, WHILE
from jaxlat.analysis.stablehlo.writing import write
from support.generated_modules import generated_text, leaks, program_of, reprinted

SEEDS = range(*map(int, os.environ.get("JAXLAT_SHRINK_SEEDS", "0:12").split(":")))
X = np.ones(8, np.float32)


def names(program):
    return [operation.name.partition(".")[2] for operation in program.operations()]


def only(program, *wanted):
    return cuts.keeping(program, {one for one in program.operations() if one.name.partition(".")[2] in wanted})


def smaller(program):
    return filter(None, (shapes.resized(program, sizes) for sizes in shapes.resizings(program)))


def any_cut(rng, program):
    operations = program.operations(CONTROL_FLOW)
    structures = [one for one in operations if one.name in CONTROL_FLOW]
    start = rng.randrange(len(operations))
    match rng.choice(["run", "run", "scattered", "open", "inline", "resize"]):
        case "run":
            return cuts.keeping(program, {*operations[:start], *operations[start + 1 + len(operations) // 5 :]})
        case "open" if structures:
            structure = rng.choice(structures)
            return cuts.opened(program, structure, structure.regions[-1])
        case "inline":
            return cuts.inlined(program)
        case "resize" if resized := list(smaller(program)):
            return rng.choice(resized)
    return cuts.keeping(program, {one for one in operations if rng.random() < 0.75})


@pytest.mark.parametrize("seed", SEEDS)
def test_every_cut_is_a_valid_module_with_nothing_of_the_users(seed):
    rng, original = random.Random(seed), generated_text(seed)
    assert "acme" in leaks(original)
    whole, _ = anonymous(reading.read(original))
    for _ in range(3):
        program = whole
        for _ in range(10):
            text = write(program)
            assert leaks(text + reprinted(text)) == []
            if not program.main.operations:
                break
            program = any_cut(rng, program)


@pytest.mark.parametrize("seed", SEEDS[:6])
def test_every_resizing_is_a_valid_module(seed):
    """Few resizings suit a whole program, so each operation is also tried alone."""
    flat = cuts.inlined(anonymous(reading.read(generated_text(seed)))[0])
    distinct = {(one.name, str(one.attributes)): one for one in flat.operations(CONTROL_FLOW)}
    resized = [small for one in distinct.values() for small in smaller(cuts.keeping(flat, {one}))]
    assert resized and all("@main" in reprinted(write(small)) for small in resized)


def test_a_removed_link_leaves_its_chain_joined():
    cut = only(program_of(lambda x: jnp.exp(jnp.sin(jnp.cos(x))), X), "cosine", "exponential")
    first, second = cut.main.operations
    assert second.operands == first.results and cut.main.returned == second.results and len(cut.main.free) == 1


def test_a_value_that_loses_its_operation_is_an_input_and_one_that_loses_its_user_an_output():
    cut = only(program_of(lambda x: jnp.exp(jnp.cos(x).sum()), X), "cosine", "exponential")
    assert [value.type for value in cut.main.free] == ["tensor<8xf32>", "tensor<f32>"]
    assert sorted(value.type for value in cut.main.returned) == ["tensor<8xf32>", "tensor<f32>"]


@pytest.mark.parametrize(
    "around",
    [
        lambda f, x: jax.jit(f)(x),
        lambda f, x: lax.cond(x[0] > 0, f, jnp.sum, x),
        lambda f, x: lax.fori_loop(0, 3, lambda _, total: f(x + total), 0.0),
    ],
    ids=["call", "branch", "loop"],
)
def test_an_operation_that_is_kept_inside_another_stays_alive_for_xla(around):
    program = anonymous(program_of(lambda x: around(lambda y: jnp.cos(y).sum(), x), X))[0]
    cut = only(program, "cosine")
    assert names(cut)[0] == "cosine" and set(names(cut)[1:]) <= {"call", "case", "while"}
    assert names(cuts.without_dead_code(cut)) == names(cut)
    assert "tensor<8xf32>" in [value.type for value in cut.main.returned]


def test_a_loop_is_opened_to_one_round():
    program = cuts.inlined(program_of(lambda x: lax.while_loop(lambda y: y[0] < 1, jnp.sin, jnp.cos(x)), X))
    (loop,) = (one for one in program.operations() if one.name == WHILE)
    first, second = cuts.opened(program, loop, loop.regions[1]).main.operations
    assert (first.name, second.name, second.operands) == ("stablehlo.cosine", "stablehlo.sine", first.results)


def test_a_shared_function_counts_once_until_it_is_inlined():
    inner = jax.jit(lambda x: lax.sin(lax.cos(x)))
    program = program_of(lambda x: inner(inner(inner(x))), X)
    assert (program.size, cuts.inlined(program).size) == (5, 6)
    assert write(program).count("func.func") == 2


def test_a_resizing_follows_a_cumulative_sum_and_refuses_what_it_does_not_know():
    program = cuts.inlined(program_of(lambda x: jnp.cumsum(x)[2:], np.ones(64, np.float32)))
    assert "window_dimensions = array<i64: 8>" in reprinted(write(shapes.resized(program, {64: 8, 62: 6})))
    assert shapes.resized(program, {64: 8}) is None
    assert shapes.resized(cuts.inlined(program_of(jnp.fft.fft, X.astype(np.complex64))), {8: 4}) is None


def test_some_calls_of_a_function_can_go():
    inner = jax.jit(lambda x: lax.sin(lax.cos(x)))
    program = program_of(lambda x: inner(inner(inner(x))), X)
    assert names(cuts.keeping(program, set(program.operations()[:3]))) == ["cosine", "sine", "call"]


def test_calls_that_double_at_each_level_are_cut_without_doubling():
    function = jax.jit(lambda x: lax.sin(x) + lax.cos(x).sum())
    for _ in range(12):
        function = jax.jit(lambda x, inner=function: inner(inner(x)))
    program = program_of(function, X)
    cut = cuts.keeping(program, {one for one in program.operations() if one.name != "stablehlo.reduce"})
    assert cuts.size_inlined(program) > 2**12 and len(cut.main.returned) == 2
    assert "stablehlo.cosine" in reprinted(write(cut))
