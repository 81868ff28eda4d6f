"""Every mode, over every kind of function and argument."""

import dataclasses
import functools

import equinox as eqx
import flax.linen as nn
import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxlat.compiles import hlo
from jaxlat.protocol.contract import MODES
from jaxlat.protocol.errors import ContractError
from support.flax_nnx import nnx
from support.in_process import measure, prepared

X = np.arange(6, dtype=np.float32).reshape(2, 3)
ONES = np.ones((3, 1), np.float32)
# Every subject computes sum((X @ ones) ** 2), whose gradient is 2 Xᵀ X ones.
LOSS, NORM = 153.0, float(np.linalg.norm(2 * X.T @ X @ ONES))


def squared(w, x, power=2):
    return jnp.sum((x @ w) ** power)


def static_power(w, power, x, *, kind="sum"):
    assert isinstance(power, int) and kind == "sum"
    return squared(w, x, power)


class Counter(nnx.Variable):
    pass


class Net(nnx.Module):
    def __init__(self):
        self.w = nnx.Param(jnp.ones((3, 1)))
        self.calls = Counter(jnp.zeros(()))

    def __call__(self, x, power=2):
        self.calls[...] += 1
        return squared(self.w[...], x, int(power))


class Layer(eqx.Module):
    w: jax.Array
    power: int = 2
    activation: object = jax.nn.relu

    def __call__(self, x):
        return squared(self.activation(self.w), x, int(self.power))


def linen():
    dense = nn.Dense(1, use_bias=False, kernel_init=nn.initializers.ones)
    return lambda variables, x: jnp.sum(dense.apply(variables, x) ** 2), (dense.init(jax.random.key(0), X), X)


def apply(model, *args):
    return model(*args)


SUBJECTS = {
    "plain": lambda: (squared, (ONES, X)),
    "pytree": lambda: (lambda p, x, key: squared(p["w"], x), ({"w": ONES, "n": 3, "s": "text"}, X, jax.random.key(0))),
    "jit": lambda: (jax.jit(squared), (ONES, X)),
    "static": lambda: {
        "fn": jax.jit(static_power, static_argnums=1, static_argnames="kind"),
        "args": (ONES, 2, X),
        "kwargs": {"kind": "sum"},
    },
    "partial": lambda: (functools.partial(jax.jit(squared, static_argnames="power"), power=2), (ONES, X)),
    "aux": lambda: {"fn": lambda w, x: (squared(w, x), {"w": w}), "args": (ONES, X), "has_aux": True},
    "linen": linen,
    "nnx": lambda: (apply, (Net(), X)),
    "nnx.jit": lambda: (nnx.jit(apply, static_argnums=2), (Net(), X, 2)),
    "equinox": lambda: (apply, (Layer(jnp.ones((3, 1))), X)),
    "filter_jit": lambda: (eqx.filter_jit(apply, donate="all"), (Layer(jnp.ones((3, 1))), X)),
}


@pytest.mark.filterwarnings("ignore:Some donated buffers")
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("subject", SUBJECTS)
def test_every_mode_computes_the_same_function(subject, mode):
    measured = measure(SUBJECTS[subject](), mode)
    assert measured.result.loss == LOSS
    assert measured.counts.parameters == 3
    assert measured.runs == 2
    if mode in ("pullback", "backward"):
        assert measured.result.gradient_norm == pytest.approx(NORM)
    else:
        assert measured.result.gradient_norm is None


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit, eqx.filter_jit])
def test_shapes_alone_are_compiled_and_not_run(mode, wrap):
    huge = jax.ShapeDtypeStruct((200_000, 200_000), jnp.float32)
    measured = measure((wrap(lambda w, x: jnp.sum(jnp.tanh(w) * x)), (huge, 2.0)), mode)
    assert measured.counts.parameters == 4 * 10**10
    assert "compile" in measured.wall and "first_run" not in measured.wall


def test_an_nnx_step_keeps_its_update():
    def step(model, optimizer, x):
        optimizer.update(model, nnx.grad(lambda m: m(x))(model))

    def subject(wrap):
        model = Net()
        return wrap(step), (model, nnx.Optimizer(model, optax.sgd(0.01), wrt=nnx.Param), X)

    jitted, plain = measure(subject(nnx.jit)), measure(subject(lambda f: f))
    assert jitted.counts.flops == plain.counts.flops > 20
    expected = ONES - 0.01 * 2 * X.T @ X @ ONES
    assert any(np.shape(leaf) == (3, 1) and np.allclose(leaf, expected) for leaf in plain.outputs[2])


def test_donation_is_kept_and_every_run_gets_a_fresh_copy():
    measured = measure((jax.jit(lambda w: w + 1, donate_argnums=0), (jnp.zeros(1000),)))
    assert measured.compiled.executable.memory_analysis().alias_size_in_bytes == 4000
    assert measured.runs == 2 and float(measured.outputs[0]) == 1


def test_step_applies_the_targets_optimizer_to_the_first_arguments_own_structure():
    optimizer = optax.multi_transform(
        {"train": optax.sgd(1.0), "freeze": optax.set_to_zero()}, {"a": "train", "b": "freeze"}
    )
    built = {"fn": lambda p: p["a"] ** 2 + p["b"] ** 2, "args": ({"a": 3.0, "b": 5.0},), "optimizer": optimizer}
    assert [float(value) for value in measure(built, "step").outputs[1]] == [-3, 5]


def test_an_array_output_gets_a_cotangent_of_ones():
    measured = measure((lambda w: 2 * w, (jnp.ones(4),)), "pullback")
    assert (measured.result.loss, measured.result.gradient, measured.result.gradient_norm) == (None, "ok", 4)


def test_vjp_and_backward_divide_the_pullbacks_work():
    subject = (lambda w, x: jnp.sum(jnp.tanh(x @ w)), (np.ones((64, 64), np.float32),) * 2)
    flops = {mode: measure(subject, mode, execute=False).counts.flops for mode in MODES[:4]}
    assert flops["pullback"] > 1.9 * flops["forward"]
    assert flops["vjp"] + flops["backward"] == pytest.approx(flops["pullback"], rel=0.05)


def test_numpy_arguments_are_sent_once_and_timed_as_transfer():
    measured = measure((squared, (jnp.asarray(ONES), X)))
    assert all(isinstance(leaf, jax.Array) for leaf in measured.program.leaves)
    assert measured.memory.transfer == X.nbytes and measured.wall["transfer"] > 0
    assert "transfer" not in measure((jnp.sum, (jnp.ones(3),))).wall


def test_outputs_are_ready_when_the_clock_stops():
    measured = measure((lambda x: x @ x @ x, (jnp.ones((700, 700)),)))
    assert measured.compiled.ready_to_run()().is_ready()


def test_set_up_does_not_warm_the_trace():
    traces = []

    @jax.jit
    def inner(x):
        traces.append(x)
        return x + 1

    inner(jnp.ones(3))
    measure((lambda x: inner(x), (jnp.ones(3),)))
    assert len(traces) == 2


def test_garbage_from_set_up_is_collected_before_tracing():
    import gc
    import weakref

    class Cycle:
        pass

    garbage = Cycle()
    garbage.me, alive, seen = garbage, weakref.ref(garbage), []
    gc.collect()  # Now it is old, and only a full collection frees it.
    del garbage
    measure((lambda x: seen.append(alive()) or x, (1.0,)), execute=False)
    assert seen == [None]


def test_counts_take_nested_and_shared_jaxprs_and_captured_arrays():
    table = np.ones((100, 10), np.float32)
    inner = jax.jit(lambda x: jnp.sin(x) * table)
    counts = measure((lambda x: inner(inner(x)), (jnp.ones((100, 10)),)), execute=False).counts
    assert (counts.equations, counts.constant_bytes, counts.flops_is_lower_bound) == (6, 4000, False)


def test_flops_of_a_loop_are_marked_as_a_lower_bound():
    counts = measure((lambda x: jax.lax.fori_loop(0, 9, lambda _, y: y * y, x), (jnp.ones(3),))).counts
    assert counts.flops_is_lower_bound and counts.kernels >= 1


def test_the_hlo_reader_finds_every_instruction():
    text = jax.jit(lambda x: jax.lax.scan(lambda c, r: (c + r.max(), r), 0.0, x)).lower(X).compile().as_text()
    assert hlo.HloModule(text).instruction_count == sum(" = " in line for line in text.splitlines())


@pytest.mark.parametrize(
    ("returned", "complaint"),
    [
        (None, "returned None"),
        (squared, "returned a function"),
        ((squared, ONES), r"write \(x,\)"),
        ((ONES, (X,)), "cannot be called"),
        ({"fn": squared, "arg": ()}, "Did you mean args"),
        ({"fn": squared}, "no 'args'"),
        ({"fn": squared, "args": (ONES, X), "batch": [2]}, "batch"),
        ((lambda w: (w, w), (ONES,)), "2 outputs.*has_aux"),
        ({"fn": jnp.sum, "args": (ONES,), "has_aux": True}, "pair"),
        ((jnp.argmax, (ONES,)), "output is int32"),
        ((jnp.sum, (np.arange(3),)), "no floating-point"),
        ((lambda: 1.0, ()), "no positional"),
    ],
)
def test_a_broken_contract_is_named_with_a_correct_example(returned, complaint):
    with pytest.raises(ContractError, match=complaint) as caught:
        measure(returned, "pullback")
    assert "def build(" in str(caught.value)


@dataclasses.dataclass
class Unregistered:
    value: object


@pytest.mark.parametrize("hide", [Unregistered, lambda y: [Unregistered({"a": y})], lambda y: lambda: y])
@pytest.mark.parametrize("mode", ["forward", "pullback"])
def test_results_inside_what_is_no_pytree_are_refused_and_not_dropped(hide, mode):
    fn = functools.partial(lambda x, scale: (x, hide(x * scale)), scale=2)
    with pytest.raises(ContractError, match="not a pytree"):
        measure({"fn": fn, "args": (1.0,), "has_aux": True}, mode)


def test_other_objects_among_the_results_are_harmless():
    fn = functools.partial(lambda x, scale: (x * scale, "text", Unregistered(3), jnp.sin), scale=2)
    assert measure((fn, (1.0,))).counts.kernels == 1


def test_a_step_can_stand_between_tracing_and_lowering():
    program, stages, _ = prepared((jax.jit(lambda x: x + 1), (jnp.zeros(2),)))

    def twice(traced):
        once = jax.extend.core.jaxpr_as_fun(traced.jaxpr)
        return stages.trace(dataclasses.replace(traced.program, fn=jax.jit(lambda x: once(*once(x))[0])))

    compiled = stages.compile(stages.lower(twice(stages.trace(program))))
    assert stages.first_run(compiled).tolist() == [2, 2]
