"""Start JAX for a job: cold, on the right device, and past the costs that any first compile has."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from jaxlat.host import accelerators
from jaxlat.host.places import ownership
from jaxlat.jax_compat import features
from jaxlat.protocol.errors import ContractError, NeedsLibrary, NotApplicable, UsageError
from jaxlat.protocol.events import Folders, ModeChosen
from jaxlat.protocol.features import Feature
from jaxlat.protocol.jobs import HOST_DEVICES, Job
from jaxlat.protocol.records import Evidence
from jaxlat.worker.boot import when_jax_arrives
from jaxlat.worker.process import absent_gpu, environment
from jaxlat.worker.process.channel import Channel
from jaxlat.worker.process.persistent_cache import PersistentCache
from jaxlat.worker.process.relocation import Relocation

if TYPE_CHECKING:
    from jaxlat.worker.program.contract import Built
    from jaxlat.worker.program.lowered import Lowered
    from jaxlat.worker.program.program import Program
    from jaxlat.worker.program.stages import Stages

Use = Callable[["Program | Lowered", "Stages"], object]
"""What a task does with a program. A builder's is still to be traced, and any other is lowered already."""


class Backend:
    """Create it before any of the user's code runs."""

    def __init__(self, job: Job, channel: Channel) -> None:
        self.job, self.channel = job, channel
        self._cache = PersistentCache()
        self._absent: absent_gpu.AbsentGpus | None = None
        channel.send(environment.without_jax())
        if job.trees is not None:
            relocation = Relocation(job.trees.root, job.trees.tree)
            relocation.install()
            relocation.pass_to_children()
        when_jax_arrives(self._guard)

    def _guard(self) -> None:
        jax = sys.modules["jax"]
        if self.job.jax not in (None, jax.__version__):
            raise UsageError(f"JAX {jax.__version__} at {jax.__file__} hides {self.job.jax}. Take it off PYTHONPATH.")
        if self.job.probes is not None:
            features.learn(self.job.probes)
            self.channel.send(environment.without_jax())
        accelerators.forget_compilations()
        self._cache.block()

    def report_folders(self) -> None:
        ownership.note_libraries()
        self.channel.send(Folders(tuple(ownership.own), tuple(ownership.foreign)))

    def start(self) -> Any:
        """Starts JAX's backend, and returns the device."""
        accelerators.forget_compilations()
        with self.channel.phase("backend"):
            device = _choose_device(self.job.device)
            if self.job.card is not None:
                features.require(Feature.COMPILE_FOR)
                self._absent = absent_gpu.described_by(self.job.card, self.job.devices or _count_cpus())
        _refuse_disabled_jit()
        _require_device_count(self.job.xla.get(HOST_DEVICES), f"--xla {HOST_DEVICES}=")
        _require_device_count(self.job.devices, "--devices ")
        self.channel.send(environment.with_jax(device, self._absent))
        if self._absent:
            self.channel.send(Evidence(usable_memory=self._absent.usable_memory, device_memory=self._absent.memory))
        elif device.platform != "cpu":
            self.channel.send(Evidence(usable_memory=(device.memory_stats() or {}).get("bytes_limit")))
        with self.channel.phase("warmup"):
            _first_gradient(self._cards)
        return device

    @property
    def _cards(self) -> tuple[Any, ...]:
        return self._absent.devices if self._absent else ()

    def serve(self, built: Built, device: Any, use: Use) -> None:
        try:
            program, stages = self.prepare(built, device)
            if self.job.rewrites:
                from jaxlat.worker import rewriting

                stages = dataclasses.replace(stages, tracing=rewriting.under(self.job.rewrites, self.channel.send))
            use(program, stages)
        except NotApplicable as reason:
            self.channel.send(Evidence(not_applicable=str(reason)))
        except Exception as error:
            from jaxlat.jax_compat import messages
            from jaxlat.worker.program.modes import Subject

            if self._absent and messages.lacks_cuda_library(error):
                raise NeedsLibrary(str(error)) from None
            missing_rule = not isinstance(error, UsageError) and messages.lacks_derivative_rule(error)
            # If the function takes a gradient itself, it fails in every mode.
            if missing_rule and built.mode != "forward" and Subject(built).traces_forward():
                advice = "fn cannot be differentiated. --mode forward measures it as it is."
                message = f"{advice}\n{type(error).__name__}: {error}"
                raise ContractError(message).with_traceback(error.__traceback__) from None
            raise

    def prepare(self, built: Built, device: Any) -> tuple[Program, Stages]:
        """Call it once the user's set-up is over: that may have changed any of JAX's options."""
        from jaxlat.worker.program import preparation

        built.mode = self.job.mode or built.mode
        _refuse_disabled_jit()
        self.channel.send(ModeChosen(built.mode))
        self.channel.send(environment.with_jax(device, self._absent))
        self.report_folders()
        with self.channel.phase("prepare"):
            program = preparation.prepare(built, self.job.execute, self.channel, self.job.data_parallel)
            stages = self.stages(device)
            preparation.forget_set_up()
        return program, stages

    def stages(self, device: Any) -> Stages:
        from jaxlat.worker.program.stages import Stages

        self._cache.use(self.job.cache_dir)
        return Stages(self.channel, device, self._cache, self.job.xla, cards=self._cards)


def _refuse_disabled_jit() -> None:
    import jax

    if jax.config.values["jax_disable_jit"]:
        raise UsageError("jit is disabled, so nothing would be compiled. Unset JAX_DISABLE_JIT (jax_disable_jit).")


def _count_cpus() -> int:
    import jax

    return len(jax.devices("cpu"))


def _require_device_count(wanted: object, option: str) -> None:
    if wanted is not None and (found := _count_cpus()) != wanted:
        raise UsageError(
            f"{option}{wanted} did not take effect: there are {found} CPU devices. "
            "The target sets XLA_FLAGS or jax_num_cpu_devices itself."
        )


def _choose_device(requested: str | None) -> Any:
    import jax

    platforms = jax.config.values.get("jax_platforms") or ""
    # JAX skips a missing GPU in a list such as `cuda,cpu` without a word.
    wanted = requested or platforms.split(",")[0] or None
    try:
        device = jax.devices(wanted)[0]
    except (RuntimeError, AssertionError) as error:
        asker = f"--device {requested}" if requested else f"JAX_PLATFORMS={platforms}"
        advice = "NVIDIA GPUs need the cuda extra (jax[cuda]). " if wanted in ("gpu", "cuda") else ""
        raise UsageError(
            f"{asker} asks for a device that JAX cannot find. {advice}--device cpu measures the CPU.\n{error}"
        ) from None
    chosen = jax.config.values.get("jax_default_device")
    if requested is None and chosen is not None:
        return jax.devices(chosen)[0] if isinstance(chosen, str) else chosen
    if chosen is not None or jax.default_backend() != device.platform:
        jax.config.update("jax_default_device", device)
    return device


def _first_gradient(cards: tuple[Any, ...]) -> None:
    """Compiles a trivial gradient. A process's first compile loads the lowering rules and starts LLVM."""
    import jax
    import jax.numpy as jnp
    import numpy as np

    from jaxlat.jax_compat.retargeting import lowering_for

    gradient = jax.jit(jax.grad(lambda x: jnp.sum(x * x)))
    x = np.ones(3, np.float32)
    if not cards:
        jax.block_until_ready(gradient(x))
        return
    try:
        with lowering_for(cards):
            gradient.lower(x).compile()
    except (ValueError, RuntimeError, TypeError) as error:
        message = f"JAX {jax.__version__} cannot compile even a trivial program for a GPU that this machine lacks."
        raise UsageError(f"{message} --compile-for is tested from JAX 0.10.2 on.\n{error}") from None
