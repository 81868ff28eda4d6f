"""`check` of a whole script."""

import os
from pathlib import Path

from support.commands import git

SCRIPT = """
import jax, numpy as np
import sizes

def step(x):
    return x + 1
step = jax.jit(step)
for size in sizes.SIZES:
    step(np.ones(size, np.float32))
"""
CONFIG = """
[[sweep]]
script = "s.py"
args = ["--token", "hunter2hunter2"]
samples = 1
budget = { compile = "1h", startup = "1h", compiles = { step = 1 } }
"""


def test_budgets_and_a_baseline_count_a_scripts_compiles_cold(cli, write, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", os.path.abspath("cache"))
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    for name, text in {"s.py": SCRIPT, "c.toml": CONFIG, "sizes.py": "SIZES = [1]"}.items():
        write(name, text)
    assert cli("check c.toml -o base.json").status == 0
    assert "hunter2" not in Path("base.json").read_text() and not os.path.exists("cache")
    write("sizes.py", "SIZES = [1, 2]")
    done = cli("check c.toml --baseline base.json --json")
    assert (done.status, done.points[0]["counts"]["compiles"]) == (1, 2)
    assert [(b["program"], b["value"]) for b in done.json["budgets"] if not b["passed"]] == [("step", 2)]
    assert {c["metric"] for c in done.json["comparisons"] if c["verdict"] == "regressed"} == {
        "compiles",
        "compiles.step",
    }


def test_against_a_revision_each_side_imports_its_own_modules(cli, write, monkeypatch):
    write("s.py", SCRIPT)
    write("lib/sizes.py", "SIZES = [1]")
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("lib"))
    monkeypatch.setattr("jaxlat.analysis.comparison.stopping.SECOND_BATCH", 1)
    for line in ("init", "add .", "commit -m first"):
        git(*line.split())
    write("lib/sizes.py", "SIZES = [1, 2, 3]")
    done = cli("check s.py --against HEAD --samples 1 --json")
    (step,) = (c for c in done.json["comparisons"] if c["metric"] == "compiles.step")
    assert (done.status, step["before"], step["after"]) == (1, 1, 3)


def test_a_script_that_fails_fails_the_gate_with_what_it_printed(cli, write):
    done = cli("check --json", write("s.py", "raise SystemExit('no data')"))
    assert (done.status, done.points[0]["error"]["output"]) == (3, "no data")
