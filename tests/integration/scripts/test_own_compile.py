"""`explain` of a script reads the script's own compile, and replays only what it must."""

import pytest

from support import fakes

HEAD = """
import ctypes, os, subprocess, sys, threading, jax, numpy as np
from jax._src import compiler
@jax.jit
def step(x):
    for _ in range(20):
        x = jax.lax.sin(x) * x
    return x
x = np.ones(3, np.float32)
"""
TALKING = """
compile, libc = compiler.compile_or_get_cached, ctypes.CDLL(None)
def talking(*args, **kwargs):
    print("from Python", os.fstat(2).st_ino == own, file=sys.stderr)
    subprocess.run(["sh", "-c", 'echo "from a child $TF_CPP_VMODULE$TF_CPP_MIN_LOG_LEVEL" >&2'])
    libc.fputs(b"from C\\n", ctypes.c_void_p.in_dll(libc, "stderr"))
    return compile(*args, **kwargs)
compiler.compile_or_get_cached, own = talking, os.fstat(2).st_ino
step(x)
"""
CACHED = """
jax.config.update("jax_compilation_cache_dir", "cache")
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
step(x)
jax.clear_caches()
step(x)
"""
PROFILING = """
with jax.profiler.trace("own"):
    step(x)
assert os.listdir("own")
"""


def test_passes_and_kernels_come_from_the_script_whose_standard_error_is_its_own(cli, write, monkeypatch, tmp_path):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)
    jobs = fakes.install(monkeypatch)
    done = cli("explain --json --no-run --dump dump", write("s.py", HEAD + TALKING))
    report, (point,) = done.json, done.points
    assert (done.status, jobs, report["replayed"]) == (0, [], False)
    assert [line for line in done.err.splitlines() if not line.startswith(("jaxlat: ", " "))] == [
        "from Python True",
        "from a child 1",
        "from C",
    ]
    assert {"LLVM", "fusion"} <= {part["name"] for part in report["passes"]}
    assert sum(part["seconds"] for part in report["passes"]) == pytest.approx(report["program"]["compile_seconds"])
    assert (report["kernels"][0]["line"], point["counts"]["equations"], point["counts"]["kernels"]) == (6, 40, 1)
    assert len(list((tmp_path / "dump").iterdir())) == 3


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (CACHED, "--program step#2"),
        (PROFILING, ""),
        ("step(x)", "--xla xla_backend_optimization_level=0"),
        ("step(x)", "--runs 2"),
    ],
    ids=["cache hit", "own profiler", "other settings", "runs"],
)
def test_what_the_script_cannot_show_is_replayed_once(cli, write, monkeypatch, source, options):
    jobs = fakes.install(monkeypatch)
    done = cli(f"explain --json {options}", write("s.py", HEAD + source))
    assert (done.status, len(jobs), done.json["replayed"]) == (0, 1, True)
