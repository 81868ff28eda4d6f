"""What must not change, and equations that only look alike."""

import dataclasses
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import io_callback

import jaxlat
from support.loop_programs import with_rule

X = jnp.array([0.3, -0.8])
SCALES = [0.5, 1.5, 0.7, 1.1, 0.9, 1.3, 0.6, 1.2]


def repeating(step):
    def function(x):
        for t in range(len(SCALES)):
            x = jnp.tanh(step(x, t)) + 0.5
        return x.sum()

    return function


@pytest.mark.parametrize("reverse", [False, True])
def test_each_round_keeps_its_own_rule(rolling, reverse):
    same = rolling(repeating(lambda x, t: with_rule(0.5, reverse)(x)), X)
    other = rolling(repeating(lambda x, t: with_rule(SCALES[t], reverse)(x)), X)
    assert same.agrees(jax.grad) and other.agrees(jax.grad) and other.shrinks(jax.grad)


def test_rules_that_differ_in_a_static_argument(rolling):
    scaled = jax.custom_vjp(lambda setting, x: x, nondiff_argnums=(0,))
    scaled.defvjp(lambda setting, x: (x, None), lambda setting, _, g: (setting.scale * g,))
    Setting = dataclasses.make_dataclass("Setting", [("scale", float, dataclasses.field(compare=False))], frozen=True)
    same, other = (rolling(repeating(lambda x, t, s=s: scaled(Setting(s[t]), x)), X) for s in ([2.0] * 8, SCALES))
    assert same.agrees(jax.grad) and other.agrees(jax.grad)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
def test_a_rule_that_reads_the_loops_own_variable(rolling, wrap):
    def function(x):
        for scale in SCALES:
            slope = jax.custom_jvp(jnp.sin)
            slope.defjvp(lambda xs, ts: (jnp.sin(xs[0]), scale * ts[0]))  # noqa: B023
            x = wrap(slope)(x) + 1
        return x.sum()

    assert rolling(function, X).agrees(jax.grad)


def test_a_rule_that_closes_over_a_traced_value(rolling):
    def function(x, y):
        mask = y > 0
        masked = jax.custom_vjp(lambda x: x)
        masked.defvjp(lambda x: (x, None), lambda _, g: (g * mask,))
        return repeating(lambda x, t: masked(x))(x)

    assert rolling(function, X, X).agrees(jax.grad)


def test_inner_functions_that_differ_in_a_captured_array(rolling):
    tables = [np.full(40_000, scale, np.float32) for scale in SCALES]
    assert rolling(repeating(lambda x, t: jax.jit(lambda x: x * jnp.mean(tables[t]))(x)), X).agrees()


def test_callbacks_that_differ_in_what_they_close_over(rolling):
    assert rolling(repeating(lambda x, t: jax.pure_callback(lambda x: np.asarray(x) * SCALES[t], x, x)), X).agrees()


def test_the_sign_of_zero_is_part_of_a_constant(rolling):
    assert rolling(repeating(lambda x, t: x + jnp.arctan2(0.0 if t % 3 else -0.0, -jnp.abs(x))), X).agrees()


def test_an_unused_last_round_puts_no_nan_in_the_gradient(rolling):
    def converging(x):
        total = 0.0
        for t in reversed(range(8)):
            total += x.sum()
            x = jnp.sqrt(x**2 * t)
        return total, x

    case = rolling(converging, X)
    assert case.scans == 1 and case.agrees(lambda f: jax.grad(f, has_aux=True))
    assert np.isfinite(jax.jit(jax.grad(case.rolled, has_aux=True))(X)[0]).all()


def test_a_constant_first_round_puts_no_nan_in_a_forward_derivative(rolling):
    def from_zero(w):
        h = jnp.zeros(2)
        for _ in range(8):
            h = jnp.sqrt(h) + w**2
        return h

    case = rolling(from_zero, X)
    assert case.scans == 1 and case.agrees(jax.jacfwd) and np.isfinite(jax.jit(jax.jacfwd(case.rolled))(X)).all()


def test_a_round_whose_gradient_is_stopped_puts_no_nan_in_it(rolling):
    def residual(x):
        v = 0 * x
        for _ in range(8):
            size = jnp.linalg.norm(v)
            v = v + jnp.sin(x) / (1 + jax.lax.stop_gradient(size))
        return v.sum() + size

    case = rolling(residual, X)
    assert case.scans == 1 and case.agrees(jax.grad) and np.isfinite(jax.jit(jax.grad(case.rolled))(X)).all()


def test_a_first_state_without_a_tangent_puts_no_nan_in_a_forward_derivative(rolling):
    def function(w, h):
        for _ in range(8):
            h = jnp.sqrt(h) + w**2
        return h

    case = rolling(function, X, jnp.zeros(2))
    assert case.agrees(jax.jacfwd) and np.isfinite(jax.jit(jax.jacfwd(case.rolled))(*case.args)).all()


def test_dicts_keep_their_order():
    result = jaxlat.roll(lambda x: [{"z": x + 1, "a": {10: x * 2, 9: None, "mixed": x}}])(X)[0]
    assert (list(result), list(result["a"])) == (["z", "a"], [10, 9, "mixed"]) and (result["a"][10] == 2 * X).all()


def test_arrays_may_come_back_in_an_object_that_is_no_pytree():
    Box = dataclasses.make_dataclass("Box", ["value"])
    assert jax.jit(lambda x: jaxlat.roll(lambda x: Box(x + 1))(x).value)(1.0) == 2


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.int8, jnp.float32])
def test_weak_values_stay_weak(rolling, dtype):
    def function(x, number):
        numbers = []
        for t in range(10):
            numbers.append(number := number * 1 + t % 2)
            x = x + number
        return x, number, numbers[4], numbers[4] * x

    case = rolling(function, jnp.ones(2, dtype), jnp.asarray(1))
    assert case.scans == 1 and case.agrees()


@pytest.mark.parametrize("kind", ["threefry2x32", "rbg"])
def test_random_streams_are_the_same_bits(rolling, kind):
    def draws(key):
        return jnp.stack([jax.random.bits(jax.random.fold_in(key, t), (3,)) + 1 for t in range(10)])

    key = jax.random.key(0, impl=kind)
    assert np.array_equal(jax.jit(jaxlat.roll(draws))(key), draws(key))
    assert ("scan" in rolling(draws, key).primitives()) == (kind == "rbg")


@pytest.mark.parametrize("transform", [lambda f: f, jax.grad])
@pytest.mark.parametrize("second", [lambda t: -t, lambda t: 5])
def test_prints_come_as_often_and_in_order(rolling, capsys, transform, second):
    def step(x, t):
        jax.debug.print("{}", jnp.int32(t), ordered=True)
        jax.debug.print("then {}", jnp.int32(second(t)), ordered=True)
        return x

    case = rolling(repeating(step), X)
    jax.jit(transform(case.rolled))(X)
    jax.effects_barrier()
    assert capsys.readouterr().out == "".join(f"{t}\nthen {second(t)}\n" for t in range(8))
    assert case.scans == 1


def test_ordered_callbacks_keep_their_order():
    seen = []
    jax.jit(jaxlat.roll(repeating(lambda x, t: (io_callback(seen.append, None, t, ordered=True), x)[1])))(X)
    jax.effects_barrier()
    assert seen == list(range(8))


def test_outside_jit_it_runs_as_it_is_and_says_so(caplog):
    assert jax.grad(jaxlat.roll(lambda x: 3 * x if x > 0 else x))(1.0) == 3 and "outside jax.jit" in caplog.text


def test_a_functions_own_error_is_raised_as_it_is(caplog):
    with pytest.raises(TypeError, match="incompatible shapes") as raised:
        jax.jit(jaxlat.roll(lambda x: x + jnp.ones(5)))(X)
    assert "jaxlat" not in str(raised.value) and not caplog.messages


def test_shardings_are_kept(write):
    script = """
        import os
        os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"
        import jax, jax.numpy as jnp, numpy as np, jaxlat
        from jax.sharding import AxisType, PartitionSpec as P

        def network(ws, x):
            outputs = []
            for w in ws:
                outputs.append(x := jnp.tanh(x @ w))
            return jnp.stack(outputs).sum(0)

        for kind in (AxisType.Auto, AxisType.Explicit):
            with jax.set_mesh(jax.make_mesh((2,), ("d",), axis_types=(kind,))):
                ws, x = [jnp.eye(3) * t for t in range(1, 9)], jax.device_put(np.ones((4, 3), "f"), P("d"))
                mapped = lambda f: jax.shard_map(f, in_specs=(P(), P("d")), out_specs=P("d"))
                for wrap in (lambda f: f, mapped, lambda f: jax.grad(lambda *a: f(*a).sum(), 1)):
                    plain, rolled = (jax.jit(wrap(f)) for f in (network, jaxlat.roll(network)))
                    assert "while" in rolled.lower(ws, x).as_text()
                    assert rolled(ws, x).sharding.is_equivalent_to(plain(ws, x).sharding, 2)
                    np.testing.assert_allclose(rolled(ws, x), plain(ws, x), rtol=1e-4, atol=1e-6)
        """
    done = subprocess.run([sys.executable, write("sharded.py", script)], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_importing_jaxlat_imports_no_jax():
    code = "import sys; from jaxlat import roll; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_numbers_that_need_64_bits_keep_them(caplog):
    def function(x):
        with jax.enable_x64() if hasattr(jax, "enable_x64") else jax.experimental.enable_x64():
            for t in range(12):
                x = jnp.sin(x) + (jnp.array(2e9 + t) - 2e9).astype("float32")
            return x

    assert (jax.jit(jaxlat.roll(function))(X) == jax.jit(function)(X)).all() and "jax_enable_x64" in caplog.text
