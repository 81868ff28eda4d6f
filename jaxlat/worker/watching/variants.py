"""Apply the rewrites of `fix` to a script's program, in the script, so that the script need run only once.

Each variant is lowered and saved with a copy of the call's arguments. Workers compile and run it later.
"""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax

from jaxlat.jax_compat import internals, jaxprs
from jaxlat.protocol import wire
from jaxlat.protocol.errors import NotApplicable
from jaxlat.protocol.records import Evidence
from jaxlat.protocol.saved import AS_WRITTEN, VARIANTS, Variant, Variants, variant_path
from jaxlat.rolling.interpreter import first_line
from jaxlat.worker import rewriting
from jaxlat.worker.program import lowered_files
from jaxlat.worker.program.jitted import LoweredJit
from jaxlat.worker.program.program import Program, of_jaxpr


@dataclass(frozen=True)
class ScriptProgram:
    jaxpr: Any
    operands: Sequence[Any] | None
    """It is `None` if the program is not to be run."""
    donated: Sequence[int]
    options: dict[str, Any]
    trace: float
    lower: float
    """These two are the seconds that the script spent on it."""


def save(stem_path: str, original: ScriptProgram, names: Sequence[str]) -> None:
    try:
        variants = Variants(_Maker(stem_path, original).every_variant(names))
    except NotApplicable as reason:
        variants = Variants({}, str(reason))
    except Exception as error:  # The script must not notice.
        variants = Variants({}, f"jaxlat cannot make this program again ({first_line(error)})")
    Path(stem_path + VARIANTS).write_text(wire.dumps(variants))


class _Maker:
    def __init__(self, stem_path: str, original: ScriptProgram) -> None:
        self._stem_path, self._original = stem_path, original
        self._execute = original.operands is not None and not jaxprs.calls_out(original.jaxpr)
        if self._execute:
            self._leaves = [jax.device_put(operand) for operand in original.operands or ()]
        else:
            avals = (atom.aval for atom in internals.open_jaxpr(original.jaxpr).invars)
            self._leaves = [jax.ShapeDtypeStruct(a.shape, a.dtype, weak_type=a.weak_type) for a in avals]

    def every_variant(self, names: Sequence[str]) -> dict[str, Variant]:
        plain = self._make([])
        made: dict[str, Variant] = {}
        for name in names:
            if not any(part in made and made[part].evidence.not_applicable for part in name.split("+")):
                made[name] = self._try(name.split("+"))
        return {name: self._as_in_script(one, plain) for name, one in {AS_WRITTEN: plain, **made}.items()}

    def _as_in_script(self, variant: Variant, plain: Variant) -> Variant:
        """Adds the script's own tracing and lowering times to a variant's, which had warm caches and ran no Python."""
        trace = self._original.trace + max(variant.trace - plain.trace, 0.0)
        lower = self._original.lower if variant is plain else variant.lower + max(self._original.lower - plain.lower, 0)
        return dataclasses.replace(variant, trace=trace, lower=lower)

    def _try(self, names: Sequence[str]) -> Variant:
        try:
            return self._make(names)
        except Exception as error:
            return Variant(0.0, 0.0, Evidence(not_applicable=first_line(error)))

    def _program(self) -> Program:
        original = self._original
        options = {"compiler_options": original.options} if original.options else {}
        program = of_jaxpr(original.jaxpr, self._leaves, original.donated, constants_as_arguments=False, **options)
        return dataclasses.replace(program, execute=self._execute)

    def _make(self, names: Sequence[str]) -> Variant:
        evidence = [Evidence()]
        started = time.perf_counter()
        traced = rewriting.under(names, evidence.append, in_script=True)(self._program())
        traced_at = time.perf_counter()
        lowered = LoweredJit(traced.program, traced.stage.lower())
        lowered_at = time.perf_counter()
        if (saved := lowered_files.describe(lowered, jax.devices()[0])) is None:
            raise NotApplicable("it spans several devices, or has an argument that only the script can make")
        lowered_files.save(variant_path(self._stem_path, "+".join(names)), saved)
        return Variant(traced_at - started, lowered_at - traced_at, evidence[-1], jaxprs.count(traced.jaxpr))
