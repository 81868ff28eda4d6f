import pytest

from jaxlat.targets import leading_imports


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (
            '"""Doc."""\nimport os, jax.numpy as jnp\nfrom flax import nnx\nx = 1\nimport optax',
            ["jax.numpy", "flax:nnx"],
        ),
        ("from __future__ import annotations\nimport numpy\nimport jax", ["numpy", "jax"]),
        ("import jax\nimport mine\nimport flax", ["jax"]),
        ("import os\nos.environ['JAX_ENABLE_X64'] = '1'\nimport jax", []),
        ("import mine\nimport jax", []),
        ("from . import setup\nimport jax", []),
        ("import numpy\ndef build():\n    import jax", []),
        ("import jax\ndef (", []),
    ],
)
def test_only_what_comes_before_any_code_of_the_users(write, text, found):
    assert list(leading_imports.of_file(write("m.py", text))) == found


@pytest.mark.parametrize("neighbour", ["__init__.py", "statistics.py"])
def test_a_neighbour_may_run_first(write, neighbour):
    write(neighbour, "")
    assert leading_imports.of_file(write("m.py", "import statistics, jax")) == ()
