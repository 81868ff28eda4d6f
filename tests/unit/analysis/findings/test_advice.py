"""Advice is ranked by its saving, is given once for each cause, and is only for code that the user owns."""

import dataclasses

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxlat.analysis.findings import one_for_each_cause, profiles, scripts
from jaxlat.analysis.findings.scripts.case import ScriptCase
from jaxlat.protocol.profile import Capture, Inputs
from jaxlat.protocol.records import Counts, Evidence, Kernel
from jaxlat.protocol.script_events import HostCallback
from jaxlat.schema.report import Finding
from jaxlat.schema.script_run import CapturedProgram
from jaxlat.schema.wall_time import BusyLine
from jaxlat.schema.watch import Operation, Recompile, WatchedProgram
from support.evidence import called, case, frame, library, site
from support.findings import eager, outlook, spread

FINDINGS = st.builds(
    Finding,
    code=st.sampled_from("ab"),
    message=st.just("It is slow."),
    advice=st.sampled_from(["Do this.", "Do that."]),
    seconds=st.none() | st.integers(1, 50).map(float),
    file=st.just("m.py"),
    line=st.integers(1, 4),
    remedy=st.sampled_from(["", "jit"]),
)


@given(st.lists(FINDINGS, max_size=12))
def test_merging_keeps_every_second_and_puts_the_largest_saving_first(findings):
    merged = one_for_each_cause(findings)
    seconds = [finding.seconds or 0 for finding in merged]
    assert seconds == sorted(seconds, reverse=True)
    assert sum(seconds) == sum(finding.seconds or 0 for finding in findings)
    assert one_for_each_cause(merged) == merged


def test_one_cause_on_several_lines_is_one_finding():
    lines = [eager(Operation(name="add", compiles=20, seconds=n)).model_copy(update={"line": n}) for n in (2, 7, 4)]
    (finding,) = scripts.find(ScriptCase(lines))
    assert (finding.line, finding.seconds) == (7, 13) and "lines 2 and 4" in finding.message


# The persistent cache

CHECKS = HostCallback("s.py", 11, "equinox/_errors.py", "diffrax")


def kept_out(*callbacks, seconds=8.0, storable=2.0, state="off"):
    program = WatchedProgram(name="solve", compiles=1, callbacks=list(callbacks), unstorable_seconds=seconds)
    return scripts.find(ScriptCase([program], outlook=outlook(storable, state)))


def test_a_librarys_callback_gets_its_owner_its_line_and_its_switch():
    (finding,) = kept_out(CHECKS)
    assert (finding.code, finding.line, finding.seconds) == ("cache-not-stored", 11, pytest.approx(9))
    assert "equinox's run-time checks" in finding.message and "through diffrax" in finding.message
    assert all(words in finding.advice for words in ("EQX_ON_ERROR=nan", "NaN", "JAX_COMPILATION_CACHE_DIR"))
    assert "print" not in finding.advice


def test_every_callback_of_a_program_must_go():
    (finding,) = kept_out(CHECKS, HostCallback("s.py", 4, debugs=True))
    assert finding.line == 4 and "print them outside" in finding.advice and "EQX_ON_ERROR" in finding.advice


def test_programs_that_share_a_callbacks_owner_get_one_finding_with_every_switch():
    verbose = HostCallback("s.py", 30, "optimistix/_misc.py")
    lists = [CHECKS], [verbose, CHECKS]
    programs = [WatchedProgram(name="solve", callbacks=callbacks, unstorable_seconds=5) for callbacks in lists]
    (finding,) = scripts.find(ScriptCase(programs, outlook=outlook(0)))
    assert finding.seconds == 9 and "EQX_ON_ERROR" in finding.advice and "verbose=False" in finding.advice


def test_no_switch_is_advised_while_an_unknown_callback_would_stay():
    (finding,) = kept_out(CHECKS, HostCallback("s.py", 4, "strange/core.py", "strange"))
    assert "strange" in finding.message and "EQX_ON_ERROR" not in finding.advice


def test_a_slight_callback_does_not_stand_in_the_caches_way():
    (finding,) = kept_out(CHECKS, seconds=0.6, storable=20)
    assert (finding.code, finding.seconds) == ("cache-off", 18) and "600 ms" in finding.message


@pytest.mark.parametrize("state", ["on", "refused"])
def test_the_cache_is_not_advised_to_one_who_has_decided(state):
    assert kept_out(seconds=0, storable=20, state=state) == []


# What happens inside a library


@pytest.mark.parametrize(
    ("entry", "advised"),
    [
        ("jaxley/integrate.py", ["with jax.jit"]),
        ("diffrax/_integrate.py", ["with eqx.filter_jit"]),
        ("strange/core.py", ["does not know whether strange can be traced"]),
        ("jaxley/connect.py", []),
        ("numpyro/infer/mcmc.py", []),
    ],
)
@pytest.mark.parametrize("dispatch", [0.0, 9.0])
def test_a_librarys_eager_operations_get_a_jit_only_if_it_allows_one(entry, advised, dispatch):
    operation = Operation(name="concatenate", compiles=30, seconds=3, shapes=30, library=entry.partition("/")[0])
    busy = BusyLine(name="dispatch", seconds=dispatch, file="s.py", line=20, how="operations", entry=entry)
    found = scripts.find(ScriptCase([eager(operation).model_copy(update={"entry": entry})], [busy], 20))
    assert all(words in finding.advice for words, finding in zip(advised, found, strict=True))
    assert not any("NumPy" in finding.advice or "pad" in finding.advice for finding in found)


@pytest.mark.parametrize("operation", [{"compiles": 1, "seconds": 4}, {"compiles": 30, "seconds": 3, "shapes": 30}])
@pytest.mark.parametrize("transformed", [False, True])
def test_numpy_is_not_advised_where_it_would_be_given_a_tracer(operation, transformed):
    found = scripts.find(ScriptCase([eager(Operation(name="expm", transformed=transformed, **operation))]))
    assert any("NumPy" in finding.advice for finding in found) != transformed


def test_no_jit_is_advised_for_what_runs_while_a_jit_is_traced():
    line = eager(Operation(name="add", compiles=30, seconds=3)).model_copy(update={"while_tracing": True})
    assert scripts.find(ScriptCase([line])) == []


@pytest.mark.parametrize(
    ("maker", "compiles", "count", "advised"),
    [("numpyro", 1, 1, []), ("numpyro", 2, 1, []), ("keras", 2, 1, ["batch_size"]), ("strange", 9, 8, ["cannot see"])],
)
def test_a_librarys_own_shapes_are_not_for_the_user_to_pad(maker, compiles, count, advised):
    again = Recompile(cause="shape", argument="p", count=count, seconds=1)
    found = scripts.find(ScriptCase([WatchedProgram(name="f", library=maker, compiles=compiles, recompiles=[again])]))
    assert all(words in finding.advice for words, finding in zip(advised, found, strict=True))


def test_one_jit_is_the_one_cure_for_all_that_a_library_remakes_under_a_line():
    def remade(name, **fields):
        again = Recompile(cause="new-function", count=9, seconds=5, file="s.py", line=7, **fields)
        return WatchedProgram(name=name, library="jaxopt", entry="jaxopt/_src/base.py", recompiles=[again])

    (finding,) = scripts.find(ScriptCase([remade("while"), remade("update", detail="new-object", holder="Solver")]))
    assert (finding.seconds, "jit that once" in finding.advice) == (10, True)


def test_shapes_that_differ_inside_a_library_do_not_make_the_users_rounds_differ():
    chain = frame(5, 4), called(library("mujoco/forward.py"), rounds=10), called(rounds=8)
    (finding,) = spread(site(*chain, equations=80, depths=10, shapes=20), site(*chain[:2], equations=900, depths=10))
    assert "Use jax.lax.scan" in finding.advice


@pytest.mark.parametrize(("package", "codes"), [("mujoco", []), ("pandas", ["tracing-python"])])
def test_a_librarys_own_python_is_not_for_the_user_to_move(package, codes):
    slow = site(3, library(f"{package}/scan.py"), library("numpy/core.py"), trace=2.0)
    found = profiles.find(case(slow, trace=2.0, compile=0.1))
    assert [finding.code for finding in found if finding.seconds] == codes


def test_a_solvers_own_derivatives_are_not_nested_by_the_user():
    found = spread(site(15, library("diffrax/_adjoint.py"), called(), equations=1000, derivatives=4))
    assert "nested-derivatives" not in [finding.code for finding in found]


def test_a_librarys_own_pytree_is_not_for_the_user_to_flatten():
    leaves = {"counts": Counts(argument_leaves=150), "evidence": Evidence(leaves_by_argument={"data": 150})}
    chain = 7, library("mujoco/forward.py"), called(), called(rounds=150, how="leaves")
    assert spread(site(*chain, equations=1000), found={"inputs": Inputs(150, 0, 60)}, **leaves) == []


@pytest.mark.parametrize(("function", "advised"), [("sort", "pass the result"), ("repeat", "np.repeat(np.arange")])
def test_counts_that_fix_a_shape_are_never_to_be_passed(function, advised):
    folded = site(10, library("jax/numpy.py", function), equations=1, foldable=10, folding=3.0, capture=0)
    found = {"captures": (Capture("i32[9000000]", 36_000_000, name="members"),), "seconds_a_byte": 1e-7}
    findings = profiles.find(case(folded, passes={"constant_folding": 3.0}, found=found))
    assert advised in findings[0].advice and "members" in findings[0].advice
    assert (function == "repeat") == all("argument" not in finding.advice for finding in findings)


# Call sites


def calls(*lines, elements=lambda line: 64, compile=4.0):
    sites = (site(line, frame(3, function="slope"), called(), equations=500, elements=elements(line)) for line in lines)
    return profiles.find(case(*sites, compile=compile))


def test_four_calls_in_a_row_are_named_if_they_are_most_of_a_slow_program():
    (finding,) = calls(20, 21, 22, 23, compile=2)
    assert (finding.code, finding.line) == ("repeated-calls", 20) and "lines 20, 21, 22 and 23" in finding.message
    assert finding.seconds == pytest.approx(2.2 * 3 / 4)
    assert calls(20, 21, 22, 23, compile=0.6) == []


def test_calls_on_arrays_of_different_sizes_cannot_be_one_loop():
    assert "repeated-calls" not in [finding.code for finding in calls(*range(20, 32), elements=lambda line: line)]


@pytest.mark.parametrize("offers_fix", [True, False])
def test_fix_is_mentioned_only_where_it_will_try(offers_fix):
    loop = case(site(frame(5, 4), called(rounds=50), equations=1000, depths=50))
    in_script = CapturedProgram(id="f", name="f", own_jit=True)
    (finding,) = profiles.find(dataclasses.replace(loop, in_script=in_script, offers_fix=offers_fix))
    assert ("jaxlat fix" in finding.advice) == offers_fix


@pytest.mark.parametrize(("instructions", "is_xlas"), [(54, True), (4000, False)])
def test_a_small_kernel_that_dominates_a_large_program_is_sent_to_shrink(instructions, is_xlas):
    sites = site(10, equations=14, kernels=3.0), site(11, equations=2000, kernels=0.5)
    kernel = Kernel("fusion.1", 3.0, "m.py", 10, instructions)
    found = profiles.find(case(*sites, passes={"LLVM": 3.5}, kernels=[kernel]))
    sent = [(finding.code, finding.line) for finding in found if "jaxlat shrink" in finding.advice]
    assert sent == ([("dominant-kernel", 10)] if is_xlas else [])
