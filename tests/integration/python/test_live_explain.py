"""`jaxlat.explain(fn, *args)`."""

import functools

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxlat
from support.commands import marked
from support.flax_nnx import NNX_WORKS, nnx


def test_a_closure_that_has_run_is_traced_in_full_and_stays_compiled():
    traces, scale = [], jnp.full(4, 0.5, float)

    @jax.jit
    def chain(x, *, shift):
        traces.append(x)
        for _ in range(20):
            x = jnp.tanh(x * scale) + shift  # here
        return x.sum()

    x = jnp.ones(4)
    expected = chain(x, shift=np.float32(0.25))
    report = jaxlat.explain(chain, x, shift=np.float32(0.25))
    (point,) = report.points
    assert (point.target, point.status, point.counts.equations) == ("chain", "ok", 61)
    assert point.result.loss == pytest.approx(float(expected))
    assert ([report.lines[0].line], report.lines[0].equations) == (marked(__file__), 60)
    assert report.not_cold == ["trace", "lower"] and "not from a cold process" in " ".join(str(report).split())
    assert "made-up" not in " ".join(report.notes)
    with jaxlat.watch() as watcher:
        chain(x, shift=np.float32(0.25))
    assert (len(traces), chain._cache_size(), watcher.report.programs) == (2, 1, [])


def test_a_function_that_has_not_run_gains_nothing_and_donates_nothing(forked):
    step, x = jax.jit(lambda x, n: x * n, donate_argnums=0, static_argnums=1), jnp.ones(3)
    assert jaxlat.explain(step, x, 2).points[0].seconds.run is not None
    assert not x.is_deleted() and step._cache_size() == 0
    with jaxlat.watch() as watcher:
        step(x, 2)
    assert (watcher.report.totals.compiles, watcher.report.totals.lower_seconds > 0) == (1, True)


def noisy(x, key, n):
    return x + jax.random.normal(key, (n, 4))


def normalise(model, x):
    return model(x).sum()


@pytest.mark.parametrize("fn", [normalise, NNX_WORKS and nnx.jit(normalise)], ids=["plain", "nnx.jit"])
def test_a_modules_state_is_left_as_it_was(in_process, fn):
    model = nnx.BatchNorm(2, rngs=nnx.Rngs(0))
    assert jaxlat.explain(fn, model, jnp.ones((3, 2))).points[0].status == "ok"
    assert not np.any(model.mean[...])


@pytest.mark.parametrize(
    ("fn", "arguments", "runs"),
    [
        (eqx.filter_jit(lambda x, name: x.sum()), (np.ones(3), "text"), True),
        (functools.partial(jax.jit(noisy, static_argnames="n"), n=2), (np.ones(4), jax.random.key(0)), True),
        (jax.grad(lambda x: jnp.cos(x).sum()), (np.ones(3),), True),
        (lambda x: x @ x, (jax.ShapeDtypeStruct((3, 3), "float32"),), False),
        (lambda x: jax.debug.callback(pytest.fail, x) or x, (1.0,), False),
    ],
)
def test_other_kinds_of_call(in_process, fn, arguments, runs):
    (point,) = jaxlat.explain(fn, *arguments).points
    assert (point.status, point.seconds.run is not None) == ("ok", runs)


def test_what_tracing_itself_computes_is_still_compiled(in_process):
    def sized(x):
        with jax.ensure_compile_time_eval():
            count = int(jnp.arange(7).sum())
        return x[:count]

    assert jaxlat.explain(sized, np.ones(50)).points[0].memory.outputs == 21 * 4


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: jaxlat.explain(jnp.ones(2)), "not explain"),
        (lambda: jaxlat.explain(lambda x: x + 1), "cannot be jitted.*\nTypeError"),
        (lambda: jaxlat.explain(lambda x: 1 if x else 0, 1.0), "TracerBoolConversionError"),
        (lambda: jax.jit(lambda x: jaxlat.explain(jnp.sin, x))(1.0), "outside any jit"),
    ],
)
def test_bad_input_is_jaxlats_own_exception(call, said):
    compiler = jax._src.compiler.compile_or_get_cached
    with pytest.raises(jaxlat.InputError, match=said):
        call()
    assert jax._src.compiler.compile_or_get_cached is compiler
