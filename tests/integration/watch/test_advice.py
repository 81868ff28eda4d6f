"""The evidence on which a script's findings choose their advice."""

import pytest

from jaxlat.analysis.findings.scripts import case, settings
from support.commands import JAX, marked, program

STEP = """
@jax.jit
def step(x):
    for n in range(2, 16):
        x = jnp.tanh(jnp.resize(x, n))
    return x
"""


@pytest.fixture
def any_cost_counts(monkeypatch):
    """No clock decides."""
    for module in (case, settings):
        monkeypatch.setattr(module, "LEAST_SECONDS", 1e-9)


@pytest.mark.parametrize(
    "source",
    [
        'import jax, jax.numpy as jnp\njax.config.update("jax_disable_jit", True)  # here\n{}step(jnp.ones(2))',
        'import os\nos.environ["JAX_DISABLE_JIT"] = "1"  # here\nimport jax, jax.numpy as jnp\n{}step(jnp.ones(2))',
        "import jax, jax.numpy as jnp\n{}with jax.disable_jit():  # here\n    step(jnp.ones(2))",
    ],
    ids=["option", "variable", "block"],
)
def test_a_disabled_jit_is_named_where_it_is_set_and_no_jit_is_advised(cli, write, any_cost_counts, source):
    write("s.py", source.format(STEP))
    findings = [finding for finding in cli("watch --json s.py").json["findings"] if finding["code"] != "cache-off"]
    assert [(f["code"], f["line"]) for f in findings] == [("costly-setting", *marked("s.py"))]


def test_an_option_that_is_set_to_off_costs_nothing(cli, write, any_cost_counts):
    write("s.py", f'import jax, jax.numpy as jnp\njax.config.update("jax_disable_jit", False)\n{STEP}step(jnp.ones(2))')
    assert "costly-setting" not in cli("watch --json s.py").codes


@pytest.mark.skipif(JAX >= (0, 11), reason="Later releases store programs that have host callbacks.")
def test_each_callback_has_its_owner_and_the_line_through_which_it_enters(cli, write):
    write(
        "s.py",
        """
        import equinox as eqx, jax

        def checked(x):
            return eqx.error_if(x, x < 0, "negative")  # here

        @jax.jit
        def solve(x):
            jax.debug.print("{}", x)  # here
            return jax.lax.fori_loop(0, 3, lambda _, x: jax.grad(lambda y: checked(y) ** 2)(x), x)

        solve(1.0)
        """,
    )
    callbacks = program(cli("watch --json s.py").json, "solve")["callbacks"]
    checked, printed = marked("s.py")
    assert {(one["made_in"], one["line"], one["debugs"]) for one in callbacks} == {
        ("equinox/_errors.py", checked, False),
        (None, printed, True),
    }


SOLVERS = """
import functools, jax

class Solver:
    def __init__(self, objective):
        self.slope = jax.jit(jax.grad(objective))

    def run(self, x):
        return self.slope(x)

@functools.partial(jax.jit, static_argnums=0)
def evaluate(objective, x):
    return objective(x)

def solve(objective, x):
    return jax.jit(lambda x: objective(x) + 1)(x)
"""


def test_a_librarys_new_functions_are_told_apart(cli, write, monkeypatch, tmp_path):
    write("site-packages/solvers.py", SOLVERS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    write(
        "s.py",
        """
        import jax.numpy as jnp, solvers

        def cost(x):
            return x * x

        for _ in range(3):
            solvers.Solver(cost).run(1.0)  # here
        for _ in range(3):
            solvers.solve(cost, 1.0)  # here
        for objective in (jnp.sin, lambda x: jnp.sin(jnp.cos(x))):
            solvers.solve(objective, 1.0)  # These are two programs, and no repeat.
            solvers.evaluate(objective, 1.0)
        """,
    )
    advice = {f["line"]: f["advice"] for f in cli("watch --json s.py").json["findings"] if f["line"]}
    new_object, new_function = marked("s.py")
    assert advice.keys() == {new_object, new_function}
    assert "Make one Solver" in advice[new_object]
    assert "solvers makes that function anew" in advice[new_function]
