"""What the probes have in common."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import CodeType, FrameType

import numpy as np

X = np.ones(3, np.float32)


class WrongAnswer(Exception):
    pass


def expect(what: str, found: object, wanted: object = True) -> None:
    if found != wanted:
        raise WrongAnswer(f"{what}: expected {wanted!r}, and found {found!r}")


def functions_called_by(action: Callable[[], object]) -> set[CodeType]:
    called: set[CodeType] = set()

    def note(frame: FrameType, event: str, _: object) -> None:
        called.add(frame.f_code)

    sys.setprofile(note)
    try:
        action()
    finally:
        sys.setprofile(None)
    return called
