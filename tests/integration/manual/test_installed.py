"""jaxlat, installed outside the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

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


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_main_job_the_api_the_plugin_and_the_magic(write, monkeypatch, source):
    uv, root = Path(sys.executable).with_name("uv"), Path("source").absolute()
    shutil.copytree(TESTS.parent / "jaxlat", root / "jaxlat")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(TESTS.parent / name, root)
    git("init", "-q", cwd=root), git("add", ".", cwd=root), git("commit", "-qm", "Start", cwd=root)
    if source == "wheel":
        run(uv, "build", "--quiet", "--out-dir", Path("dist").absolute(), root)
        (wanted,) = Path("dist").glob("*.whl")
    else:
        wanted = f"git+{root.as_uri()}"
    run(uv, "venv", "--quiet", "--no-project", "--python", sys.executable, "env")
    run(uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", "env", wanted, "pytest", "ipython")
    monkeypatch.delenv("PYTHONPATH", raising=False), monkeypatch.setenv("IPYTHONDIR", "ipython")
    small = "--channels 2 --batch 1 --size 4 --samples 1 --json"
    points = json.loads(run("env/bin/jaxlat", *f"sweep srgan --blocks 0..5 {small}".split()))["points"]
    assert [point["status"] for point in points] == ["ok"] * 6
    assert "4 passed" in run("env/bin/pytest", "--jaxlat", write("test_uses.py", USES))
