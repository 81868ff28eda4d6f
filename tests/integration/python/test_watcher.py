"""`jaxlat.watch()`."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import jaxlat
from jaxlat.jax_compat import tracing
from support.commands import marked


def hooks():
    monitoring = sys.modules["jax._src.monitoring"]
    return (
        [list(value) for name, value in vars(monitoring).items() if name.endswith("_listeners") and name[0] == "_"],
        jax.monitoring.clear_event_listeners,
        getattr(*tracing.tracing_without_event()),
        sys.modules["_frozen_importlib"]._find_and_load,
        list(sys.meta_path),
        sys.getswitchinterval(),
    )


@pytest.fixture
def step():
    @jax.jit
    def step(x):
        return 2 * x

    return step


def test_it_names_the_cause_and_the_line_and_accounts_for_the_time(step):
    with jaxlat.watch() as watcher:
        for size in (2, 2, 3):
            step(np.ones(size))  # here
    report = watcher.report
    (program,), (finding,) = report.programs, report.findings
    assert (program.name, program.compiles, report.problems()) == ("step", 2, [])
    assert (finding.code, [finding.line]) == ("recompile-shape", marked(__file__))
    assert sum(part.seconds for part in report.breakdown) == pytest.approx(report.totals.wall_seconds)
    assert report.environments[0].platform == "cpu" and "f32[2] → f32[3]" in " ".join(str(report).split())


def test_it_is_nested_used_again_and_leaves_no_hook(step):
    before, outer = hooks(), jaxlat.watch()
    with outer:
        step(np.ones(1))
        with jaxlat.watch() as inner:
            step(np.ones(2))
        step(np.ones(3))
        assert (outer.report.totals.compiles, outer.report.complete) == (3, False)
    step(np.ones(4))
    assert (outer.report.totals.compiles, inner.report.totals.compiles, hooks()) == (3, 1, before)
    with pytest.raises(ZeroDivisionError), outer:
        step(np.ones(5)), 1 / 0
    assert (outer.report.totals.compiles, outer.report.findings, hooks()) == (1, [], before)


def test_watchers_in_two_threads_may_end_in_either_order(step):
    before, entered, left = hooks()[:3], threading.Event(), threading.Event()

    def outlast():
        with jaxlat.watch() as watcher:
            entered.set(), left.wait()
            step(np.ones(2))
        return watcher.report

    with ThreadPoolExecutor(1) as pool:
        with jaxlat.watch() as first:
            later = pool.submit(outlast)
            entered.wait()
            step(np.ones(1))
        left.set()
    assert (first.report.totals.compiles, later.result().totals.compiles, hooks()[:3]) == (1, 2, before)


def test_a_report_needs_a_block():
    with pytest.raises(jaxlat.InputError, match="watched nothing yet"):
        _ = jaxlat.watch().report


def test_importing_jaxlat_imports_nothing_and_the_block_may_set_jax_up():
    script = """
import os, sys
before = set(sys.modules)
import jaxlat
assert set(sys.modules) - before == {"jaxlat"}
with jaxlat.watch() as watcher:
    assert "jax" not in sys.modules
    os.environ["JAX_ENABLE_X64"] = "1"
    import jax
    print(jax.jit(lambda x: x + 1)(1.0).dtype)
print(watcher.report.totals.compiles, watcher.report.imports[0].module)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["float64", "1", "jax"], done.stderr


def test_a_static_keyword_makes_no_other_argument_static_and_a_flag_is_no_fault():
    step = jax.jit(lambda x, y, training: x + y * training, static_argnames="training")
    with jaxlat.watch() as watcher:
        for size, training in ((1, True), (2, True), (2, False)):
            step(np.ones(size), 1.0, training=training)
    advice = {finding.code: finding.advice for finding in watcher.report.findings}
    assert advice.keys() == {"recompile-shape", "recompile-static-value"}
    assert "is normal" in advice["recompile-static-value"]
