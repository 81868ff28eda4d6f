"""Save a lowered program: for the later samples of a run, which then need not trace or lower it, or for `shrink`."""

from __future__ import annotations

import contextlib
import os
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import tree_util

from jaxlat.jax_compat import features, internals, jaxprs, modules
from jaxlat.protocol import wire
from jaxlat.protocol.features import Feature
from jaxlat.protocol.saved import DETAILS
from jaxlat.worker.program.arguments import flatten, is_array, without_keys
from jaxlat.worker.program.jitted import LoweredJit
from jaxlat.worker.program.lowered import Lowered
from jaxlat.worker.program.program import Program, Traced
from jaxlat.worker.program.replay import array_types
from jaxlat.worker.program.stages import Stages

MOST_BYTES = 1 << 30
_MOST_ELEMENTS_AS_TEXT = 20_000_000
_VARIABLES = ("JAX_", "XLA_", "CUDA_", "NVIDIA_", "TF_", "OMP_", "OPENBLAS_", "MKL_", "NPROC")
"""The starts of the names that XLA and its libraries read."""


@dataclass(frozen=True)
class SavedLowering:
    module: bytes
    inputs: list[Any]
    """Arrays and Python's numbers, or only shapes."""
    donated: tuple[int, ...]
    loss: int | None
    gradient: list[int] | None
    """These two are places among its outputs."""
    rows: list[tuple[int, int | None]] | None
    options: dict[str, Any]
    config: dict[str, Any]
    variables: dict[str, str]


def try_to_save(path: str, traced: Traced, lowered: LoweredJit, stages: Stages, across_rewrites: bool) -> None:
    """Saves the lowered program for later samples, if it can. If anything goes wrong, they just trace again."""
    if not features.works(Feature.LOWERING_ONCE):
        return
    with contextlib.suppress(Exception):
        reshaped = across_rewrites and lowered.program.outcome is not Program.outcome
        if stages.cards or reshaped or jaxprs.calls_out(traced.jaxpr):
            return
        if (saved := describe(lowered, stages.device)) is not None:
            save(path, saved)


def save_as_text(path: str, lowered: Lowered, stages: Stages) -> None:
    """Writes the files of `SaveModule`. The text comes last, so if it is there, both are whole."""
    with stages.channel.phase("dump"):
        settings = modules.settings_to_post(stages.device.platform, lowered.jit_options | stages.xla)
        Path(path + DETAILS).write_text(wire.dumps(settings))
        text = modules.generic_text(lowered.module, _MOST_ELEMENTS_AS_TEXT)
        Path(path + ".partial").write_text(text, "utf-8", "backslashreplace")
        os.replace(path + ".partial", path)


def save(path: str, saved: SavedLowering) -> None:
    with open(path + ".partial", "wb") as file:
        pickle.dump(saved, file, pickle.HIGHEST_PROTOCOL)
    os.replace(path + ".partial", path)


def load(path: str) -> SavedLowering:
    """Loads a saved lowering. Unpickling is safe: a process of this run wrote the file, in the run's private folder."""
    with open(path, "rb") as file:
        saved: SavedLowering = pickle.load(file)
    return saved


def describe(lowered: LoweredJit, device: Any) -> SavedLowering | None:
    """Collects what a replay needs. Returns `None` if a replay would not compile and run as this program does."""
    program, stage = lowered.program, internals.jax_stage(lowered.stage)
    module = lowered.module
    if not modules.is_for_one_device(module) or (program.execute and _calls_need_python(lowered)):
        return None
    if any(isinstance(leaf, jax.Array) and leaf.devices() != {device} for leaf in program.leaves):
        return None
    parameters = array_types(modules.parameter_types(module))
    results = array_types(modules.result_types(module))
    outputs = tree_util.tree_leaves(stage.out_info)
    if parameters is None or results is None or len(outputs) != len(results):
        return None
    if any(output.dtype == jax.dtypes.float0 for output in outputs):
        return None
    donated = modules.operands(
        stage, [info.donated for info in tree_util.tree_leaves(stage.args_info)], lambda _: False
    )
    inputs: list[Any] = [jax.ShapeDtypeStruct(*parameter) for parameter in parameters]
    if program.execute:
        if sum(map(jaxprs.bytes_of, inputs)) > MOST_BYTES:
            return None
        leaves = modules.operands(stage, tree_util.tree_leaves(program.dynamic(program.first_call)), np.asarray)
        inputs = [np.asarray(without_keys(leaf)) if is_array(leaf) else leaf for leaf in leaves]
    if [list(np.shape(leaf)) for leaf in inputs] != [shape for shape, _ in parameters]:
        return None
    places = flatten(stage.out_info)[1].unflatten(range(len(outputs)))
    loss = program.loss(places) if program.execute else None
    return SavedLowering(
        module=modules.native(module),
        inputs=inputs,
        donated=tuple(place for place, given in enumerate(donated) if given),
        loss=loss if type(loss) is int else None,
        gradient=tree_util.tree_leaves(program.gradient(places)) if program.execute and program.gradient else None,
        rows=program.rows,
        options=lowered.options,
        config=dict(jax.config.values),
        variables={name: value for name, value in os.environ.items() if name.startswith(_VARIABLES)},
    )


def _calls_need_python(lowered: LoweredJit) -> bool:
    """Whether each call runs Python, in a library's wrapper or a user's pytree class. A replay would miss that cost."""
    if internals.wrapper_kind(lowered.program.fn) != "jax":
        return True
    trees = repr((lowered.stage.in_tree, lowered.stage.out_tree))
    return trees.count("CustomNode(") > trees.count("CustomNode(namedtuple")
