"""`check` of a whole script."""

import os
from pathlib import Path

import pytest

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


@pytest.mark.slow
def test_against_a_revision_each_side_imports_its_own_modules(cli, write, monkeypatch):
    write("s.py", SCRIPT)
    write("lib/sizes.py", "SIZES = [1]")
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("lib"))
    for line in ("init", "add .", "commit -m first"):
        git(*line.split())
    write("lib/sizes.py", "SIZES = [1, 2, 3]")
    done = cli("check s.py --against HEAD --samples 1 --json")
    (step,) = (c for c in done.json["comparisons"] if c["metric"] == "compiles.step")
    assert (done.status, step["before"], step["after"]) == (1, 1, 3)
    assert done.err.count("s.py at HEAD") == 1


def test_a_script_that_fails_fails_the_gate_with_what_it_printed(cli, write):
    done = cli("check --json", write("s.py", "raise SystemExit('no data')"))
    assert (done.status, "no data" in done.err, "no data" in done.out) == (3, True, False)
    assert done.err.startswith("Each sample runs s.py again")


@pytest.mark.parametrize(
    ("option", "text", "status", "reason"),
    [
        ("--device gpu", "", "error", "ran on a cpu"),
        ("--xla xla_backend_optimization_level=1", "os.environ['XLA_FLAGS'] = ''", "error", "replaces XLA_FLAGS"),
        ("--max-memory 300MB", "ballast = b'x' * 400_000_000", "out-of-memory", "--max-memory"),
    ],
)
def test_an_option_that_the_script_does_not_keep_to_fails_the_gate(cli, write, option, text, status, reason):
    write("s.py", f"import os\n{text}\nimport jax\njax.jit(abs)(1.0)")
    done = cli(f"check s.py --samples 1 --json {option}")
    assert (done.status, done.points[0]["status"]) == (3, status) and reason in done.points[0]["error"]["message"]


def test_a_sample_is_cold_and_reports_only_known_settings(cli, write, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", "--xla_gpu_per_fusion_autotune_cache_dir=/tmp/tuned --xla_gpu_ftz=true")
    monkeypatch.setenv("LIBTPU_INIT_ARGS", "--some_flag=1")
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    monkeypatch.setenv("JAX_OF_MY_OWN", "open sesame")
    write(
        "s.py", "import os, jax\nassert os.environ['CUDA_CACHE_DISABLE'] == '1'\ndef unused(): ...\njax.jit(abs)(1.0)"
    )
    write("c.toml", '[[sweep]]\nscript = "s.py"\nsamples = 1\nbudget.compiles = { unused = 0, unsued = 0 }')
    report = cli("check c.toml --json").json
    found = report["environments"][0]["variables"]
    assert [found[name] for name in ("XLA_FLAGS", "LIBTPU_INIT_ARGS", "JAX_OF_MY_OWN")] == [
        "--xla_gpu_ftz=true",
        "--some_flag=1",
        "<hidden>",
    ]
    assert [(budget["program"], budget["passed"]) for budget in report["budgets"]] == [
        ("unused", True),
        ("unsued", False),
    ]


def test_a_budget_holds_for_the_run_that_compiles_most(cli, write):
    text = (
        "import os, jax\njax.jit(abs)(1.0)\nif not os.path.exists('done'):\n    os.mkdir('done'), jax.jit(round)(1.0)"
    )
    (point,) = cli("check --samples 2 --json", write("s.py", text)).points
    assert (point["counts"]["compiles"], len(point["samples"])) == (2, 1)


def test_a_threshold_needs_something_to_compare_with(cli, write):
    assert cli("check --fail-over 5%", write("s.py", "")).status == 2


@pytest.mark.slow
def test_a_failed_gate_stops_early_and_names_the_line_in_every_format(cli, write, monkeypatch):
    write("jobs/s.py", SCRIPT)
    write("jobs/sizes.py", "SIZES = [1]")
    for line in ("init", "add .", "commit -m first"):
        git(*line.split())
    write("jobs/sizes.py", "# All of them.\nSIZES = [1, 2, 3]")
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", os.getcwd())
    done = cli("check jobs/s.py --against HEAD --json -o r.md -o r.xml -o r.txt")
    first = done.json["differences"][0]
    assert (done.status, len(done.points[0]["samples"])) == (1, 2)
    assert (first["program"], first["file"], first["line"], first["seconds"] > 0) == ("step", "jobs/sizes.py", 2, True)
    assert all("jobs/sizes.py:2" in Path(name).read_text() for name in ("r.md", "r.xml", "r.txt"))
    assert "::error title=jaxlat,file=jobs/sizes.py,line=2::In step" in done.err
