import ast
from pathlib import Path

import pytest

import jaxlat
from jaxlat.analysis.findings import points, profiles, scripts
from jaxlat.analysis.findings.scripts.case import ScriptCase
from jaxlat.protocol.records import Kernel
from jaxlat.schema.report import Seconds
from jaxlat.schema.wall_time import BusyLine
from jaxlat.schema.watch import Operation, Recompile, WatchedProgram
from support.evidence import called, case, frame, library, point, site
from support.findings import EXAMPLES, eager, spread

SOURCE = Path(jaxlat.__file__).parent


@pytest.mark.parametrize("code", EXAMPLES)
def test_evidence_gets_its_finding_alone_at_its_line(code):
    (finding,) = EXAMPLES[code].hit()
    assert (finding.code, finding.line) == (code, EXAMPLES[code].line)
    assert finding.message and finding.advice.endswith(".")


@pytest.mark.parametrize("code", EXAMPLES)
def test_a_near_miss_stays_quiet(code):
    assert code not in [finding.code for finding in EXAMPLES[code].miss()]


def test_every_finding_is_made_in_one_home_and_has_an_example():
    for path in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Finding":
                assert path.is_relative_to(SOURCE / "analysis" / "findings")
                (code,) = (keyword.value for keyword in node.keywords if keyword.arg == "code")
                assert not isinstance(code, ast.Constant) or code.value in EXAMPLES


def test_what_many_points_share_is_one_finding_of_the_costliest():
    slow = [point(id=f"p{build}", seconds=Seconds(build=build, compile=1)) for build in (3, 9, 5)]
    (finding,) = points.find(slow)
    assert (finding.seconds, finding.points) == (9, ["p9", "p5", "p3"])


def test_a_line_that_runs_op_by_op_gets_one_finding_with_what_its_advice_saves():
    small = Operation(name="add", compiles=20, seconds=0.4, file="s.py", line=3)
    line = eager(Operation(name="_uniform", compiles=1, seconds=4.0, file="s.py", line=9), small)
    assert [(f.code, f.line, f.seconds) for f in scripts.find(ScriptCase([line]))] == [("costly-operation", 9, 4.0)]
    assert line.title == "op-by-op (_uniform)"


@pytest.mark.parametrize(("name", "advised"), [("conv", "jax.jit(model.init)"), ("_uniform", "persistent cache")])
def test_an_initialiser_is_one_finding_with_the_remedy_for_its_cost(name, advised):
    draws = (Operation(name=name, compiles=1, seconds=1.0, file="s.py", line=n) for n in range(12))
    (finding,) = scripts.find(ScriptCase([eager(*draws).model_copy(update={"initialiser": "flax.linen"})]))
    assert (finding.code, finding.seconds, advised in finding.advice) == ("op-by-op", 12, True)


@pytest.mark.parametrize(("shapes", "advised"), [(30, "NumPy"), (1, "jax.jit")])
def test_a_jit_is_not_advised_where_eager_shapes_change(shapes, advised):
    (finding,) = scripts.find(
        ScriptCase([eager(Operation(name="concatenate", compiles=30, seconds=0.6, shapes=shapes))])
    )
    assert advised in finding.advice


@pytest.mark.parametrize(("detail", "advised"), [(None, "device_put"), ("resharded", "out_shardings")])
def test_a_change_of_sharding_gets_the_remedy_that_suits(detail, advised):
    again = Recompile(cause="placement", argument="w", detail=detail, count=1, seconds=1)
    (finding,) = scripts.find(ScriptCase([WatchedProgram(name="step", recompiles=[again])]))
    assert advised in finding.advice


@pytest.mark.parametrize(("shapes", "codes"), [(1, ["op-by-op"]), (8, [])])
def test_a_librarys_eager_loop_that_compiles_again_for_the_same_shapes_wants_a_jit(shapes, codes):
    found = scripts.find(ScriptCase([eager(Operation(name="while", compiles=8, seconds=8, shapes=shapes))]))
    assert [finding.code for finding in found] == codes


def test_arguments_that_change_in_one_way_at_one_line_are_one_finding():
    again = [Recompile(cause="weak-type", argument=name, count=1, seconds=1, line=4) for name in ("a", "b")]
    (finding,) = scripts.find(ScriptCase([WatchedProgram(name="step", recompiles=again)]))
    assert (finding.seconds, finding.message) == (2, "step, 2 times: a changed; likewise b")


def test_a_line_with_a_cause_is_no_hot_spot_as_well():
    repeated = site(frame(5, 4), called(rounds=50), equations=1000, kernels=1.5)
    fused = site(frame(5, 4), called(), equations=1, kernels=2.5)
    found = profiles.find(case(repeated, fused, passes={"LLVM": 4}, kernels=[Kernel("fusion", 2.5)]))
    assert [finding.code for finding in found] == ["unrolled-loop"]


@pytest.mark.parametrize(("outer", "inner", "line"), [(40, 10, 4), (3, 40, 5)])
def test_of_nested_loops_the_one_that_saves_most_is_named(outer, inner, line):
    sites = (
        site(frame(7, 4), called(rounds=outer), equations=outer),
        site(frame(6, 4, 5), called(rounds=outer * inner), equations=10 * outer * inner),
    )
    assert [(f.code, f.line) for f in profiles.find(case(*sites))] == [("unrolled-loop", line)]


def test_a_librarys_loop_over_different_layers_is_no_repeated_block():
    chain = 8, library("keras/function.py", "__call__"), called(library("keras/layer.py", "__call__"), rounds=24)
    alike = [site(*chain, called(), equations=960, depths=24)]
    different = [site(*chain, library(f"keras/kind{n}.py"), called(), equations=8, shapes=2) for n in range(120)]
    assert [[f.code for f in spread(*sites)] for sites in (alike, different)] == [["repeated-block"], []]


@pytest.mark.parametrize(("depths", "advised"), [(1, "numpyro.plate"), (50, "control_flow.scan")])
def test_a_loop_of_sample_sites_gets_numpyros_own_remedy(depths, advised):
    chain = frame(5, 4), called(library("numpyro/primitives.py"), rounds=50), called()
    (finding,) = spread(site(*chain, equations=1000, depths=depths))
    assert advised in finding.advice


@pytest.mark.parametrize(("seconds", "code"), [(20, "library-part"), (2, "hot-spot")])
def test_another_numerical_method_is_advised_only_where_it_costs_much(seconds, code):
    solver = called(library("diffrax/_solver/runge_kutta.py"), part="Kvaerno5", argument="solver")
    inner = called(library("optimistix/_root_find.py"), part="root_find")
    assert [f.code for f in spread(site(10, solver, inner, called(), equations=5000), compile=seconds)] == [code]


def test_a_library_that_remakes_its_functions_gets_one_finding_for_the_line():
    again = Recompile(cause="new-function", count=3, seconds=9, file="s.py", line=20)
    loop = WatchedProgram(name="loop", library="numpyro", recompiles=[again])
    (finding,) = scripts.find(ScriptCase([loop, eager(Operation(name="add", compiles=99, seconds=6))]))
    assert (finding.code, finding.seconds, finding.advice[:13]) == ("recompile-new-function", 15, "numpyro makes")


@pytest.mark.parametrize(("dispatch", "seconds"), [(3.0, 3.5), (0.1, 0.5)])
def test_a_cost_on_every_call_is_priced_for_the_whole_run(dispatch, seconds):
    busy = BusyLine(name="dispatch", seconds=dispatch, file="s.py", line=20, how="derivative")
    line = eager(Operation(name="add", compiles=30, seconds=0.5))
    (finding,) = scripts.find(ScriptCase([line], [busy], wall_seconds=6.0))
    assert (finding.code, finding.seconds, "jax.grad" in finding.advice) == ("op-by-op", seconds, seconds > 1)
