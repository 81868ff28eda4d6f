"""Stand between JAX and its record of where each equation comes from. The program does not change."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any, Protocol

from jaxlat.jax_compat import primitives
from jaxlat.jax_compat.internals import private_module
from jaxlat.protocol.profile import Mechanism

CHECKING = ("check_nans", "assert_func", "update_error", "oob_payload", "scatter_oob")


class Listener(Protocol):
    def made(self, traceback: Any, frame: FrameType, renew: Callable[[], Any] | None) -> Any:
        """Returns the traceback for a new equation.

        With `renew`, the one given is that of an equation being replayed.
        """

    def begin_replay(self, traceback: Any, frame: FrameType) -> bool:
        """Notes that `frame` is about to differentiate, batch, copy or lower an equation.

        Returns whether to report its end.
        """

    def end_replay(self) -> None: ...


@contextmanager
def reported_to(listener: Listener) -> Iterator[None]:
    util = private_module("source_info_util")
    current, user_context, state = util.current, util.user_context, util._source_info_context

    def reporting() -> Any:
        info = current()
        if info.traceback is None:
            return info
        renew = type(info.traceback).get_traceback if state.context.traceback is not None else None
        traceback = listener.made(info.traceback, sys._getframe(1), renew)
        return info if traceback is info.traceback else info.replace(traceback=traceback)

    class Replay:
        def __init__(self, traceback: Any, **options: Any) -> None:
            self._traceback = traceback
            self._inner = user_context(traceback, **options)

        def __enter__(self) -> Any:
            self._followed = listener.begin_replay(self._traceback, sys._getframe(1))
            return self._inner.__enter__()

        def __exit__(self, *error: Any) -> Any:
            if self._followed:
                listener.end_replay()
            return self._inner.__exit__(*error)

    util.current, util.user_context = reporting, Replay
    try:
        yield
    finally:
        util.current, util.user_context = current, user_context


def starts_jaxpr(code: CodeType) -> bool:
    """Says whether what is traced under this function of JAX's goes into a jaxpr of its own."""
    return code.co_name.startswith("trace_to_jaxpr") and "nounits" not in code.co_name


def only_passes_on(code: CodeType) -> bool:
    return code.co_name == "reraise_with_filtered_traceback"


def transposes(code: CodeType) -> bool:
    return code.co_name.startswith("backward_pass")


def adds_checks(code: CodeType) -> bool:
    """Says whether this function of JAX's makes checkify's tests, or its record of errors."""
    return code.co_filename.endswith("checkify.py") and code.co_name in CHECKING


def goes_over(code: CodeType) -> Mechanism:
    """Says what this function of JAX's makes one call for, such as each leaf of a pytree."""
    if code.co_filename.endswith("tree_util.py"):
        return "leaves"
    return "branches" if code.co_filename.endswith("conditionals.py") else ""


def unrolling(equation: Any) -> int:
    """Returns how many copies of its body a scan gives XLA."""
    if equation.primitive.name != primitives.SCAN:
        return 1
    length, unroll = equation.params["length"], equation.params["unroll"]
    if not isinstance(length, int):
        return 1
    return max(length, 1) if unroll is True or not 0 < unroll < length else unroll + length % unroll
