"""The part of an exception's message that a report may hold. It is chosen by where the text comes from."""

from __future__ import annotations

import ast
import contextlib
import linecache
import os
import re
import traceback
from collections.abc import Iterable

from jaxlat.host.libraries import BUILT_ON_JAX
from jaxlat.host.places import ownership
from jaxlat.host.redaction import HIDDEN, plain_words

_QUOTED = re.compile(r"""(?<!\w)b?(['"])(?:\\.|(?!\1)[^\\\n])*(?:\1|$)""", re.MULTILINE)
_FROM_A_CALLBACK = re.compile(r"(callback(?: failed)?:|Traceback \(most recent call last\):).*", re.DOTALL)
_LEAST_SECRET = 6
_QUOTING_NAMES = (NameError, AttributeError, ImportError, SyntaxError)
_WORD = re.compile(r"[^\W_]+")
_SMALL_NUMBER = re.compile(r"\d{1,5}")
_HIDDEN_RUN = re.compile(rf"{HIDDEN}(?:[\W_]*?{HIDDEN})+")


def public_part(error: BaseException, message: str) -> str:
    """Returns what a report may keep of an error's message.

    Python and JAX put a user's values in quotes. Other code may put them anywhere, so only its own words stay.
    """
    frame, line = [*traceback.walk_tb(error.__traceback__)][-1]
    file = frame.f_code.co_filename
    maker = type(error).__module__.partition(".")[0]
    if maker.startswith("jax") or ownership.package_of(file) in BUILT_ON_JAX:
        return plain_words(_without_values(error, message))
    statement = _raising_statement(file, line)
    if statement is None and maker == "builtins" and not isinstance(error, SystemExit):
        return plain_words(message if isinstance(error, _QUOTING_NAMES) else _without_values(error, message))
    if ownership.is_users(file):
        written = [node.value for node in ast.walk(statement or ast.Pass()) if isinstance(node, ast.Constant)]
    else:
        written = list(frame.f_code.co_consts)
    return plain_words(_only_words_of((text for text in written if type(text) is str), message))


def _without_values(error: BaseException, message: str) -> str:
    """Hides the user's values in a message of JAX's, which may quote a callback's or a `checkify` check's text."""
    if "checkify" in type(error).__module__:
        return HIDDEN
    message = _QUOTED.sub(HIDDEN, _FROM_A_CALLBACK.sub(rf"\1 {HIDDEN}", message))
    values: list[object] = list(os.environ.values())
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if ownership.is_users(frame.f_code.co_filename):
            values += [*frame.f_globals.values(), *frame.f_locals.values(), *frame.f_code.co_consts]
    for value in values:
        if type(value) is str and len(value) >= _LEAST_SECRET and value in message:
            message = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", HIDDEN, message)
    return message


def _raising_statement(file: str, line: int) -> ast.AST | None:
    """Finds the `raise`, `assert` or `sys.exit` at a line.

    There is none if the error comes from compiled code that the line calls, or from frames that JAX removed.
    """
    with contextlib.suppress(SyntaxError, ValueError, RecursionError):
        for node in ast.walk(ast.parse("".join(linecache.getlines(file)))):
            exits = isinstance(node, ast.Expr) and ast.unparse(node).startswith(("sys.exit(", "exit("))
            is_raising = exits or isinstance(node, (ast.Raise, ast.Assert))
            if isinstance(node, ast.stmt) and is_raising and node.lineno <= line <= (node.end_lineno or line):
                return (node.msg or ast.Pass()) if isinstance(node, ast.Assert) else node
    return None


def _only_words_of(texts: Iterable[str], message: str) -> str:
    known = {word for text in texts for word in _WORD.findall(text)}

    def shown(found: re.Match[str]) -> str:
        return found[0] if found[0] in known or _SMALL_NUMBER.fullmatch(found[0]) else HIDDEN

    return _HIDDEN_RUN.sub(HIDDEN, _WORD.sub(shown, message))
