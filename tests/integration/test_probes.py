"""What rests on JAX's internals is probed, and fails closed. `make test-renames` goes through every name."""

import json
import os
import sys
from pathlib import Path

import pytest

from jaxlat.errors import Unavailable
from jaxlat.jax_compat import modules
from jaxlat.measure.environments import releases, workloads
from jaxlat.measure.processes import probes
from jaxlat.protocol import probing
from support.commands import JAX, program

THREE_SHAPES = """
import jax, numpy as np

@jax.jit
def step(x):
    return 2 * x

for n in (1, 2, 3):
    step(np.ones(n))
"""
RENAMES_THE_EVENT = 'from jax._src import dispatch\ndispatch.BACKEND_COMPILE_EVENT = "/jax/core/compile/other"\n'


@pytest.fixture
def later_jax(write, monkeypatch):
    """Has every new process make a change to its JAX as it starts."""

    def change(code):
        monkeypatch.setenv("PYTHONPATH", str(write("later/sitecustomize.py", code).parent))

    return change


@pytest.fixture
def runs(monkeypatch):
    """The suites for which a process was started."""
    suites, run = [], probing._run_to_the_end
    monkeypatch.setattr(probing, "_run_to_the_end", lambda suite, *rest: suites.append(suite) or run(suite, *rest))
    return suites


def test_every_feature_works_on_this_jax():
    assert probes.probe("features", sys.executable).failed == {}


def test_a_result_is_cached_until_a_file_that_it_rests_on_changes(later_jax, runs):
    later_jax("import os")
    assert [probes.probe("flags", sys.executable).failed for _ in range(2)] == [{}, {}] and len(runs) == 1
    later_jax("import jax\njax.jit = None")
    assert "TypeError" in probes.probe("flags", sys.executable).failed["flags"] and len(runs) == 2


@pytest.mark.slow
def test_a_probe_that_ends_its_process_has_failed_and_is_not_cached(runs):
    results = [probes.probe("flags", sys.executable, flags="--xla_no_such_flag=1").failed for _ in range(2)]
    assert results == [{"flags": "its probe ended the process"}] * 2 and len(runs) == 2


@pytest.mark.slow
def test_probing_adds_no_compile_and_starts_no_backend(cli, write, own_cache):
    write("s.py", "import jax\nfrom jax._src import xla_bridge\nassert not xla_bridge._backends\n" + THREE_SHAPES)
    done = cli("watch --json s.py")
    assert (done.status, done.json["totals"]["compiles"], done.json["totals"]["processes"]) == (0, 3, 1)
    assert done.json["notes"] == [] and len(list(own_cache.glob("probes/*.json"))) == 1


def test_a_script_that_chooses_another_jax_has_that_one_probed(cli, write):
    installed = Path(sys.modules["jax"].__file__).parent
    Path("vendor/jax").mkdir(parents=True)
    for entry in installed.iterdir():
        if entry.name not in ("__init__.py", "__pycache__"):
            Path("vendor/jax", entry.name).symlink_to(entry)
    Path("vendor/jax/__init__.py").write_text((installed / "__init__.py").read_text() + "pmap = None")
    write("s.py", "import os, sys\nsys.path.insert(0, os.path.abspath('vendor'))\n" + THREE_SHAPES)
    report = cli("watch --json s.py").json
    assert (report["totals"]["compiles"], list(report["environments"][0]["unavailable"])) == (3, ["pmap"])
    assert "jaxlat probed this JAX" in report["notes"][0]


@pytest.mark.slow
def test_with_a_renamed_event_counts_are_unknown_and_no_gate_passes(cli, write, later_jax):
    write("s.py", THREE_SHAPES)
    assert cli("watch -o good.json s.py").status == 0
    later_jax(RENAMES_THE_EVENT)
    done = cli("watch --max-programs 9 -o blind.json s.py")
    report = json.loads(Path("blind.json").read_text())
    assert done.status == 3 and "counting and timing a script's compiles" in " ".join(done.err.split())
    assert (report["totals"]["compiles"], report["totals"]["seconds"], report["programs"]) == (None, None, [])
    assert [(budget["passed"], budget["value"]) for budget in report["budgets"]] == [(False, None)]
    assert cli("show blind.json").out.split() == done.err.split()
    for line in ("compare good.json blind.json", "compare blind.json good.json", "check s.py --samples 1"):
        done = cli(line)
        assert done.status == 3 and "Unavailable on JAX" in done.out + done.err, line


def test_a_script_that_renames_the_event_itself_does_not_pass(cli, write):
    write("s.py", RENAMES_THE_EVENT + THREE_SHAPES)
    assert cli("watch --max-programs 9 s.py").status == 3


@pytest.mark.slow
def test_without_one_feature_the_rest_stands_and_only_a_limit_that_needs_it_is_unknown(cli, write, later_jax):
    later_jax("import jax\njax.pmap = None")
    write("s.py", THREE_SHAPES)
    done = cli("watch --json --max-programs step=3 s.py")
    assert done.status == 0 and list(done.json["environments"][0]["unavailable"]) == ["pmap"]
    assert program(done.json, "step")["recompiles"][0]["cause"] == "shape"
    done = cli("watch --max-programs mapped=0 s.py")
    assert done.status == 3 and "naming a function under pmap" in " ".join(done.err.split())


def test_a_fault_of_jaxlats_in_a_replay_is_called_that_and_the_lines_are_still_shown(cli, write, monkeypatch):
    from support import in_process

    write("s.py", THREE_SHAPES)
    assert cli("watch --capture saved s.py").status == 0
    in_process.install(monkeypatch)
    monkeypatch.setattr(modules, "compile", lambda *_: None.process_indices)
    done = cli("explain saved --json")
    message = done.points[0]["error"]["message"]
    assert done.status == 3 and message.startswith("jaxlat itself failed") and "XLA" not in message
    assert [line["line"] for line in done.json["lines"] if line["equations"]] == [5]


@pytest.mark.skipif(JAX < (0, 8), reason="Its pmap does not go through jit.")
def test_a_script_with_pmap_is_explained(cli, write, forked):
    write("s.py", "import jax, numpy as np\ndef step(x):\n    return jax.lax.sin(x)\njax.pmap(step)(np.ones(1))")
    done = cli("explain s.py --program step --json")
    assert done.status == 0 and 3 in [line["line"] for line in done.json["lines"]]


class TestWorkloads:
    """Environments are stood in for by links to this interpreter, in some of which Flax is broken."""

    @pytest.fixture
    def environments(self, monkeypatch, own_cache):
        installed, broken = [], set()

        def python(_, version, device, packages):
            installed.append((version, *packages))
            if "offline" in broken:
                raise Unavailable(f"JAX {version} cannot be installed: no network.")
            return f"python-{version}"

        def probe(suite, python, *_, **__):
            versions = {"jax": python.removeprefix("python-").replace(sys.executable, "9.0.0")}
            versions |= {} if "no flax" in broken and python == sys.executable else {"flax": "8.0", "optax": "1"}
            fails = python in broken or "flax" not in versions
            return probing.Probed("", versions, {"workloads": "ImportError: _registry (/a/path)"} if fails else {})

        monkeypatch.setattr(releases.Releases, "python", python)
        monkeypatch.setattr(probes, "probe", probe)
        return installed, broken

    def choose(self):
        manager = releases.Releases(None, None, None, Path())
        return workloads.Workloads(lambda: manager, None, None, lambda _: None).interpreter(None)

    def test_they_stay_here_if_they_can(self, environments):
        assert (self.choose(), environments[0]) == (workloads.WorkloadPython(sys.executable), [])

    def test_without_flax_they_get_the_same_jax_elsewhere(self, environments):
        environments[1].add("no flax")
        assert self.choose() == workloads.WorkloadPython("python-9.0.0")

    def test_with_a_flax_that_does_not_fit_they_get_the_tested_versions_and_say_why(self, environments):
        environments[1].update({sys.executable, "python-9.0.0"})
        chosen, tested = self.choose(), workloads.tested_versions()
        assert environments[0][-1] == (tested["jax"], f"flax=={tested['flax']}", f"optax=={tested['optax']}")
        assert chosen.substitution == (
            f"This was measured on JAX {tested['jax']}, not on the installed 9.0.0, because Flax 8.0 does not work "
            "with JAX 9.0.0 (ImportError: _registry)."
        )

    def test_without_an_index_the_error_says_what_to_install(self, environments):
        environments[1].update({sys.executable, "offline"})
        with pytest.raises(Unavailable, match=r"(?s)Flax 8.0 does not work.*no network.*jax==.* flax=="):
            self.choose()


@pytest.mark.slow
def test_nothing_but_the_workloads_needs_flax(cli, write, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(write("broken/flax/__init__.py", "raise ImportError('no')").parents[1]))
    write("m.py", "import jax.numpy as jnp\ndef build(): return jnp.sin, (1.0,)")
    assert cli("explain m.py:build --mode step").status == 0
    chosen = Path("env/bin").absolute()
    chosen.parent.symlink_to(sys.prefix)
    done = cli("sweep drift --json --python", chosen / "python")
    assert done.status == 3 and "does not work with JAX" in done.points[0]["error"]["message"]


@pytest.mark.parametrize(
    ("variables", "grown", "fixed"),
    [
        ({}, 1.0, 0.75),
        ({"XLA_PYTHON_CLIENT_MEM_FRACTION": "0.5"}, 0.5, 0.5),
        ({"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}, 0.75, 0.75),
        ({"XLA_PYTHON_CLIENT_ALLOCATOR": "cuda_async"}, 0.75, 0.75),
        ({"XLA_PYTHON_CLIENT_ALLOCATOR": "platform"}, 1.0, 1.0),
    ],
)
def test_the_share_of_a_card_follows_the_release(monkeypatch, variables, grown, fixed):
    import jax

    from jaxlat.jax_compat import allocator

    monkeypatch.setattr(os, "environ", os.environ | variables)
    assert allocator.usable_share() == (grown if jax.__version_info__ >= (0, 12, 1) else fixed)
