"""jaxlat, installed outside the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from jaxlat.measure.environments import pythons, releases
from support.commands import TESTS, git

USES = """
import jax, jaxlat, numpy as np, pytest
from IPython.core.interactiveshell import InteractiveShell

def test_it_is_the_installed_one():
    assert "site-packages" in jaxlat.__file__

@pytest.mark.max_compiles(1)
def test_the_plugin(jaxlat_watch):
    jax.jit(lambda x: x + 1)(1.0)
    assert jaxlat_watch.report.totals.compiles == 1

def test_the_api():
    jaxlat.explain(lambda x: np.float32(2) * x, 1.0).save("page.html")
    assert jaxlat.sweep("drift", layers=1, samples=1).points[0].status == "ok"

def test_the_magic():
    shell = InteractiveShell.instance()
    shell.run_cell("%load_ext jaxlat").raise_error()
    shell.run_cell("%%jaxlat seen\\nimport jax\\njax.jit(lambda x: x * 3)(1.0)", store_history=True).raise_error()
    assert "line 3" in shell.user_ns["seen"]._repr_html_()
"""


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


UV = Path(sys.executable).with_name("uv")
SMALL = "--channels 2 --batch 1 --size 4 --samples 1 --json"


@pytest.fixture
def source(monkeypatch):
    root = Path("source").absolute()
    shutil.copytree(TESTS.parent / "jaxlat", root / "jaxlat")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(TESTS.parent / name, root)
    git("init", "-q", cwd=root), git("add", ".", cwd=root), git("commit", "-qm", "Start", cwd=root)
    monkeypatch.delenv("PYTHONPATH", raising=False), monkeypatch.setenv("IPYTHONDIR", "ipython")
    return root


def jax_in(environment):
    return run(f"{environment}/bin/python", "-c", "import jax; print(jax.__version__)").strip()


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_main_job_the_api_the_plugin_and_the_magic(write, source, origin):
    """The wheel goes into a newer Python, with no pins, and so gets the newest JAX."""
    if origin == "wheel":
        run(UV, "build", "--quiet", "--out-dir", Path("dist").absolute(), source)
        (wanted,), python = Path("dist").glob("*.whl"), pythons.choose([13, 12])
    else:
        wanted, python = f"git+{source.as_uri()}", sys.executable
    run(UV, "venv", "--quiet", "--no-project", "--python", python, "env")
    run(UV, "pip", "install", "--quiet", "--compile-bytecode", "--python", "env", wanted, "pytest", "ipython")
    report = json.loads(run("env/bin/jaxlat", *f"sweep srgan --blocks 0..5 {SMALL}".split()))
    assert [point["status"] for point in report["points"]] == ["ok"] * 6
    (environment,) = report["environments"]
    assert (environment["packages"]["jax"] == jax_in("env")) == ("substituted" not in environment)
    assert "4 passed" in run("env/bin/pytest", "--jaxlat", write("test_uses.py", USES))


def test_installing_keeps_the_oldest_jax_and_all_workloads_run_on_it(source):
    run(UV, "venv", "--quiet", "--no-project", "--python", pythons.choose(pythons.suitable(releases.OLDEST)), "env")
    run(UV, "pip", "install", "--quiet", "--compile-bytecode", "--python", "env", f"jax=={releases.OLDEST}")
    run(UV, "pip", "install", "--quiet", "--compile-bytecode", "--python", "env", source)
    assert jax_in("env") == releases.OLDEST
    report = json.loads(run("env/bin/jaxlat", "sweep", TESTS.parent / "configs" / "quick.toml", "--json"))
    assert {environment["packages"]["jax"] for environment in report["environments"]} == {releases.OLDEST}
    assert {point["target"] for point in report["points"]} == {"srgan", "drift", "recurrent", "split"}
