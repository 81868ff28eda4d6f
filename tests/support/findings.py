"""For every finding's code: evidence that means it, the line that it then names, and a near miss that does not."""

import typing
from collections.abc import Callable
from typing import NamedTuple

from jaxlat.analysis.findings import merged_parts, points, profiles, regressions, scripts
from jaxlat.analysis.findings.scripts import cache_misses
from jaxlat.analysis.findings.scripts.case import ScriptCase
from jaxlat.protocol.outline import Outline, ProgramOutline, Setting, digest
from jaxlat.protocol.profile import RunProfile
from jaxlat.protocol.records import (
    Constant,
    Counts,
    Environment,
    Evidence,
    Failure,
    Import,
    Kernel,
    Location,
    Memory,
    Result,
)
from jaxlat.protocol.script_events import Cause, HostCallback, SettingCost
from jaxlat.schema.compare import Comparison
from jaxlat.schema.report import Sample, Seconds, Settings, Shard, SweepReport
from jaxlat.schema.wall_time import BusyLine, CacheOutlook
from jaxlat.schema.watch import CacheMiss, Operation, Recompile, WatchedProgram
from support.evidence import called, case, frame, library, point, sampled, site


class Example(NamedTuple):
    findings: Callable
    meant: object
    near: object
    line: int | None

    def hit(self):
        return list(self.findings(self.meant))

    def miss(self):
        return list(self.findings(self.near))


EXAMPLES = {}


def example(code, meant, near, line=None):
    """The decorated function gives the findings for a value: `meant` or `near`."""
    return lambda findings: EXAMPLES.setdefault(code, Example(findings, meant, near, line))


# A measured point


@example("does-not-fit", 8_000_000_001, 8_000_000_000)
def _(needed):
    return points.find([point(memory=Memory(needed=needed), evidence=Evidence(usable_memory=8_000_000_000))])


@example("unused-devices", 1, 4)
def _(used):
    return points.find([point(settings=Settings(devices=4), evidence=Evidence(devices_used=used))])


@example("empty-gradient", "pullback", "forward")
def _(mode):
    return points.find([point(mode=mode, counts=Counts(parameters=0))])


@example("zero-gradient", "zero", "ok")
def _(state):
    return points.find([point(result=Result(gradient=state, gradient_norm=0 if state == "zero" else 1e-30))])


@example("non-finite-gradient", "not-finite", "ok")
def _(state):
    return points.find([point(result=Result(gradient=state))])


@example("non-finite-loss", False, None)
def _(finite):
    return points.find([point(result=Result(loss_is_finite=finite))])


@example("captured-constants", 100_000, 99_000, line=7)
def _(size):
    largest = Constant(type="f32[25000]", bytes=size, file="m.py", line=7)
    return points.find([point(counts=Counts(constant_bytes=size), evidence=Evidence(largest_constant=largest))])


@example("slow-build", 2.0, 6.0)
def _(compile):
    return points.find([point(seconds=Seconds(build=5, trace=0.1, lower=0.1, compile=compile))])


@example("import-in-trace", 0.4, 0.01, line=3)
def _(seconds):
    imported = Import(module="scipy", seconds=seconds, file="m.py", line=3)
    return points.find([point(evidence=Evidence(trace_imports=[imported]))])


@example("noisy", 1.0, 0.01)
def _(scale):
    return points.find([sampled(*({"compile": scale * factor} for factor in (1, 1.1, 2)))])


@example("cache-missed", "warm", "cold")
def _(cache):
    return points.find([point(settings=Settings(cache=cache), samples=[Sample(cache_hits=1), Sample(cache_hits=0)])])


@example("code-changed", {"a", "b"}, {"a"})
def _(digests):
    return points.find_edited_files({"/m.py": digests, "/other.py": {"c"}})


# Comparisons and merged reports


@example("regression", "regressed", "inconclusive")
def _(verdict):
    return regressions.find(point(), [Comparison(point="p", metric="compile", before=1, after=2, verdict=verdict)])


@example("newly-failing", "regressed", "unchanged", line=9)
def _(verdict):
    failed = point(status="timeout", error=Failure(message="Too slow.", file="m.py", line=9))
    return regressions.find(failed, [Comparison(point="p", metric="status", verdict=verdict)])


@example("missing-shard", 3, 2)
def _(parts):
    return merged_parts.missing(
        [(f"{k}.json", SweepReport(shard=Shard(part=k, parts=parts, plan="x"))) for k in (1, 2)]
    )


@example("unlike-machines", {"cpu": "Other"}, {"load": 3.0})
def _(difference):
    environments = Environment(cpu="One"), Environment(**{"cpu": "One"} | difference)
    return merged_parts.unlike(
        [("r", SweepReport(environments=[e], points=[point(environment=0)])) for e in environments]
    )


def two_reports(digest, shards):
    parts = [Shard(part=part, parts=2, plan="x") if shards else None for part in (1, 2)]
    files = [{"/a/m.py": "same", "/a/only_here.py": "x"}, {"/b/m.py": digest}]
    return [("r", SweepReport(points=[point()], files=f, shard=part)) for f, part in zip(files, parts, strict=True)]


@example("unlike-shards", "edited", "same")
def _(digest):
    return merged_parts.unlike_programs(two_reports(digest, shards=True))


@example("unlike-programs", "edited", "same")
def _(digest):
    return merged_parts.unlike_programs(two_reports(digest, shards=False))


# A watched script

for cause in typing.get_args(Cause):

    @example(f"recompile-{cause}", 1, 0, line=12)
    def _(count, cause=cause):
        again = [Recompile(cause=cause, argument="x", count=1, seconds=0.1, file="s.py", line=12)] * count
        return scripts.find(ScriptCase([WatchedProgram(name="step", compiles=2, recompiles=again)]))

    @example(f"reload-{cause}", 1, 0, line=12)
    def _(count, cause=cause):
        again = [Recompile(cause=cause, argument="x", count=3, seconds=0.01, file="s.py", line=12)] * count
        return scripts.find(ScriptCase([WatchedProgram(name="step", cache_hits=4, reloads=again)]))


def eager(*operations):
    compiles, seconds = sum(op.compiles for op in operations), sum(op.seconds for op in operations)
    fields = {"name": "op-by-op", "eager": True, "file": "s.py", "line": 20, "operations": list(operations)}
    return WatchedProgram(compiles=compiles, seconds=seconds, **fields)


@example("op-by-op", 20, 5, line=20)
def _(compiles):
    return scripts.find(ScriptCase([eager(Operation(name="add", compiles=compiles, seconds=0.4, file="s.py", line=3))]))


@example("costly-operation", 4.0, 0.2, line=9)
def _(seconds):
    return scripts.find(
        ScriptCase([eager(Operation(name="_uniform", compiles=1, seconds=seconds, file="s.py", line=9))])
    )


@example("call-overhead", 3.0, 0.5, line=32)
def _(seconds):
    busy = BusyLine(name="dispatch", seconds=seconds, file="s.py", line=32, how="wrapper", library="flax")
    return scripts.find(ScriptCase([], [busy], wall_seconds=10.0))


@example("cache-not-stored", "host-callback", "too-quick", line=5)
def _(reason):
    kept_out = {"callbacks": [HostCallback("s.py", 5)], "unstorable_seconds": 0.1} if reason == "host-callback" else {}
    miss = CacheMiss(not_stored=reason, count=1, seconds=0.1)
    return scripts.find(ScriptCase([WatchedProgram(name="step", cache_misses=[miss], **kept_out)]))


def outlook(seconds, state="off"):
    return CacheOutlook(saves_seconds=seconds, quick_seconds=0, unstorable_seconds=0, remaining_seconds=1, state=state)


@example("cache-off", 10.0, 1.0)
def _(seconds):
    return scripts.find(ScriptCase([WatchedProgram(name="step", compiles=1)], outlook=outlook(seconds)))


@example("costly-setting", 5.0, 0.05, line=10)
def _(seconds):
    """The operations would get a finding of their own, but they are in a jit already."""
    line = eager(Operation(name="add", compiles=40, seconds=seconds))
    cost = SettingCost("jax_disable_jit", Location("s.py", 10), seconds)
    return scripts.find(ScriptCase([line], settings={cost.name: cost}))


@example("cache-key-changed", "stored", "hit", line=9)
def _(cache):
    def run(release, state):
        settings = {"jaxlib": Setting(digest(release), release)}
        return Outline(
            (ProgramOutline("step", call=Location("s.py", 9), settings=settings, cache=state, cache_key=release),)
        )

    return cache_misses.check(run("0.10.2", cache), [run("0.10.1", "stored")])


# A profile


def spread(*sites, **fields):
    """The findings for these sites, in a program whose other lines keep any one from being a hot spot."""
    others = (site(line, equations=1000) for line in (90, 91))
    return profiles.find(case(*sites, *others, **fields))


@example("unrolled-loop", 50, 2, line=4)
def _(rounds):
    return spread(site(frame(5, 4), called(rounds=rounds), equations=1000, depths=rounds))


@example("python-iteration", 1500, 4, line=5)
def _(rounds):
    return spread(site(frame(5, builtin="sum"), called(rounds=rounds), equations=1000))


@example("repeated-block", 24, 2, line=8)
def _(layers):
    chain = 8, library("flax/combinators.py"), called(3, rounds=layers), called()
    return spread(*(site(*chain, module=f"Net/{i}", equations=40, depths=layers) for i in range(layers)))


@example("repeated-calls", 12, 2, line=20)
def _(callers):
    return spread(*(site(20 + i, frame(3, function="block"), called(), equations=90) for i in range(callers)))


@example("recursion", 60, 4, line=7)
def _(calls):
    return spread(site(7, called(8, rounds=calls, how="recursion"), called(), equations=1000))


@example("many-branches", 40, 3, line=17)
def _(count):
    return spread(site(17, called(), called(rounds=count, how="alike-branches"), 8, called(), equations=1000))


@example("scan-unroll", 100, 2, line=12)
def _(copies):
    return spread(site(12, called(), called(rounds=copies, how="unroll"), 4, equations=10, operations=10 * copies))


@example("unrolled-call", 500, 10, line=6)
def _(pieces):
    return spread(site(6, called(), called(rounds=pieces, via="block"), equations=1000))


@example("indexed-updates", 1, 60, line=6)
def _(depths):
    """Updates whose values depend on those before cannot be made at once."""
    return spread(site(frame(6, 5), called(rounds=60), equations=1000, updates=60, depths=depths))


@example("folded-constant", 3.0, 0.1, line=10)
def _(seconds):
    sites = site(10, equations=1, foldable=10, folding=seconds), site(11, equations=9, foldable=1e6)
    return profiles.find(case(*sites, passes={"constant_folding": seconds}))


@example("many-leaves", 200, 20, line=7)
def _(leaves):
    arguments = {"counts": Counts(argument_leaves=leaves), "evidence": Evidence(leaves_by_argument={"0": leaves})}
    return spread(site(7, called(), called(rounds=leaves, how="leaves"), equations=1000), **arguments)


@example("checkify-checks", 3000, 30, line=44)
def _(equations):
    return spread(site(5, equations=equations, check=True), found={"checkify": Location("m.py", 44)})


@example("nested-derivatives", 4, 2, line=15)
def _(depth):
    return spread(site(15, library("jax/api.py", "grad_f"), 2, equations=1000, derivatives=depth))


@example("dominant-kernel", 14, 14_000, line=10)
def _(equations):
    """XLA is to blame only for a small program."""
    kernel = Kernel("fusion.1", 3.0, "m.py", 10)
    return profiles.find(case(site(10, equations=equations, kernels=3.0), passes={"LLVM": 3.5}, kernels=[kernel]))


@example("dominant-pass", "algsimp", "LLVM", line=10)
def _(name):
    return profiles.find(case(site(10, equations=14), site(11, equations=2), passes={name: 3.0}))


@example("autotuning", 3.5, 0.3, line=12)
def _(seconds):
    loop = site(frame(10, 9), called(rounds=50), equations=500, kernels=0.1, autotuning=0.2 * seconds)
    found = profiles.find(case(loop, site(12, equations=1, autotuning=0.7 * seconds), passes={"autotuning": seconds}))
    assert ("unrolled-loop" in {finding.code for finding in found}) == (seconds < 1)
    return found


@example("hot-spot", 5000, 1000, line=10)
def _(equations):
    return spread(site(10, called(), equations=equations))


@example("library-part", "optimistix/_root_find.py", "diffrax/_solver/runge_kutta.py", line=10)
def _(inner):
    solver = called(library("diffrax/_solver/runge_kutta.py"), part="Kvaerno5", argument="solver")
    return spread(site(10, solver, called(library(inner), part="root_find"), called(), equations=5000), compile=20)


@example("tracing-python", 2.0, 0.1, line=3)
def _(seconds):
    return profiles.find(case(site(3, trace=seconds), site(trace=2.0 - seconds), trace=2.0, compile=0.1))


@example("tracing-imports", 2.0, 0.1, line=3)
def _(seconds):
    return profiles.find(case(site(3, trace=2.0, import_seconds=seconds), trace=2.0, compile=0.1))


@example("execution-dominates", 3.0, 0.5, line=7)
def _(run):
    ran = RunProfile(run, (Kernel("dot.1", run, "m.py", 7),))
    return profiles.find(case(site(7, equations=5, run=run), run=run, found={"run": ran}))
