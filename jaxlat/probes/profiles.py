"""Probes of what `explain` reads: where equations come from, and what XLA says of a compile and a run."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxlat.compiles import spans
from jaxlat.compiles.hlo import HloModule
from jaxlat.compiles.site_index import SiteIndex
from jaxlat.jax_compat import internals, jaxprs, provenance, xla_output
from jaxlat.probes.expecting import X, expect, functions_called_by
from jaxlat.protocol.entry import WORKERS_LOG
from jaxlat.protocol.profile import EMISSION, LLVM, Profile
from jaxlat.worker.process.xla_log import XlaLog
from jaxlat.worker.profiling import constants, tracebacks
from jaxlat.worker.profiling.call_tree import CallTree
from jaxlat.worker.profiling.python_side import PythonSide
from jaxlat.worker.profiling.recording import Recording
from jaxlat.worker.profiling.source_text import SourceText


def _profile_of(function: Callable[[Any], Any]) -> tuple[Profile, Any, str]:
    """Returns the profile of its equations, its jaxpr, and its lowered text with their names."""
    tree = CallTree()
    python = PythonSide(tree, functools.cache(SourceText))
    with tree.following(sys._getframe()):
        traced = jax.jit(function).trace(X)
    with python.read(traced.jaxpr, constants.Variables()).tagged():
        text = traced.lower().compiler_ir("stablehlo").operation.get_asm(enable_debug_info=True)
    return python.profile(), traced.jaxpr, text


def source_lines() -> None:
    def loss(x: Any) -> Any:
        for _ in range(4):
            with jax.named_scope("layer"):
                x = lax.sin(x)
        return x[0]

    profile, jaxpr, text = _profile_of(jax.grad(loss))
    index, line = SiteIndex(profile), loss.__code__.co_firstlineno + 3
    here = [site for place, site in enumerate(profile.sites) if getattr(index.line(place), "line", None) == line]
    expect("the modules", {site.module for site in here}, {"layer"})
    expect("the backward equations", sum(site.equations for site in here if site.backward), 4)
    expect("the derivatives", {site.derivatives for site in here}, {1})
    expect("the loop's rounds", max(step.rounds for step in profile.steps if profile.frames[step.frame].package), 4)
    expect("the line by traceback", getattr(jaxprs.users_line(internals.open_jaxpr(jaxpr).eqns[0]), "line", None), line)
    expect("the sites in XLA's names", bool(index.sites_of(text)))

    called = functions_called_by(lambda: jax.make_jaxpr(jax.grad(lambda x: lax.switch(0, [lax.sin, lax.cos], x)))(1.0))
    for test in (provenance.starts_jaxpr, provenance.transposes, provenance.only_passes_on):
        expect(f"a frame that {test.__name__}", any(map(test, called)))
    called |= functions_called_by(lambda: jax.tree_util.tree_map(id, ()))
    expect("what JAX goes over", set(map(provenance.goes_over, called)), {"", "leaves", "branches"})


def tracebacks_alone() -> None:
    def loss(x: Any) -> Any:
        for _ in range(4):
            x = lax.sin(x)
        return x[0]

    profile = tracebacks.profile_of(jax.jit(jax.grad(loss)).trace(X).jaxpr, SourceText)
    in_the_loop = (
        step for step in profile.steps if step.parent >= 0 and profile.frames[profile.steps[step.parent].frame].loops
    )
    expect("the loop's rounds", {step.rounds for step in in_the_loop}, {4})


def checks() -> None:
    for name in provenance.CHECKING:
        expect(name, provenance.adds_checks(internals.private("checkify", name).__code__))


@functools.cache
def _logged_compile() -> tuple[Any, str]:
    """Compiles a program in which XLA folds a sort of constants and makes one kernel. Returns it, and XLA's log."""

    def program(x: Any) -> Any:
        with jax.named_scope("folded"):
            total = lax.sort(lax.mul(np.arange(3, dtype=np.float32), np.float32(2)))
        return jnp.sin(x) * total + x

    lowered = jax.jit(program).lower(X)
    with XlaLog(WORKERS_LOG).recording() as log:
        compiled = lowered.compile()
    return compiled, log.text


def passes() -> None:
    lowered = jax.jit(lambda x: jnp.cos(x) * x).lower(X)
    with Recording(".") as recording:
        lowered.compile()
    parts, _ = spans.compile_parts(recording.threads())
    expect("the parts that are missing", {"constant_folding", LLVM, EMISSION} - parts.keys(), set())


def kernels() -> None:
    compiled, log = _logged_compile()
    module = HloModule(compiled.as_text())
    logged = {span.name for span in spans.read_kernel_log(log) if span.track.startswith(LLVM)}
    expect("a logged kernel of the program's", bool(logged & {kernel.name for kernel in module.kernels()}))
    expect("an instruction's name", bool(xla_output.OP_NAME.search(compiled.as_text())))


def folding() -> None:
    folded = [span.name for span in spans.read_kernel_log(_logged_compile()[1]) if span.track == spans.FOLDING]
    expect("a logged fold", any("folded" in name for name in folded))


def run_kernels() -> None:
    compiled, _ = _logged_compile()
    names = [kernel.name for kernel in HloModule(compiled.as_text()).kernels()]
    with Recording(".") as recording:
        jax.block_until_ready(compiled(X))
    threads = recording.threads()
    expect("the kernels that ran", set(spans.run_seconds(threads, names)), set(names))


def xla_progress() -> None:
    """Checks that the log can be switched on for one compile, and that it tells when each step begins."""
    lowered = jax.jit(lambda x: jnp.tanh(x) * lax.sort(lax.neg(np.arange(3, dtype=np.float32))) + x).lower(X)
    internals.set_log_level(1)
    with XlaLog(WORKERS_LOG).recording() as log:
        lowered.compile()
    messages = [line[8] for line in xla_output.LINE.finditer(log.text)]
    for name in ("PASS_BEGINS", "PASS_ENDS", "FOLD_BEGINS", "FOLD_ENDS", "KERNEL_ENDS", "LLVM_BEGINS"):
        expect(f"a line for {name}", any(map(getattr(xla_output, name).match, messages)))
    expect("the lines that would reach the user", xla_output.meant_for_the_user(log.text.encode(), 1), b"")
