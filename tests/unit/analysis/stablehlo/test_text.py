import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax import lax

from jaxlat.analysis.shrinking.search import with_own_constants
from jaxlat.analysis.stablehlo import reading
from jaxlat.analysis.stablehlo.anonymous import anonymous
from jaxlat.analysis.stablehlo.program import Block, Operation, Program, Value
from jaxlat.analysis.stablehlo.writing import write
from jaxlat.jax_compat import modules
from jaxlat.protocol.saved import CompileSettings
from support.generated_modules import TABLE, acme_shared, generic_text, leaks, program_of, reprinted

X = np.linspace(0, 1, 6, dtype=np.float32)
NESTED = st.recursive(
    st.sampled_from(["a", "-1", "f32", '"x, (y"', r'"q\", >"', "(i1) -> i1", "1 : i64"]),
    lambda inner: st.builds(
        lambda pair, parts: pair[0] + ", ".join(parts) + pair[1],
        st.sampled_from(["()", "[]", "{}", "<>"]),
        st.lists(inner, max_size=3),
    ),
)


def result_of(program, *inputs):
    module = modules.parse(write(program).encode(), is_portable=False)
    executable = modules.compile(module, CompileSettings(modules.JAXLIB, "cpu"), jax.devices()[:1], {})
    return np.asarray(modules.execute(executable, list(map(jax.device_put, inputs)))[0][0])


@given(st.lists(NESTED, max_size=4))
def test_a_list_splits_only_outside_brackets_and_strings(parts):
    assert reading.split(", ".join(parts)) == parts


def test_a_program_with_its_own_constants_computes_what_the_original_does():
    def function(x):
        looped = lax.fori_loop(0, 3, lambda i, y: acme_shared(y) * i, x)
        return lax.cond(x[1] > 0, lambda y: jnp.sort(y - x), jnp.sin, looped)

    program, removed = anonymous(program_of(function, X))
    assert removed == []
    np.testing.assert_allclose(result_of(with_own_constants(program), X), function(X), rtol=1e-6)


def test_made_up_values_say_nothing_of_the_real_ones():
    def text(scale, table):
        return write(anonymous(program_of(lambda x: x * scale + table, X))[0])

    assert text(0.3, TABLE) == text(-7e9, np.array([0, 1, 0, 0, 1, 1], np.float32))


@pytest.mark.parametrize("dtype", ["bool", "int4", "uint8", "int32", "float8_e4m3fn", "bfloat16", "complex64"])
def test_values_are_made_up_for_every_dtype(dtype):
    table = np.array([[1, 0, 0], [0, 0, 1]]).astype(jnp.dtype(dtype))
    program, _ = anonymous(program_of(lambda x: lax.concatenate([x, table], 0), table))
    assert len(program.private_constants()) == 1
    assert result_of(program, table)[2:].tolist() != table.tolist()


def test_only_zeros_ones_and_limits_are_kept_as_they_are():
    program, _ = anonymous(program_of(lambda x: lax.max(lax.min(x * 0.0 + 1.0, np.inf), x * 2.0), X))
    assert [one.constant.elements for one in program.private_constants().values()] == ["2.000000e+00"]


def test_only_the_constants_that_are_revealed_are_written():
    program, _ = anonymous(program_of(acme_shared, X))
    (number,) = (n for n, one in program.private_constants().items() if not one.constant.is_splat)
    assert leaks(write(dataclasses.replace(program, revealed=frozenset([number])))) == ["5.40625", "6.78125"]


def test_a_custom_kernel_goes_and_one_of_jaxs_own_stays():
    def function(x):
        called = jax.ffi.ffi_call("acme_kernel", jax.ShapeDtypeStruct((6, 6), x.dtype))(jnp.sin(x), acme_option=1.5)
        return lax.linalg.cholesky(called, symmetrize_input=False)

    program, removed = anonymous(program_of(function, X))
    text = reprinted(write(program))
    assert [one.attributes["call_target_name"] for one in removed] == ['"acme_kernel"']
    assert "lapack_spotrf_ffi" in text and "stablehlo.sine" in text and leaks(text) == []


def test_a_composite_and_xlas_metadata_lose_their_names():
    from jax.experimental.xla_metadata import set_xla_metadata

    def function(x):
        with set_xla_metadata(acme_team="acme_value"):
            return lax.composite(lambda y, acme_rate: lax.sin(y), "acme.layer")(lax.cos(x), acme_rate=0.731942)

    assert {"acme", "7.3194"} <= set(leaks(generic_text(function, X)))
    text = reprinted(write(anonymous(program_of(function, X))[0]))
    assert "sine" in text and "cosine" in text and leaks(text) == []


@pytest.mark.parametrize("value", ['"acme"', "@acme", "0.731942 : f32", '{inner = ["acme"]}'])
def test_an_operation_with_an_attribute_that_is_not_known_to_be_safe_goes(value):
    x, y = Value("tensor<f32>"), Value("tensor<f32>")
    operation = Operation("stablehlo.later", (x,), (y,), {"note": value})
    program, removed = anonymous(Program(Block((), (operation,), (y,))))
    assert (program.size, len(removed)) == (0, 1)


def test_a_constant_that_is_too_large_to_write_becomes_an_input():
    module = jax.jit(lambda x: x + TABLE).lower(X).compiler_ir("stablehlo")
    program, removed = anonymous(reading.read(modules.generic_text(module, most_elements=5)))
    assert (len(removed), len(program.main.free), leaks(write(program))) == (1, 2, [])


def test_the_profilers_tags_are_read_and_never_written():
    def function(x):
        with jax.named_scope("site7_"):
            return lax.sin(x)

    program = program_of(function, X)
    assert [one.tags for one in program.operations()] == ["site7_"]
    assert "site" not in write(program)
