"""The built-in workloads' parameters, readable without importing JAX."""

from __future__ import annotations

from dataclasses import dataclass

from jaxlat.protocol.contract import Parameter


@dataclass(frozen=True)
class Workload:
    name: str
    question: str
    parameters: tuple[Parameter, ...]
    note: str = ""
    data_parallel: bool = False
    """Whether `--devices` splits its batch."""

    @property
    def module(self) -> str:
        return f"jaxlat.models.{self.name}"


def _count(name: str, default: int, help: str, minimum: int = 1) -> Parameter:
    return Parameter(name, "int", default, help, minimum=minimum)


def _choice(name: str, help: str, *choices: str) -> Parameter:
    return Parameter(name, "choice", choices[0], help, choices)


_ALL = (
    Workload(
        "srgan",
        "Why does the first pullback grow with the number of residual blocks?",
        (
            _count("blocks", 5, "Residual blocks in the generator.", minimum=0),
            _count("channels", 64, "The generator's width."),
            _count("batch", 32, "Images in a batch."),
            _count("size", 22, "Side of the input; the output is 4× that."),
            Parameter("activations", "bool", False, "Switch the PReLUs and leaky ReLUs on."),
            _choice("loop", "Blocks one by one, or as one scanned layer.", "unrolled", "scan"),
        ),
        "Without activations the last batch norm makes the loss a constant, so the gradient is zero up to "
        "rounding. Use --activations true when the values matter.",
        data_parallel=True,
    ),
    Workload(
        "drift",
        "Why do ten tiny custom layers take so long, and which form compiles fastest?",
        (
            _count("layers", 10, "Layers, with one trainable length each."),
            _count("particles", 100, "Columns of the input."),
            _choice(
                "rule",
                "custom_vjp, autodiff, or a faulty rule.",
                "custom",
                "auto",
                "inputs-only",
            ),
            _choice("collect", "Join outputs at once or one by one.", "stack", "pairwise"),
            _choice("loop", "Layers one by one, or as one scan.", "unrolled", "scan"),
        ),
        "A scan stacks its outputs itself, so collect makes no difference with --loop scan.",
    ),
    Workload(
        "recurrent",
        "Why is the backward pass 50 times the forward, and how fast can this be?",
        (
            _count("steps", 200, "Time steps."),
            _count("batch", 2000, "Sequences in a batch."),
            _choice("loop", "A Python loop, a scan, or no loop.", "unrolled", "scan", "vectorized"),
        ),
    ),
    Workload(
        "split",
        "Is the time going to the transfer, and is that much device memory normal?",
        (
            _count("features", 2048, "Width of the input."),
            _count("sources", 128, "Predicted points."),
            _count("targets", 20, "Target points."),
            _count("batch", 256, "Examples in a batch."),
            _choice("heads", "Two dense layers, or one that is sliced.", "separate", "fused"),
            _choice("scales", "Four kernel widths one by one, or in one array.", "loop", "batched"),
        ),
        data_parallel=True,
    ),
)

WORKLOADS = {workload.name: workload for workload in _ALL}
