"""The plugin, as pytest finds it by its entry point."""

import subprocess
import sys

import pytest

import jaxlat

SUITE = """
import jax, numpy as np, pytest

@jax.jit
def step(x):
    return 2 * x

@pytest.fixture
def warmed():
    return step(np.ones(9))

@pytest.mark.max_compiles(1)
def test_within(warmed):
    step(np.ones(1)), step(np.ones(1))

@pytest.mark.max_compiles(step=1)
def test_over():
    step(np.ones(2))
    step(np.ones(3))

@pytest.mark.max_compiles(step=0)
def test_after_another():
    step(np.ones(1))

@pytest.mark.jaxlat_fresh
@pytest.mark.max_compiles(stpe=1)
def test_misspelt():
    step(np.ones(1))

@pytest.mark.max_compiles("one")
def test_bad_marker():
    pass

@pytest.mark.max_compiles(0)
def test_own_failure():
    assert step(np.ones(5)) is None

def test_fixture(jaxlat_watch, warmed):
    step(np.ones(6))
    assert jaxlat_watch.report.totals.compiles == 1
    with jaxlat_watch:
        step(np.ones(6))
    assert jaxlat_watch.report.totals.compiles == 0
"""


def run(*options):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    failed = {line.split()[1].partition("::")[2] for line in done.stdout.splitlines() if line.startswith("FAILED ")}
    return done.returncode, failed, " ".join((done.stdout + done.stderr).split())


def test_the_marker_the_fixture_and_the_summary(write):
    write("test_it.py", SUITE)
    _, failed, said = run("--jaxlat", "--jaxlat-report", "r.json")
    assert failed == {"test_over", "test_misspelt", "test_bad_marker", "test_own_failure"}
    assert "step made 2 programs" in said and "test_it.py:18 step, once more: x f32[2] → f32[3]" in said
    assert "Did you mean step?" in said and "max_compiles takes a number" in said and "limit is 0" not in said
    assert "7 tests compiled 8 programs" in said
    tests = {test.name.partition("::")[2]: test for test in jaxlat.load("r.json").tests}
    assert [(tests[name].compiles, tests[name].fixtures.compiles) for name in ("test_within", "test_over")] == [
        (1, 1),
        (2, 0),
    ]


def test_under_xdist_with_fresh_caches_a_load_from_the_persistent_cache_counts(write, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "cache")
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    write("test_it.py", SUITE)
    picked = "within or after_another"
    _, failed, _ = run("-n", "1", "-k", picked, "--jaxlat-fresh", "--jaxlat-report", "r.json")
    tests = {test.name.partition("::")[2]: test for test in jaxlat.load("r.json").tests}
    assert failed == {"test_after_another"}
    assert (tests["test_after_another"].compiles, tests["test_after_another"].cache_hits) == (0, 1)


def test_it_costs_nothing_unless_it_is_asked_for(write):
    body = """
        import sys
        def test_it():
            assert {name for name in sys.modules if name.split(".")[0] in ("jax", "jaxlat", "pydantic")} == {
                "jaxlat", "jaxlat.integrations", "jaxlat.integrations.pytest_plugin"
            }
        """
    write("test_it.py", body)
    status, _, said = run("--strict-markers")
    assert status == 0 and "= jaxlat =" not in said


@pytest.mark.parametrize("file", ["r.pdf", "no/r.json"])
def test_a_report_that_cannot_be_saved_is_refused_first(file):
    status, _, said = run("--jaxlat-report", file)
    assert status == pytest.ExitCode.USAGE_ERROR and "--jaxlat-report: cannot" in said


MARKERS = """
import jax, numpy as np, pytest

@jax.jit
def step(x):
    return 2 * x

@pytest.mark.max_compiles(step=1)
@pytest.mark.max_compiles(10)
def test_stacked():
    step(np.ones(1)), step(np.ones(2))

@pytest.mark.max_compiles(step=1)
class TestClass:
    @pytest.mark.max_compiles(step=5)
    def test_inner(self):
        step(np.ones(3)), step(np.ones(4))

@pytest.mark.max_compiles(stpe=1)
def test_misspelt():
    pass

@pytest.mark.max_compiles(inner=1)
def test_inlined():
    @jax.jit
    def inner(x):
        return x + 1
    jax.jit(lambda x: inner(x))(1.0)

@pytest.mark.max_compiles(step=1)
def test_compiled_earlier():
    step(np.ones(1)), jax.jit(lambda x: x)(1.0)

def test_late(request):
    request.applymarker(pytest.mark.max_compiles(0))
    jax.jit(lambda x: x)(1.0)

@pytest.mark.max_compiles(0)
def test_child():
    import subprocess, sys
    subprocess.run([sys.executable, "-c", "import jax; jax.jit(abs)(1.0)"], check=True)

@pytest.mark.max_compiles(9)
def test_unwatched_child():
    import subprocess, sys
    subprocess.run([sys.executable, "-I", "-c", "import jax; jax.jit(abs)(1.0)"], check=True)

@pytest.mark.parametrize("account", ["sesame"])
def test_login(account):
    pass

@pytest.mark.skipif(pytest.version_tuple < (9,), reason="It has no subtests.")
def test_parts(subtests):
    for n in (5, 6, 7):
        with subtests.test(n=n):
            step(np.ones(n))
"""


def test_every_marker_holds_and_every_subtest_counts(write):
    command = [sys.executable, "-m", "pytest", write("test_markers.py", MARKERS), "--jaxlat-report", "r.json", "-rf"]
    lines = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    failed = [line.split()[1].rpartition("::")[2] for line in lines if line.startswith("FAILED")]
    assert "test_markers.py::test_login[account0]" in [test.name for test in jaxlat.load("r.json").tests]
    assert failed == [
        "test_stacked",
        "test_inner",
        "test_misspelt",
        "test_inlined",
        "test_late",
        "test_child",
        "test_unwatched_child",
    ]
    assert jaxlat.load("r.json").totals.compiles == (11 if pytest.version_tuple >= (9,) else 8)
