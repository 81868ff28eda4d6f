"""`check --against`, in real repositories."""

import itertools
import os
from pathlib import Path

import jax
import pytest

from jaxlat.measure.environments.checkout import export
from jaxlat.protocol.events import ModuleFiles, WorkDigest
from jaxlat.protocol.jobs import Builder, Job, TakeSample
from support import fakes, in_process
from support.commands import git

CONFIG = '[[sweep]]\ntarget = "bench.py:build"\nno_run = true\n'
TARGET = """
import jax.numpy as jnp
import model

def build():
    open("data.txt").close()
    return model.apply, (1.0,)
"""
MODEL = "def apply(x):\n    for _ in range({}):\n        x = x * x\n    return x\n"
FINDER = """
import sys
from importlib.machinery import PathFinder

class Editable:
    def find_spec(self, name, path=None, target=None):
        return PathFinder.find_spec(name, [{folder!r}]) if name == "model" else None

sys.meta_path.append(Editable())
"""


@pytest.fixture
def repository(write, tmp_path, monkeypatch):
    for name, text in {
        "c.toml": CONFIG,
        "bench.py": TARGET,
        "src/model/__init__.py": MODEL.format(5),
        ".gitignore": "data.txt\n",
        "data.txt": "ignored",
    }.items():
        write(f"my repo/{name}", text)
    monkeypatch.chdir(tmp_path / "my repo")
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Start")
    Path("src/model/__init__.py").write_text(MODEL.format(8))
    return Path.cwd()


def state(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("install", ["path", "finder", "copy"])
def test_each_side_imports_its_own_code(cli, write, forked, repository, monkeypatch, install):
    write("finder/sitecustomize.py", FINDER.format(folder=str(repository / "src")))
    write("site-packages/model/__init__.py", MODEL.format(1))
    folder = {"path": "my repo/src", "finder": "finder", "copy": "site-packages"}[install]
    monkeypatch.setenv("PYTHONPATH", str(repository.parent / folder))
    monkeypatch.setattr("jaxlat.analysis.comparison.stopping.needs_fresh_samples", lambda *_: False)
    before = state(repository)
    done = cli("check c.toml --against HEAD --samples 1 --json")
    (found,) = (c for c in done.json["comparisons"] if c["metric"] == "equations")
    assert (done.status, found["before"], found["after"]) == (1, 5, 8)
    assert state(repository) == before


def test_a_revision_that_writes_to_the_working_tree_is_told_why_it_may_not(cli, forked, repository):
    log = repository / "data.txt"
    Path("bench.py").write_text(f"import jax\ndef build():\n    open({str(log)!r}, 'a')\n    return abs, (1.0,)")
    git("commit", "-qm", "Keep a log", "bench.py")
    done = cli("check c.toml --against HEAD --samples 1")
    assert (done.status, log.read_text()) == (2, "ignored")
    assert "does not let the earlier revision change your files" in done.err and "bench.py:3" in done.err


def test_a_file_loaded_by_its_path_in_the_working_tree_is_refused(cli, forked, repository):
    load = f"import importlib.machinery as m; m.SourceFileLoader('x', {str(repository / 'src/model/__init__.py')!r})"
    Path("bench.py").write_text(f"{load}.get_code('x')\nimport jax\ndef build(): return abs, (1.0,)")
    git("commit", "-qm", "Load by path", "bench.py")
    done = cli("check c.toml --against HEAD --samples 1")
    assert done.status == 3 and "from the working tree" in done.err


@pytest.mark.parametrize(
    ("first", "second", "samples", "status"),
    [
        ([1] * 5, [9], 6, 0),
        ([1.3] * 5, [1], 10, 1),
        ([1.3, 1.3, 1, 1.3, 1.3], [1], 16, 0),
        ([1.3, 1.3, 1, 1.3, 1.3], [1.3], 20, 1),
        ([1.3, 1.3, 1, 1.3, 1.3], [1.3, 1.3, 1.3, 1.01], 30, 1),
    ],
)
def test_sides_alternate_until_it_is_decided(cli, repository, monkeypatch, first, second, samples, status):
    Path("c.toml").write_text('[[sweep]]\ntarget = "drift"\n')
    count, factors = itertools.count(), itertools.chain(first, itertools.cycle(second))

    def answer(job):
        is_new = job.trees.root == job.trees.tree
        return fakes.outcome(job, compile=(1 + next(count) / 1e4) * (next(factors) if is_new else 1))

    jobs = fakes.install(monkeypatch, answer)
    assert (cli("check c.toml --against HEAD").status, len(jobs)) == (status, samples)
    assert "".join("bn"[job.trees.root == job.trees.tree] for job in jobs[:6]) == "nbbnnb"


def doing_the_same_work(traces):
    def answer(job):
        outcome = fakes.outcome(job, trace=next(traces) if job.trees.root == job.trees.tree else 0.25)
        if job.task.known_work == "same":
            outcome.wall = {phase: outcome.wall[phase] for phase in ("build", "trace", "lower")}
        return fakes.told(outcome, WorkDigest("same")) if job.task.identify else outcome

    return answer


@pytest.mark.parametrize(
    ("budget", "traces", "compiles", "status"),
    [("", [0.25], 1, 0), ('budget.compile = "2s"', [0.25], 3, 0), ("", [0.5], 1, 1), ("", [0.5, 0.5, 0.5, 0.26], 1, 1)],
)
def test_the_same_work_is_compiled_for_one_side_only(cli, repository, monkeypatch, budget, traces, compiles, status):
    Path("c.toml").write_text(f'[[sweep]]\ntarget = "drift"\n{budget}')
    jobs = fakes.install(monkeypatch, doing_the_same_work(itertools.cycle(traces)))
    done = cli("check c.toml --against HEAD --json")
    found = {c["metric"]: c for c in done.json["comparisons"]}
    assert (done.status, sum(job.task.known_work is None for job in jobs)) == (status, compiles)
    assert [name for name in found if found[name]["by_construction"]] == ["compile", "first_run", "run"]
    assert (found["compile"]["after"], found["compile"]["ratio"], found["compile"]["verdict"]) == (1.5, 1, "unchanged")
    assert found["trace"]["verdict"] == ("regressed" if status else "unchanged")
    assert found["first_call"]["before"] == done.json["base_points"][0]["seconds"]["first_call"] == pytest.approx(1.85)
    assert "unchanged by construction" in " ".join(done.json["notes"])


def test_the_reports_of_two_gates_share_no_work(cli, repository, monkeypatch):
    Path("c.toml").write_text('[[sweep]]\ntarget = "drift"')
    fakes.install(monkeypatch, doing_the_same_work(itertools.repeat(0.25)))
    cli("check c.toml --against HEAD -o a.json -o b.json")
    (found,) = (c for c in cli("compare a.json b.json --json").json["comparisons"] if c["metric"] == "compile")
    assert (found["by_construction"], found["verdict"]) == (False, "inconclusive")


WORK = """
import os
import jax, jax.numpy as jnp, numpy as np
{top}

def build():
    return {returned}
"""
LOOP = "lambda n: jax.lax.while_loop(lambda i: i < n, lambda i: i + 1, 0)"
CLOSURE = "(lambda held: lambda x: x + held[...].max())({}), (1.0,)"
CALLBACK = "lambda x: jax.pure_callback(np.sin, x, x)"


@pytest.mark.parametrize(
    ("before", "after", "top", "same"),
    [
        ("jnp.sin, (1.0,)", "jnp.sin, (1.0,)", "# The lines move.\n", True),
        ("jnp.linalg.eigvals, (np.eye(3),)", "jnp.linalg.eigvals, (np.ones((3, 3)),)", "", False),
        ("jax.scipy.special.gammainc, (1.0, 1.0)", "jax.scipy.special.gammainc, (1e4, 1e4)", "", False),
        (CLOSURE.format("jax.new_ref(jnp.zeros(9))"), CLOSURE.format("jax.new_ref(jnp.zeros(9))"), "", True),
        (CLOSURE.format("jax.new_ref(jnp.zeros(9))"), CLOSURE.format("jax.new_ref(jnp.ones(9))"), "", False),
        (f"{LOOP}, (5,)", f"{LOOP}, (5,)", "", True),
        (f"{LOOP}, (5,)", f"{LOOP}, (5000,)", "", False),
        (f"{CALLBACK}, (1.0,)", f"{CALLBACK}, (1.0,)", "", False),
        ("jnp.sin, (1.0,)", "jnp.sin, (1.0,)", "jax.config.update('jax_disable_most_optimizations', True)", False),
        ("jnp.sin, (1.0,)", "jnp.sin, (1.0,)", "os.environ['NPROC'] = '1'", False),
        (
            "jax.jit(jnp.sin), (1.0,)",
            "jax.jit(jnp.sin, compiler_options={'xla_backend_optimization_level': 0}), (1.0,)",
            "",
            False,
        ),
    ],
)
def test_what_is_not_in_the_module_can_still_change_the_work(before, after, top, same):
    def digest(returned, top=""):
        Path("m.py").write_text(WORK.format(top=top, returned=returned))
        job = Job(TakeSample(identify=True, runs=1), Builder(os.path.abspath("m.py")), execute=True)
        try:
            outcome = in_process.run(job)
        finally:
            jax.config.update("jax_disable_most_optimizations", False), os.environ.pop("NPROC", None)
        assert outcome.status == "ok"
        return outcome.fact(WorkDigest) or object()

    assert (digest(before) == digest(after, top)) is same


@pytest.mark.skipif(jax.__version_info__ < (0, 8, 1), reason="this JAX raises when it hoists a constant")
def test_a_hoisted_constant_is_part_of_the_work(cli, write, forked, repository, monkeypatch):
    monkeypatch.setenv("JAX_USE_SIMPLIFIED_JAXPR_CONSTANTS", "1")
    source = WORK.replace("build()", "build(n=0)").format(
        top="OLD = 5", returned=CLOSURE.format("jnp.full(999, OLD * n)")
    )
    write("my repo/m.py", source), write("my repo/m.toml", '[[sweep]]\ntarget = "m.py:build"\nparams.n = [0, 1]')
    git("add", "."), git("commit", "-qm", "Hold an array")
    write("my repo/m.py", source.replace("OLD = 5", "OLD = 6"))
    done = cli("check m.toml --against HEAD --fail-over 900% --runs 1 --json -o r.json")
    assert [point.get("same_work") for point in done.points] == [True, None]
    assert "one sample only" not in cli("show r.json").out


@pytest.mark.slow
def test_unchanged_code_is_compiled_once(cli, repository, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(repository / "src"))
    Path("src/model/__init__.py").write_text("# A comment.\n" + MODEL.format(5))
    report = cli("check c.toml --against HEAD --fail-over 900% --json").json
    samples = [*report["points"][0]["samples"], *report["base_points"][0]["samples"]]
    assert sum("compile" in sample["wall"] for sample in samples) == 1
    assert report["base_points"][0]["counts"] == report["points"][0]["counts"]


def test_a_bad_revision_or_no_repository(cli, repository, write):
    assert "no revision 'nope'" in cli("check c.toml --against nope").err
    assert "no revision '--all'" in cli("check c.toml --against=--all").err
    os.chdir(write("elsewhere/c.toml", CONFIG).parent)
    assert cli("check c.toml --against HEAD").status == 2


@pytest.mark.parametrize("install", ["strict", "nested copy", "other worktree"])
def test_sides_that_load_the_same_changed_code_never_pass(cli, write, forked, repository, monkeypatch, install):
    if install == "strict":
        Path(".git/info/exclude").write_text("build\n")
        Path("build/editable/model").mkdir(parents=True)
        Path("build/editable/model/__init__.py").symlink_to(repository / "src/model/__init__.py")
        monkeypatch.setenv("PYTHONPATH", str(repository / "build/editable"))
    elif install == "nested copy":
        os.makedirs("svc/a"), git("mv", "src", "svc/a/src"), git("commit", "-qm", "Move")
        monkeypatch.setenv("PYTHONPATH", str(write("site-packages/model/__init__.py", MODEL.format(1)).parents[1]))
    else:
        git("worktree", "add", "-q", "../linked")
        monkeypatch.chdir("../linked")
        Path("data.txt").touch(), Path("src/model/__init__.py").write_text(MODEL.format(9))
        monkeypatch.setenv("PYTHONPATH", str(repository / "src"))
    done = cli("check c.toml --against HEAD --samples 1")
    assert done.status == 2 and "cannot be told apart in the module model." in done.err
    assert done.err.strip().endswith(f"PYTHONPATH={Path.cwd() / ('svc/a/src' if install == 'nested copy' else 'src')}")


def test_a_side_that_does_not_say_what_it_loaded_is_not_trusted(cli, repository, monkeypatch):
    def answer(job):
        outcome = fakes.outcome(job)
        del outcome.facts[ModuleFiles]
        return outcome

    Path("c.toml").write_text('[[sweep]]\ntarget = "drift"\n')
    fakes.install(monkeypatch, answer)
    assert cli("check c.toml --against HEAD").status == 3


def test_a_slow_run_gets_the_samples_that_decide_it(cli, repository, monkeypatch):
    Path("c.toml").write_text('[[sweep]]\ntarget = "drift"\n')
    fakes.install(monkeypatch, lambda job: fakes.outcome(job, run=4.2 if job.trees.root == job.trees.tree else 1.1))
    done = cli("check c.toml --against HEAD --json")
    assert (done.status, [c["metric"] for c in done.json["comparisons"] if c["verdict"] == "regressed"]) == (1, ["run"])
    assert len(done.json["same_programs"]) == 1


@pytest.fixture
def with_submodule(write, repository):
    library = write("library/core.py", "OLD = 1").parent
    git("init", "-q", cwd=library), git("add", ".", cwd=library), git("commit", "-qm", "Old", cwd=library)
    git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "vendor")
    git("commit", "-qam", "Add the library")


def test_a_submodule_that_was_moved_since_is_written_out_whole(with_submodule, tmp_path):
    git("mv", "vendor", "third_party")
    checkout = export("HEAD", Path(), tmp_path / "copy")
    assert (checkout.copy / "vendor/core.py").read_text() == "OLD = 1"
    assert {"vendor/core.py", "third_party/core.py"} <= checkout.changed and "bench.py" not in checkout.changed


def test_a_hook_in_a_linked_worktree_still_finds_the_root(repository, tmp_path, monkeypatch):
    git("worktree", "add", "-q", "../linked")
    monkeypatch.chdir("../linked")
    monkeypatch.setenv("GIT_DIR", git("rev-parse", "--absolute-git-dir"))
    checkout = export("HEAD", Path("src"), tmp_path / "copy")
    assert checkout.root == tmp_path / "linked" and (checkout.copy / "bench.py").exists()


@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        ("shallow", "In the submodule vendor: fatal: "),
        ("smudge", "smudge filter broken failed"),
        ("owner", "dubious ownership"),
    ],
)
def test_gits_own_message_is_shown(cli, with_submodule, monkeypatch, trouble, said):
    if trouble == "shallow":
        (
            git("update-index", "--cacheinfo", f"160000,{'1' * 40},vendor"),
            git("commit", "-qm", "A commit that is not here"),
        )
    elif trouble == "smudge":
        git("config", "filter.broken.smudge", "false"), git("config", "filter.broken.required", "true")
        Path(".git/info/attributes").write_text("*.py filter=broken\n")
    else:
        monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull), monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    done = cli("check c.toml --against HEAD")
    assert done.status in (2, 3) and said in done.err


WRITER = """
import contextlib, os, shutil, sqlite3, subprocess, sys
from pathlib import Path
import jax, numpy

def build():
    if os.getcwd().endswith("/revision"):
        Path("runs/large.bin").write_text("new")
        os.replace("runs/large.bin", "runs/older.bin")
        subprocess.run("echo new > runs/small.txt", shell=True, check=True)
        for attempt in (lambda: open("runs/other.bin", "r+"), lambda: shutil.rmtree({root!r} + "/runs")):
            try:
                attempt()
                raise SystemExit("it was let through")
            except PermissionError:
                pass
        model = Path({root!r}).with_name("model.bin")
        model.write_text("new"), model.with_suffix(".tmp").write_text("newer"), model.with_suffix(".tmp").replace(model)
        assert model.read_text() == "newer" and "added.txt" not in os.listdir({root!r})
        assert subprocess.check_output(["git", "log", "-1", "--format=%s"]) == b"Write\\n"
        assert numpy.loadtxt({root!r} + "/src/model/__init__.py", usecols=2) == 2
        with contextlib.suppress(sqlite3.OperationalError):
            sqlite3.connect({root!r} + "/runs/new.db").execute("create table runs (loss)")
    rounds = int(subprocess.check_output([sys.executable, "-c", "import model; print(model.ROUNDS)"]))
    assert Path({root!r}, "src/model/__init__.py").read_text() == f"ROUNDS = {{rounds}}"
    return lambda x: sum(x for _ in range(rounds)), (1.0,)
"""


def test_the_revision_changes_no_file_and_its_children_get_its_code(cli, write, forked, repository, monkeypatch):
    monkeypatch.setattr("jaxlat.measure.environments.ignored_files.MOST_COPIED_BYTES", 20)
    monkeypatch.setattr("jaxlat.analysis.comparison.stopping.needs_fresh_samples", lambda *_: False)
    monkeypatch.setenv("PYTHONPATH", str(repository / "src"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    files = {"runs/small.txt": "old", ".gitignore": "runs/", "src/model/__init__.py": "ROUNDS = 2"}
    files |= dict.fromkeys(("runs/large.bin", "runs/older.bin", "runs/other.bin"), "old" * 20)
    for name, text in (files | {"bench.py": WRITER.format(root=str(repository))}).items():
        write(f"my repo/{name}", text)
    git("commit", "-qam", "Write")
    model, _ = write("model.bin", "old"), write("my repo/added.txt", "")
    Path("src/model/__init__.py").write_text("ROUNDS = 9")
    before, done = state(repository), cli("check c.toml --against HEAD --samples 1 --json")
    assert done.json["base_points"][0]["error"] is None
    (found,) = (c for c in done.json["comparisons"] if c["metric"] == "equations")
    assert (found["before"], found["after"], state(repository)) == (2, 9, before)
    assert model.read_text() == "old"


def test_a_point_is_new_only_if_the_revision_lacks_it(cli, write, forked, repository, monkeypatch):
    monkeypatch.setattr("jaxlat.analysis.comparison.stopping.needs_fresh_samples", lambda *_: False)
    builder = "import jax\ndef {}({}):\n    {}\n    return abs, (1.0,)\n".format
    Path("bench.py").write_text(builder("steady", "", "pass") + builder("broken", "", "1 / 0"))
    git("commit", "-qam", "Two")
    Path("bench.py").write_text(
        builder("steady", "n=1", "pass") + builder("broken", "", "pass") + builder("new", "", "pass")
    )
    sweeps = ['bench.py:broken"', 'bench.py:new"', 'bench.py:steady"\nparams.n = "1,2"']
    Path("c.toml").write_text("".join(f'[[sweep]]\nno_run = true\ntarget = "{sweep}\n' for sweep in sweeps))
    done = cli("check c.toml --against HEAD --samples 1 --json")
    failed = [c["point"] for c in done.json["comparisons"] if c["reason"]]
    assert (done.status, failed) == (1, ["bench.py:broken forward"])
    assert done.json["added"] == ["bench.py:new forward", "bench.py:steady forward n=2"]


PYTREE = """
import jax, time

@jax.tree_util.register_pytree_node_class
class Box:
    def __init__(self, x):
        self.x = x
        {}
    def tree_flatten(self):
        return (self.x,), None
    @classmethod
    def tree_unflatten(cls, _, leaves):
        return cls(*leaves)

def build():
    return Box, (1.0,)
"""


def test_the_work_is_the_same_only_if_the_python_of_a_call_is(write):
    def work(line):
        path = write("boxes.py", PYTREE.format(line).replace("return Box,", "return (lambda x: Box(x)),"))
        job = Job(TakeSample(runs=1, identify=True), Builder(str(path)), execute=True)
        return in_process.run(job).fact(WorkDigest)

    assert work("# A comment.") == work("") != work("time.sleep(0)")
