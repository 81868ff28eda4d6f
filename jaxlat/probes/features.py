"""The probe of each feature, and the features that it builds on."""

from __future__ import annotations

import functools
from collections.abc import Callable

from jaxlat.jax_compat import features
from jaxlat.probes import profiles, programs, replays, scripts
from jaxlat.probes.expecting import WrongAnswer
from jaxlat.protocol.features import Feature

_TABLE: dict[Feature, tuple[Callable[[], None], list[Feature]]] = {
    Feature.EQUATIONS: (programs.equations, []),
    Feature.INSTRUCTIONS: (programs.instructions, []),
    Feature.JIT_OPTIONS: (programs.jit_options, []),
    Feature.CACHE_CONTROL: (programs.cache_control, []),
    Feature.CACHE_HITS: (programs.cache_hits, []),
    Feature.ERROR_MESSAGES: (programs.error_messages, []),
    Feature.PROGRAM_IDENTITY: (programs.identity, [Feature.EQUATIONS]),
    Feature.LOWERING_ONCE: (replays.lowering_once, [Feature.PROGRAM_IDENTITY]),
    Feature.STAGES: (scripts.stages, []),
    Feature.LOOP_TRACING: (scripts.loop_tracing, [Feature.STAGES]),
    Feature.FUNCTIONS: (scripts.functions, [Feature.STAGES]),
    Feature.CONTROL_FLOW: (scripts.control_flow, [Feature.FUNCTIONS]),
    Feature.PMAP: (scripts.pmap, [Feature.FUNCTIONS]),
    Feature.RECOMPILE_CAUSES: (scripts.recompile_causes, [Feature.FUNCTIONS]),
    Feature.CACHE_MISSES: (scripts.cache_misses, [Feature.FUNCTIONS, Feature.CACHE_HITS]),
    Feature.WALL_TIME: (scripts.wall_time, [Feature.FUNCTIONS]),
    Feature.SOURCE_LINES: (profiles.source_lines, [Feature.EQUATIONS]),
    Feature.CHECKIFY: (profiles.checks, [Feature.SOURCE_LINES]),
    Feature.TRACEBACKS: (profiles.tracebacks_alone, [Feature.SOURCE_LINES]),
    Feature.CAPTURE: (replays.capture, [Feature.FUNCTIONS, Feature.EQUATIONS]),
    Feature.OUTLINES: (scripts.outlines, [Feature.CAPTURE, Feature.CACHE_MISSES, Feature.TRACEBACKS]),
    Feature.REPLAY: (replays.replaying, []),
    Feature.LIVE_CALL: (replays.live_call, [Feature.CAPTURE]),
    Feature.PASSES: (profiles.passes, []),
    Feature.KERNELS: (profiles.kernels, [Feature.INSTRUCTIONS]),
    Feature.FOLDING: (profiles.folding, []),
    Feature.RUN_KERNELS: (profiles.run_kernels, [Feature.INSTRUCTIONS]),
    Feature.XLA_PROGRESS: (profiles.xla_progress, []),
    Feature.OWN_COMPILE: (
        replays.own_compile,
        [Feature.CAPTURE, Feature.REPLAY, Feature.PASSES, Feature.KERNELS, Feature.XLA_PROGRESS],
    ),
    Feature.ROLL: (programs.rolling, [Feature.EQUATIONS]),
    Feature.COMPILE_FOR: (programs.compile_for, []),
    Feature.CARD_MEMORY: (programs.card_memory, []),
}


def _probe(feature: Feature) -> None:
    """Runs a feature's probe. The features that come later are switched off, so that their faults cannot fail it."""
    probe, needed = _TABLE[feature]
    if missing := [other.key for other in needed if not features.works(other)]:
        raise WrongAnswer(f"it builds on {' and '.join(missing)}")
    order = list(Feature)
    with features.switched_off(order[order.index(feature) + 1 :]):
        probe()


PROBES = {feature.key: functools.partial(_probe, feature) for feature in Feature}
