"""`roll` adds no large copy and no compile, and says when it does nothing."""

import jax
import jax.numpy as jnp
from jax import lax

import jaxlat
from jaxlat.rolling import memory


def floats(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.float32)


def extra_bytes(function, *shapes, **options):
    rolled, plain = (
        jax.jit(one, **options).lower(*shapes).compile().memory_analysis().temp_size_in_bytes
        for one in (jaxlat.roll(function), function)
    )
    return rolled - plain


def test_large_weights_are_not_copied_and_it_says_so(caplog):
    def network(weights, x):
        for w in weights:
            x = jnp.sin(x @ w)
        return x

    assert extra_bytes(network, [floats(2048, 2048)] * 16, floats(2, 2048)) <= memory.MOST_STACKED_BYTES
    assert "leaves network as it is" in caplog.text and "256 MiB of copies" in caplog.text


def test_donated_arrays_are_still_updated_in_place():
    def decode(caches, x, at):
        written = []
        for cache in caches:
            x = jnp.sin(x + lax.dynamic_index_in_dim(cache, at - 1, keepdims=False))
            written.append(lax.dynamic_update_index_in_dim(cache, x, at, 0))
        return written, x

    shapes = [floats(4096, 1024)] * 10, floats(1024), jax.ShapeDtypeStruct((), jnp.int32)
    assert extra_bytes(decode, *shapes, donate_argnums=0) <= memory.MOST_STACKED_BYTES


def test_calls_outside_jit_compile_nothing_more(caplog):
    def settle(x):
        for _ in range(12):
            x = jnp.cos(x) + 0.2
        return x

    x = jnp.ones(7)
    settle(settle(x))
    with jax.log_compiles():
        jaxlat.roll(settle)(x)
    assert "XLA compilation" not in caplog.text and "outside jax.jit" in caplog.text


def test_it_says_when_nothing_repeats(caplog):
    def once(x):
        return jnp.sin(x) + 1

    jax.jit(jaxlat.roll(once))(1.0)
    assert caplog.messages == [
        "jaxlat.roll leaves once as it is: no three rounds in a row have the same operations and shapes"
    ]


def test_narrow_floats_are_not_widened_whole():
    def network(weights, x):
        for layer in range(12):
            x = jnp.tanh(x * weights[layer].astype(jnp.float32) + 1)
        return x

    for shape in ((16384, 2048), (12, 1 << 22)):
        weights = jax.ShapeDtypeStruct(shape, jnp.bfloat16)
        assert extra_bytes(network, weights, floats(shape[1])) <= memory.MOST_STACKED_BYTES


def test_values_that_xla_fuses_or_frees_are_not_stacked():
    def states(x, step):
        return [x := step(x) for _ in range(16)]

    def fused(x):
        return states(x, lambda x: jnp.tanh(1.2 * x))[-1].sum()

    def freed(x):
        return sum(state.sum() for state in states(x, lambda x: jnp.sin(jnp.cumsum(x, 1))))

    def cut_up_again(x):
        return states(x, lambda y: jnp.tanh(y @ x[:4]))[-1].sum()

    for function in (jax.grad(fused), freed, jax.grad(cut_up_again)):
        assert extra_bytes(function, floats(1 << 20, 4)) <= memory.MOST_STACKED_BYTES
