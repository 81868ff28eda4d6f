"""Errors that reach the user as one message and an exit status."""

from collections.abc import Iterable

OK, BUDGET_FAILED, BAD_INPUT, MEASUREMENT_FAILED = 0, 1, 2, 3


class JaxlatError(Exception):
    """jaxlat could not do its job."""

    status = MEASUREMENT_FAILED


class InputError(JaxlatError):
    """Bad usage or input."""

    status = BAD_INPUT


class Unavailable(JaxlatError):
    """A release of JAX cannot be had."""


class Stopped(JaxlatError):
    """A run was stopped before it had anything to report."""


def did_you_mean(word: str, known: Iterable[str], prefix: str = "") -> str:
    """Returns a sentence to append to an error, with its leading space; empty if nothing is close."""
    from difflib import get_close_matches

    close = get_close_matches(word.lower(), list(known), n=1)
    return f" Did you mean {prefix}{close[0]}?" if close else ""
