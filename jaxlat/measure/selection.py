"""`--try`: which candidates `tune` or `fix` may spend its time on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from jaxlat.errors import InputError, did_you_mean
from jaxlat.protocol.jobs import EFFORT_OPTIONS, HOST_DEVICES, CompilerOptions
from jaxlat.targets.grid import xla_axes

SETTINGS, CACHE = "settings", "cache"
_MOST_OPTIONS = 100
_LLVM: tuple[CompilerOptions, ...] = (
    {"xla_backend_optimization_level": 1},
    {"xla_backend_optimization_level": 0},
    {"xla_llvm_disable_expensive_passes": True},
)
CANDIDATES: dict[str, tuple[CompilerOptions, ...]] = {
    "cpu": (*_LLVM, {"xla_cpu_opt_preset": "CPU_OPT_PRESET_FAST_COMPILE"}, {"xla_cpu_use_fusion_emitters": False}),
    "gpu": (
        {"xla_gpu_autotune_level": 0},
        {"xla_gpu_autotune_level": 1},
        {"xla_gpu_enable_triton_gemm": False},
        {"xla_gpu_disable_gpuasm_optimizations": True},
        *_LLVM,
    ),
}


@dataclass(frozen=True)
class Selection:
    names: frozenset[str] | None = None
    """`None` selects everything."""
    own: tuple[CompilerOptions, ...] = ()

    def has(self, name: str) -> bool:
        return self.names is None or name in self.names

    def options(self, autotuned: bool = True) -> dict[str, tuple[CompilerOptions, ...]]:
        """Returns the selected compiler options for each platform."""

        def entered(options: CompilerOptions) -> bool:
            picked = self.has(SETTINGS) or any(map(self.has, options))
            return picked and options not in self.own and (autotuned or "xla_gpu_autotune_level" not in options)

        return {name: (*self.own, *filter(entered, CANDIDATES.get(name, ()))) for name in (*CANDIDATES, "tpu")}


def parse_selection(given: Sequence[str], others: Collection[str]) -> Selection:
    """Parses `--try`. `others` are the command's candidates that are not compiler settings."""
    if not given:
        return Selection()
    settings = dict.fromkeys(name for each in CANDIDATES.values() for options in each for name in options)
    known = [*others, SETTINGS, *settings]
    names: set[str] = set()
    own: list[CompilerOptions] = []
    for text in given:
        name, equals, values = text.partition("=")
        is_option = name.removeprefix("--").startswith("xla_") or name in EFFORT_OPTIONS
        if equals and is_option and HOST_DEVICES not in name:
            ((name, axis),) = xla_axes({name: values}, "--try").items()
            own += [{name: value} for value in axis if value != "default" and {name: value} not in own]
            if len(own) > _MOST_OPTIONS:
                raise InputError(f"--try takes at most {_MOST_OPTIONS} settings.")
            continue
        for word in map(str.strip, text.split(",")):
            if word not in known:
                raise InputError(
                    f"there is no candidate {word!r}.{did_you_mean(word, known)} --try takes any XLA option as "
                    f"xla_NAME=VALUES, or: {', '.join(known)}."
                )
            names.add(word)
    return Selection(frozenset(names), tuple(own))
