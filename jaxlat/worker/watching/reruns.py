"""Tell a function that is new because a notebook's cell was run again from one that a loop or a call makes anew."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable
from types import CodeType, FrameType

from jaxlat.host import cells
from jaxlat.protocol.script_events import Change


class Reruns:
    def __init__(self) -> None:
        self._last: dict[Hashable, tuple[int, tuple[CodeType, ...]]] = {}

    def explain(
        self, change: Change | None, program: Hashable, codes: tuple[CodeType, ...], caller: FrameType | None
    ) -> Change | None:
        """Call it at every compile."""
        if (shell := cells.shell()) is None:
            return change
        run, earlier = self._last.get(program, (shell.execution_count, codes))
        self._last[program] = shell.execution_count, codes
        if change is None or change.cause != "new-function" or change.argument or run == shell.execution_count:
            return change
        # Each run of a cell compiles its Python again, into code that is equal but not the same.
        defined_again = any(now is not before for now, before in zip(codes, earlier, strict=False))
        wrapped_again = caller and caller.f_code.co_name == "<module>" and cells.name_of(caller.f_code.co_filename)
        return dataclasses.replace(change, detail="cell-run-again") if defined_again or wrapped_again else change
