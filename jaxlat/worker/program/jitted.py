"""A program that is lowered, compiled and called through a jit's own stages, as its user's code would do it."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
from jax import tree_util

from jaxlat.jax_compat import internals
from jaxlat.protocol.jobs import CompilerOptions
from jaxlat.worker.program.arguments import Call
from jaxlat.worker.program.lowered import Compiled, Lowered
from jaxlat.worker.program.program import Program


@dataclass(frozen=True)
class LoweredJit(Lowered):
    program: Program
    stage: Any
    """JAX's own `Lowered`, or its wrapper in NNX or Equinox."""

    @property
    def module(self) -> Any:
        return internals.jax_stage(self.stage).compiler_ir("stablehlo")

    @property
    def options(self) -> CompilerOptions:
        return internals.own_compiler_options(internals.jax_stage(self.stage))

    def compile(self, options: CompilerOptions) -> CompiledJit:
        return CompiledJit(self.program, self.stage.compile(options) if options else self.stage.compile(), self)


@dataclass(frozen=True)
class CompiledJit(Compiled):
    program: Program
    stage: Any
    lowered: LoweredJit

    @property
    def executable(self) -> Any:
        return internals.jax_stage(self.stage)

    @functools.cached_property
    def donates(self) -> bool:
        arguments = tree_util.tree_leaves(internals.jax_stage(self.lowered.stage).args_info)
        return any(argument.donated for argument in arguments)

    @property
    def can_run(self) -> bool:
        return self.program.execute

    def text(self) -> str:
        return self.executable.as_text() or ""

    def flops(self) -> float | None:
        return internals.flops(self.executable)

    def memory(self) -> Any:
        return self.executable.memory_analysis()

    def loss(self, outputs: Any) -> Any:
        return self.program.loss(outputs)

    def gradient(self, outputs: Any) -> Any:
        return None if self.program.gradient is None else self.program.gradient(outputs)

    def fresh_leaves(self) -> list[Any]:
        """Returns the inputs, or copies of them if the program consumes its arguments."""
        return [x.copy() if self.donates and isinstance(x, jax.Array) else x for x in self.program.leaves]

    def bind(self, call: Call) -> Callable[[], Any]:
        args, kwargs = self.program.dynamic(call)
        return functools.partial(self.stage, *args, **kwargs)

    def ready_to_run(self) -> Callable[[], Any]:
        call = self.program.first_call
        updates_in_place = internals.wrapper_kind(self.program.fn) == "nnx"
        # An update may change the arguments' shardings or, as `sow` does, their structure.
        if self.donates or updates_in_place:
            call = self.program.call(self.fresh_leaves())
            call.wait()
        execute = self.bind(call)
        # nnx.jit hands its updates to the arguments, and may return nothing to wait for.
        updated = call.nodes if updates_in_place else []

        def run() -> Any:
            outputs = execute()
            jax.block_until_ready((outputs, updated))
            jax.effects_barrier()
            return outputs

        return run

    def with_inputs_placed(self) -> CompiledJit:
        if not self.can_run or (jax.device_count() == 1 and jax.default_backend() == "cpu"):
            return self
        wanted = self._wanted_shardings()

        def place(leaf: Any) -> Any:
            shardings = wanted.get(id(leaf), [])
            # One array that is passed twice, for two shardings, must stay free to move.
            agreed = shardings and all(shardings[0].is_equivalent_to(other, leaf.ndim) for other in shardings)
            if not agreed or leaf.sharding.is_equivalent_to(shardings[0], leaf.ndim):
                return leaf
            return jax.device_put(leaf, shardings[0])

        program = dataclasses.replace(self.program, leaves=list(map(place, self.program.leaves)))
        program.first_call.wait()
        return dataclasses.replace(self, program=program)

    def _wanted_shardings(self) -> dict[int, list[Any]]:
        """Returns the shardings that the executable wants for each input, by the input's id."""
        leaves = internals.arguments_reaching(
            self.stage, lambda stage: dataclasses.replace(self, stage=stage).bind(self.program.first_call)()
        )
        shardings = tree_util.tree_leaves(self.executable.input_shardings, lambda sharding: sharding is None)
        if len(leaves) != len(shardings):
            return {}
        wanted: dict[int, list[Any]] = {}
        for leaf, sharding in zip(leaves, shardings, strict=True):
            if isinstance(leaf, jax.Array) and sharding is not None:
                wanted.setdefault(id(leaf), []).append(sharding)
        return wanted
