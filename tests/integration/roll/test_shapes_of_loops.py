"""What `roll` makes of each way to write a loop."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxlat
from jaxlat.rolling import memory


def data(*shape):
    return jnp.asarray(np.random.default_rng(0).normal(size=shape), jnp.float32)


def recurrence(w, xs):
    h, outputs = jnp.zeros(3), []
    for t, x in enumerate(xs):
        h = jnp.tanh(w @ h + x * (t + 0.5))
        outputs.append(h)
    return jnp.sum(jnp.stack(outputs, axis=1) ** 2)


def two_passes(w, xs):
    hidden, h = [], xs[0]
    for t in range(len(xs)):
        hidden.append(h := jnp.sin(w @ h + xs[t]))
    for value in reversed(hidden):
        h = jnp.cos(h) * value
    return h.sum()


def leapfrog(w, xs):
    before, now = xs[0], xs[1]
    for _ in xs:
        before, now = now, before - 0.1 * jnp.sin(w @ now)
    return (before * now).sum()


def odd_ends(w, xs):
    h = xs[0]
    for t in range(len(xs)):
        h = w @ (h if t == 0 else jnp.sin(h))
        h = h if t == len(xs) - 1 else jnp.tanh(h + xs[t])
    return h.sum()


def square_grid(w, xs):
    total, h, cells = 0.0, xs[0], []
    for i in range(len(xs)):
        h = jnp.tanh(w @ h)
        for j in range(len(xs)):
            total = jnp.sin(total + h[0] * xs[j, 0] + 0.1 * i * j)
            cells.append(total)
    return jnp.stack(cells).mean()


def independent(w, xs):
    return jnp.concatenate([jax.nn.relu(w @ xs[t]) for t in range(len(xs))]).sum()


def taking_turns(w, xs):
    states = [xs[0] * k for k in range(6)]
    for _ in xs:
        states = [jnp.tanh(w @ state) for state in states]
    return (states[0] * states[5]).sum()


def inside(wrap):
    return lambda w, xs: wrap(lambda w: recurrence(w, xs), w)


LOOPS = {
    "recurrence": (recurrence, 1),
    "two passes": (two_passes, 2),
    "leapfrog": (leapfrog, 1),
    "odd ends": (odd_ends, 1),
    "nested": (square_grid, 2),
    "independent": (independent, 0),
    "taking turns": (taking_turns, 1),
    "in jit": (inside(lambda f, w: jax.jit(f)(w)), 1),
    "in remat": (inside(lambda f, w: jax.checkpoint(f)(w)), 1),
    "in cond": (inside(lambda f, w: jax.lax.cond(w[0, 0] > 0, f, jnp.sum, w)), 1),
    "in scan": (inside(lambda f, w: jax.lax.scan(lambda c, _: (c + f(w * c), None), 1.0, length=2)[0] / 100), 2),
}


@pytest.mark.parametrize("name", [pytest.param(n, marks=pytest.mark.slow) if n == "nested" else n for n in LOOPS])
def test_the_program_does_not_grow_with_the_rounds(rolling, name):
    function, scans = LOOPS[name]
    short, long = (rolling(function, data(3, 3) / 2, data(rounds, 3)) for rounds in (12, 24))
    assert (long.scans, len(long.primitives())) == (scans, len(short.primitives()))
    assert short.agrees(jax.value_and_grad)


def test_under_vmap_and_higher_derivatives(rolling):
    case = rolling(recurrence, data(3, 3) / 2, data(8, 3))
    assert case.agrees(jax.hessian) and case.agrees(lambda f: lambda w, xs: jax.vmap(f, (None, 0))(w, xs[None]))


def test_a_gradient_that_is_already_taken_is_rolled_too(rolling):
    short, long = (rolling(jax.grad(two_passes, (0, 1)), data(3, 3) / 2, data(n, 3)) for n in (12, 48))
    assert short.agrees() and len(long.primitives()) < 2 * len(short.primitives())


def test_a_loop_whose_shapes_grow_keeps_its_equations(rolling):
    def growing(xs):
        return [jnp.sin(xs[: t + 1]).sum() for t in range(10)]

    written = [equation.primitive.name for equation in jax.make_jaxpr(growing)(data(12)).eqns]
    assert rolling(growing, data(12)).primitives() == written


def test_static_arguments_and_outputs_stay_what_they_are():
    def function(x, rounds, *, how):
        for _ in range(rounds):
            x = how(x) + 1
        return {"x": x, "rounds": rounds, "name": "done", "nothing": None}

    result = jaxlat.roll(function)(jnp.float32(1), 9, how=jnp.cos)
    assert result == {
        "x": pytest.approx(function(1.0, 9, how=jnp.cos)["x"]),
        "rounds": 9,
        "name": "done",
        "nothing": None,
    }


def test_a_jitted_function_is_compiled_once(caplog):
    quick, arguments = jaxlat.roll(jax.jit(recurrence)), (data(3, 3), data(8, 3))
    quick(*arguments)
    with jax.log_compiles():
        assert quick(*arguments) == pytest.approx(quick(*arguments))
    assert not [message for message in caplog.messages if "XLA compilation" in message]


def test_no_large_array_is_stacked_more_often_than_it_was_there(rolling, monkeypatch):
    def alternating(x, *pair):
        for t in range(20):
            x = jnp.tanh(pair[t % 2] @ x)
        return x

    monkeypatch.setattr(memory, "MOST_STACKED_BYTES", 100)
    case = rolling(alternating, data(3), data(3, 3), -data(3, 3))
    assert case.agrees() and case.scans == 1 and not {"stack", "concatenate"} & set(case.primitives())
