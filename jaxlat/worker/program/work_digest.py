"""Tell, before compiling, whether a program's compile and run can differ from another's."""

from __future__ import annotations

import ast
import hashlib
import os
from pathlib import Path
from typing import Any

import jax
import jaxlib
import numpy as np

from jaxlat.host.places import ownership
from jaxlat.jax_compat import internals, jaxprs, modules
from jaxlat.protocol.entry import TREES_VARIABLE
from jaxlat.protocol.events import LoweredDigest, WorkDigest
from jaxlat.protocol.jobs import CompilerOptions
from jaxlat.worker.process import imports
from jaxlat.worker.program.arguments import flatten, is_array, without_keys
from jaxlat.worker.program.jitted import LoweredJit
from jaxlat.worker.program.program import Traced


def digest_work(
    traced: Traced, lowered: LoweredJit, module: LoweredDigest, options: CompilerOptions
) -> WorkDigest | None:
    """Hashes all that can affect a program's compile and run, so that `check --against` can skip unchanged work.

    It returns `None` if a run executes code that is not in the program, such as a host callback.
    """
    program = traced.program
    if program.execute and jaxprs.calls_out(traced.jaxpr):
        return None
    settings = {name: value for name, value in jax.config.values.items() if name != "jax_compilation_cache_dir"}
    variables = {name: value for name, value in os.environ.items() if name != TREES_VARIABLE}
    # Hash the compiler too, since either revision may bring its own JAX, or set variables and options.
    compiler = jax.__file__, jaxlib.__file__, jax.devices(), *map(_in_order, (variables, settings, options))
    hashed = hashlib.sha256(ascii((module, program.execute, compiler)).encode())
    if program.execute:
        # Each call flattens its arguments. With custom pytree classes that runs the user's Python, so hash that too.
        kind, call = internals.wrapper_kind(program.fn), program.first_call
        hashed.update(ascii((kind, flatten((call.args, call.kwargs))[1].num_nodes)).encode())
        if kind != "jax" or "CustomNode(" in repr((lowered.stage.in_tree, lowered.stage.out_tree)):
            hashed.update(_users_python())
        # Hash the input values too. They decide how long loops and sorts take, also inside primitives and LAPACK.
        for operand in (*modules.hidden_operands(internals.jax_stage(lowered.stage)), *program.leaves):
            hashed.update(_contents(operand))
    return WorkDigest(hashed.hexdigest())


def _users_python() -> bytes:
    """Returns the code of the user's modules, without comments or layout. Any of it may run at each call."""
    files = {name: file for name, file in sorted(imports.module_files().by_name.items()) if ownership.is_users(file)}
    return ascii({name: ast.dump(ast.parse(Path(file).read_bytes())) for name, file in files.items()}).encode()


def _contents(operand: Any) -> bytes:
    is_ref = hasattr(operand, "aval") and not is_array(operand)
    value = operand[...] if is_ref else operand
    return np.asarray(without_keys(value)).tobytes() if is_array(value) else ascii(value).encode()


def _in_order(table: Any) -> list[tuple[str, str]]:
    return sorted((name, str(value)) for name, value in table.items())
