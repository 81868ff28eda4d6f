"""What the profiler learns of a program, under a headline that no clock decides."""

import os
import random
import textwrap

import pytest

from jaxlat.analysis.profile import multipliers
from jaxlat.analysis.profile.attribution import Attribution
from jaxlat.analysis.reports.explain import explain
from jaxlat.host.places import ownership
from jaxlat.protocol.jobs import Builder, Job, TakeProfile
from jaxlat.protocol.profile import Profile
from jaxlat.schema.report import Seconds, SweepReport
from jaxlat.worker.profiling import profiler, tracebacks
from jaxlat.worker.profiling.python_side import PythonSide
from jaxlat.worker.profiling.source_text import SourceText
from support import evidence
from support import in_process as workers

HEAD = "import jax, jax.numpy as jnp, numpy as np; x = np.ones((4, 4), np.float32)"
POINT = evidence.point(seconds=Seconds(trace=0.01, lower=0.01, compile=4))


@pytest.fixture
def either_profile(request, profile, monkeypatch):
    """`explain` follows the calls as they are made. `watch` has only the tracebacks in the jaxpr."""
    if request.param == "calls":
        return profile
    jaxprs, read = [], PythonSide.read
    monkeypatch.setattr(
        PythonSide, "read", lambda python, jaxpr, names: jaxprs.append(jaxpr) or read(python, jaxpr, names)
    )
    return lambda source: profile(source) and tracebacks.profile_of(jaxprs[-1], SourceText)


both_ways = pytest.mark.parametrize("either_profile", ["calls", "tracebacks"], indirect=True)


@pytest.fixture
def profile(tmp_path):
    def take(source, compile=False, execute=False, into=()):
        """The source starts on line 2."""
        path = tmp_path / f"m{len(list(tmp_path.glob('*.py')))}.py"
        path.write_text(HEAD + textwrap.dedent(source))
        task = TakeProfile(str(tmp_path), compile=compile, into=into, runs=1)
        outcome = workers.run(Job(task, Builder(str(path), "build"), execute=execute))
        assert outcome.error is None
        return outcome.fact(Profile)

    return take


def report(profile):
    return explain(SweepReport(points=[POINT]), profile, [], None)


@both_ways
@pytest.mark.parametrize("seed", range(6))
def test_nested_loops_each_get_their_own_rounds(either_profile, seed, request):
    # Tracebacks can count only a loop that has an operation of its own.
    argument = "jnp.cos(y)" if "tracebacks" in request.node.name else "y"
    rng = random.Random(seed)
    outer, inner, called = (rng.randint(3, 6) for _ in range(3))
    wrap, transform = rng.choice(["", "jax.jit", "jax.checkpoint"]), rng.choice(["", "jax.grad", "jax.vmap"])
    found = either_profile(f"""
        def step(y):
            for _ in range({called}):
                y = jnp.sin(y)
            return y
        step = {wrap}(step)
        def f(y):
            for _ in range({outer}):
                y = jnp.where(y > 0, y, 1.0)
                for _ in range({inner}):
                    y = step({argument})
            return y.sum()
        def build():
            return {transform}(f), (x,)
    """)
    rounds = {m.line: m.rounds for m in multipliers.find(Attribution(POINT, found)) if m.kind == "loop"}
    assert rounds == {3: called, 8: outer, 10: inner}


@pytest.mark.parametrize(
    ("body", "advised"),
    [
        ("y = jnp.tanh(y * x[0, i % 4])", "Use jax.lax.scan"),
        ("y = jnp.tanh(y + jax.tree.reduce(jnp.add, jax.tree.map(lambda n: jnp.ones(n).sum(), [*range(9)])))", "Use"),
        ("y = y + jnp.tanh(x * i)", "jax.vmap"),
        ("y = jnp.concatenate([jnp.tanh(y), y[:1]])", "Pad"),
    ],
)
@pytest.mark.parametrize("transform", ["", "jax.grad"])
@both_ways
def test_a_loops_remedy_follows_from_how_its_rounds_relate(either_profile, body, advised, transform):
    found = either_profile(f"""
        def f(y, x):
            for i in range(12):
                {body}
            return y.sum()
        def build():
            return {transform}(f), (x, x)
    """)
    (finding,) = report(found).findings
    assert (finding.code, finding.line, advised in finding.advice) == ("unrolled-loop", 3, True)


@both_ways
def test_a_short_loop_is_not_blamed_for_the_leaves_that_it_maps_over(either_profile):
    found = either_profile("""
        def f(tree):
            for _ in range(2):
                tree = jax.tree.map(jnp.sin, tree)
            return tree
        def build():
            return f, ([x] * 40,)
    """)
    assert {finding.code for finding in report(found).findings} <= {"many-leaves", "hot-spot"}


@pytest.mark.parametrize("either_profile", ["tracebacks"], indirect=True)
def test_rounds_that_tracebacks_cannot_tell_apart_name_both_loops(either_profile):
    found = either_profile("""
        def twice(y):
            for _ in range(2):
                y = jnp.sin(y)
            return y
        def f(y):
            for _ in range(20):
                y = twice(y)
            return y
        def build():
            return f, (x,)
    """)
    (finding,) = report(found).findings
    assert (finding.line, "40 times" in finding.message, ".py:7, which calls it" in finding.message) == (3, True, True)


def test_a_shared_function_counts_for_each_of_its_callers(profile):
    found = profile("""
        @jax.jit
        def shared(y):
            return jnp.sin(jnp.cos(y))
        def f(y):
            a = shared(y)
            return shared(a)
        def build():
            return f, (x,)
    """)
    chains = {tuple(frame.line for frame in chain.frames): chain.equations for chain in report(found).chains}
    assert {lines: count for lines, count in chains.items() if count} == {(6,): 1, (6, 4): 2, (7,): 1, (7, 4): 2}


def test_a_custom_derivative_is_charged_to_its_own_lines(profile):
    found = profile("""
        @jax.custom_vjp
        def g(y):
            return y
        def backward(_, seed):
            return (jnp.exp(jnp.sin(jnp.cos(seed))),)
        g.defvjp(lambda y: (y, None), backward)
        def build():
            return jax.grad(lambda y: g(y).sum()), (x,)
    """)
    assert next(line for line in report(found).lines if line.line == 6).equations == 3


@pytest.mark.parametrize(("update", "advised"), [("jnp.tanh(seed @ y)", "lax.scan"), ("seed + jnp.tanh(y)", "vmap")])
def test_a_loop_in_a_backward_rule_is_judged_like_any_other(profile, update, advised):
    found = profile(f"""
        g = jax.custom_vjp(lambda y: y)
        def backward(y, seed):
            for _ in range(20):
                seed = {update}
            return (seed,)
        g.defvjp(lambda y: (y, y), backward)
        def build():
            return jax.grad(lambda y: g(y).sum()), (x,)
    """)
    (finding,) = report(found).findings
    assert (finding.line, advised in finding.advice) == (4, True)


def test_an_unrolled_scan_counts_as_xla_receives_it(profile):
    found = profile("""
        def build():
            return (lambda y: jax.lax.scan(lambda c, _: (jnp.sin(c), None), y, length=50, unroll=20)[0]), (x,)
    """)
    assert (report(found).attributed.equations, report(found).attributed.operations) == (2, 1 + 20 + 10)


def test_recursion_inside_jax_is_named_by_the_function_that_the_user_called(profile):
    found = profile("""
        def build():
            return (lambda y: jax.lax.associative_scan(jnp.add, y)), (np.ones(1000, np.float32),)
    """)
    (finding,) = report(found).findings
    assert (finding.code, finding.line, "associative_scan" in finding.message) == ("unrolled-call", 3, True)


OPTAX = """
    import optax
    def build():
        tx = optax.adam(0.1)
        def step(params, state):
            with jax.named_scope("model"):
                params = jnp.sin(params)
            return tx.update(params, state)
        return step, (x, tx.init(x))
"""


def test_library_lines_and_the_optimizers_row_hold_what_the_users_line_calls(profile):
    found = report(profile(OPTAX))
    called = next(line for line in found.lines if line.line == 8).equations
    assert {line.package for line in found.library_lines if line.equations} == {"optax"}
    assert sum(line.equations for line in found.library_lines) == called > 10
    assert {module.path: module.equations for module in found.modules} == {"(optimizer)": called, "model": 1}
    assert sum(node.equations for node in found.calls) == called + 1
    assert all(node.parent is None or node.parent < n for n, node in enumerate(found.calls))


def test_into_makes_a_package_the_users_own(profile, monkeypatch):
    monkeypatch.setattr(ownership, "own", list(ownership.own))
    found = report(profile(OPTAX, into=("optax",)))
    assert "optax" not in {line.package for line in found.library_lines}
    assert found.lines[0].file.startswith("optax" + os.sep)


def test_into_an_absent_package_is_refused(cli, write, in_process):
    write("m.py", "def build():\n    return (lambda x: x + 1), (1.0,)\n")
    done = cli("explain m.py --into diffraxx")
    assert (done.status, "diffraxx" in done.err) == (2, True)


def test_a_function_that_is_all_a_librarys_has_a_costliest_line(profile):
    found = report(
        profile("""
        import optax
        def build():
            return optax.softmax_cross_entropy, (x, x)
    """)
    )
    assert found.lines == [] and found.costliest.function == "softmax_cross_entropy"
    assert [(f.code, f.file) for f in found.findings] == [("hot-spot", found.costliest.file)]


def test_each_captured_array_is_named_with_the_line_that_captures_it(profile):
    found = profile("""
        rng = np.random.default_rng(0)
        WEIGHTS = rng.random((16, 500))
        class Index:
            def __init__(self):
                self.table = jnp.asarray(rng.random((100, 16), np.float32))
            def rank(self, query):
                best = jnp.sort(self.table, axis=1) @ query
                return best.min() * (query @ WEIGHTS)
        def build():
            return Index().rank, (np.ones(16, np.float32),)
    """)
    assert [(c.name, c.at.line, c.bytes) for c in found.captures] == [("WEIGHTS", 9, 32_000), ("self.table", 8, 6400)]
    folded = max(Attribution(POINT, found).sites, key=lambda site: site.foldable)
    assert (folded.shown.line, found.captures[folded.capture].name) == (8, "self.table")


def test_a_short_scan_that_holds_the_slowest_kernel_is_tried_unrolled(profile, monkeypatch):
    monkeypatch.setattr(profiler, "execution_dominates", lambda *_: True)  # No clock decides.
    source = """
        def f(m):
            return jax.lax.scan(lambda c, _: (c @ c, None), m, length=3)[0]
        def build():
            return f, (np.eye(300, dtype=np.float32),)
    """
    trial = profile(source, compile=True, execute=True).unrolled
    assert (trial.line, trial.rounds) == (3, 3)


def test_rounds_that_only_hand_a_key_on_are_independent(profile):
    found = profile("""
        def f(x, key):
            draws = []
            for _ in range(20):
                key, new = jax.random.split(key)
                draws.append(x * jax.random.normal(new))
            return draws
        build = lambda: (f, (x, jax.random.PRNGKey(0)))
    """)
    assert max(site.depths for site in found.sites) <= 2


@pytest.mark.parametrize(("carried", "advised"), [("x", "do not wait"), ("ys[-1]", "jax.lax.scan to")])
def test_a_chain_inside_one_round_does_not_make_the_rounds_sequential(profile, carried, advised):
    found = profile(f"""
        inner = jax.jit(lambda y: {"jnp.sin(" * 12}y{")" * 12})
        def f(x):
            ys = [x]
            for n in range(16):
                ys.append(inner({carried} * n))
            return ys
        build = lambda: (f, (x,))
    """)
    assert advised in report(found).findings[0].advice


@pytest.mark.parametrize(("errors", "codes"), [("all_checks", ["checkify-checks"]), ("user_checks", [])])
def test_checkifys_tests_are_told_from_the_work_that_they_test(profile, errors, codes):
    found = profile(f"""
        from jax.experimental import checkify
        def f(x):
            return jnp.log(x) / jnp.sin(x) * jnp.exp(x)
        build = lambda: (checkify.checkify(f, errors=checkify.{errors}), (x,))
    """)
    assert [(f.code, f.line) for f in report(found).findings if f.code != "hot-spot"] == [(code, 5) for code in codes]


def test_a_map_over_a_pytree_is_named_and_not_the_function_that_it_maps(profile):
    found = profile("""
        def miss(leaf):
            return jnp.mean(jnp.tanh(leaf @ leaf) ** 2)
        def f(tree):
            return jax.tree.map(lambda leaf: miss(leaf), tree)
        build = lambda: (f, ([x] * 40,))
    """)
    (finding,) = report(found).findings
    assert (finding.code, finding.line, "40 leaves" in finding.message) == ("many-leaves", 5, True)
    assert "jax.vmap" in finding.advice


def test_closures_that_call_each_other_are_call_sites_and_no_recursion(profile):
    found = profile("""
        def thrice(inner):
            def outer(y):
                y = inner(y)
                y = inner(y)
                return inner(y)
            return outer
        build = lambda: (thrice(thrice(thrice(lambda y: jnp.tanh(jnp.cos(y))))), (x,))
    """)
    (finding,) = report(found).findings
    assert (finding.code, finding.line in (4, 5, 6)) == ("repeated-calls", True)
    assert "lines 4, 5 and 6 are nested 3 deep, and multiply into about 27 copies" in finding.message


@pytest.mark.parametrize("wrap", ["", "jax.jit"])
def test_the_call_sites_of_different_functions_multiply(profile, wrap):
    found = profile(f"""
        leaf = {wrap}(lambda y: jnp.tanh(jnp.cos(y)))
        def low(y):
            y = leaf(y)
            return leaf(y)
        def middle(y):
            y = low(y)
            return low(y)
        def top(y):
            y = middle(y)
            y = middle(y)
            return middle(y)
        build = lambda: (top, (x,))
    """)
    (finding,) = report(found).findings
    assert (finding.code, finding.line, "about 12 copies" in finding.message) == ("repeated-calls", 10, True)
