"""Reduce a source file to its statements: a digest of each, and the variables that it sets and reads."""

from __future__ import annotations

import ast
import linecache
from collections.abc import Iterator, Sequence
from typing import Any

from jaxlat.protocol.outline import Statement, StatementKind, digest, name_digest

_LOOPS = (ast.For, ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
_BODIES = ("body", "orelse", "finalbody", "handlers", "cases")
_LISTING = ("listdir", "scandir", "iterdir", "glob")
_ADDING = ("append", "extend", "insert", "add", "update")
_INERT = ("print", "info", "debug", "warning", "warn")
_MAKING_AN_OBJECT = ("__init__", "__post_init__", "__call__", "setup")


def statements_of(path: str, shown_as: str) -> list[Statement]:
    try:
        return list(_within(ast.parse("".join(linecache.getlines(path))), shown_as, ()))
    except (SyntaxError, ValueError, RecursionError):
        return []


def _within(holder: ast.AST, file: str, around: tuple[Any, ...]) -> Iterator[Statement]:
    for node in (node for name in _BODIES for node in getattr(holder, name, ())):
        if not isinstance(node, ast.stmt):  # It is an `except` or a `case`.
            yield from _within(node, file, around)
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            yield _statement(node, file, around)
            yield from _within(node, file, (*around, node))


def _first_line(node: Any) -> int:
    return int(min([node.lineno, *(decorator.lineno for decorator in getattr(node, "decorator_list", ()))]))


def _header(node: ast.stmt) -> Iterator[ast.AST]:
    """Yields a statement and its parts, without the statements that it holds."""
    yield node
    for name, value in ast.iter_fields(node):
        for part in value if isinstance(value, list) else [value]:
            if name not in _BODIES and isinstance(part, ast.AST):
                yield from ast.walk(part)


def _statement(node: ast.stmt, file: str, around: tuple[Any, ...]) -> Statement:
    first, parts = _first_line(node), list(_header(node))
    exact, rough = zip(*map(_words, parts), strict=True)
    definitions = [outer for outer in around if isinstance(outer, _DEFINITIONS)]
    sets, reads = _variables(node, parts, definitions[-1] if definitions else None)
    return Statement(
        file,
        first,
        scope=".".join(definition.name for definition in definitions),
        kind=_kind(node, parts),
        text=digest(" ".join(exact)),
        form=digest(" ".join(rough)),
        literals=digest(
            " ".join(word for part, word in zip(parts, exact, strict=True) if isinstance(part, ast.Constant))
        ),
        row_texts=_by_row(first, parts, exact),
        row_forms=_by_row(first, parts, rough),
        around=tuple(map(_first_line, around)),
        sets=tuple(sorted(map(name_digest, sets))),
        reads=tuple(sorted(map(name_digest, reads))),
        local=tuple(sorted(map(name_digest, _local(node, sets, definitions[-1] if definitions else None)))),
        known_as=tuple(map(name_digest, _known_as(node, definitions))),
        unordered=any(map(_is_unordered, parts)) and not any(_called(part) == "sorted" for part in parts),
    )


def _by_row(first: int, parts: list[ast.AST], words: Sequence[str]) -> tuple[int, ...]:
    rows = [0] * (max(getattr(part, "lineno", first) for part in parts) - first + 1)
    for part, word in zip(parts, words, strict=True) if len(rows) > 1 else ():
        if hasattr(part, "lineno"):
            rows[part.lineno - first] = (rows[part.lineno - first] + digest(word)) & 0xFFFF
    return tuple(rows) if len(rows) > 1 else ()


def _words(part: ast.AST) -> tuple[str, str]:
    """Returns what a node adds to its statement's `text`, and to its `form`."""
    kind = type(part).__name__
    if isinstance(part, ast.Constant):
        if isinstance(part.value, (str, bytes)):  # One byte shows most edits, and cannot confirm a guess at a secret.
            return f"text {digest(repr(part.value)) & 0xFF}", "text"
        word = hex(part.value) if type(part.value) is int else repr(part.value)
        return word, "float" if type(part.value) is float else word
    if isinstance(part, (ast.Attribute, ast.keyword)):
        word = f"{kind} {part.attr if isinstance(part, ast.Attribute) else part.arg}"
        return word, word
    if isinstance(part, ast.ImportFrom):
        return f"from {part.module}", f"from {part.module}"
    name = getattr(part, "id", None) or getattr(part, "arg", None) or getattr(part, "name", "")
    return f"{kind} {name}", kind


def _called(part: ast.AST) -> str | None:
    function = part.func if isinstance(part, ast.Call) else None
    return getattr(function, "id", None) or getattr(function, "attr", None)


def _is_unordered(part: ast.AST) -> bool:
    makes_a_set = isinstance(part, ast.Call) and getattr(part.func, "id", "") in ("set", "frozenset")
    return makes_a_set or isinstance(part, (ast.Set, ast.SetComp)) or _called(part) in _LISTING


def _kind(node: ast.stmt, parts: list[ast.AST]) -> StatementKind:
    if isinstance(node, _DEFINITIONS):
        return "definition"
    if isinstance(node, ast.Assert) or (isinstance(node, ast.Expr) and _called(node.value) in _INERT):
        return "inert"
    if any(isinstance(part, _LOOPS) for part in parts):
        return "loop"
    return "branch" if isinstance(node, ast.If) else ""


def _known_as(node: ast.stmt, definitions: list[Any]) -> list[str]:
    """A class's fields and its constructor take their values from whatever statement names the class."""
    in_class = bool(definitions) and isinstance(definitions[-1], ast.ClassDef)
    names = [node.name, f".{node.name}"] if isinstance(node, _DEFINITIONS) else []
    if in_class and (isinstance(node, ast.AnnAssign) or getattr(node, "name", "") in _MAKING_AN_OBJECT):
        return [definitions[-1].name, f".{definitions[-1].name}"]
    return names


def _local(node: ast.stmt, sets: set[str], definition: Any) -> set[str]:
    """Returns the parameters of a function's header, or those names that a statement sets for its own function."""
    if isinstance(node, _FUNCTIONS):
        return {part.arg for part in ast.walk(node.args) if isinstance(part, ast.arg)} & sets
    if isinstance(node, ast.ClassDef) or not isinstance(definition, _FUNCTIONS):
        return set()
    shared = {name for line in definition.body if isinstance(line, (ast.Global, ast.Nonlocal)) for name in line.names}
    return {name for name in sets if name.isidentifier()} - shared


def _key(node: ast.AST | None) -> list[str]:
    """Returns the name that a key such as "depth", or an option such as "--depth", stands for."""
    text = node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""
    name = text.lstrip("-").replace("-", "_")
    return [f".{name}"] if name.isidentifier() else []


def _variables(node: ast.stmt, parts: list[ast.AST], definition: Any) -> tuple[set[str], set[str]]:
    """Returns the names that a statement sets and reads. Attributes, keywords and keys are told by name alone."""
    sets: set[str] = set()
    reads: set[str] = set()
    for part in parts:
        is_stored = isinstance(getattr(part, "ctx", None), ast.Store)
        if isinstance(part, ast.Name):
            (sets if is_stored else reads).add(part.id)
        elif isinstance(part, ast.Attribute):
            (sets if is_stored else reads).add(f".{part.attr}")
        elif isinstance(part, ast.Subscript):
            (sets if is_stored else reads).update(_key(part.slice))
        elif isinstance(part, ast.Dict):
            sets.update(name for key in part.keys for name in _key(key))
        elif isinstance(part, ast.keyword) and part.arg:
            sets.add(f".{part.arg}")
        elif isinstance(part, ast.arg) and isinstance(node, _FUNCTIONS):
            sets.add(part.arg)
            reads.add(f".{part.arg}")
        elif isinstance(part, ast.Call) and _called(part) == "add_argument":
            sets.update(name for argument in part.args for name in _key(argument))
        elif isinstance(part, ast.alias):
            sets.add(part.asname or part.name)
            reads.update([f".{part.name}"] if isinstance(node, ast.ImportFrom) else [])
    if isinstance(node, ast.Expr) and _called(node.value) in _ADDING:  # Such as `layers.append(layer)`.
        holder = getattr(getattr(node.value, "func", None), "value", None)
        sets.add(getattr(holder, "id", None) or f".{getattr(holder, 'attr', '')}")
    if isinstance(node, _DEFINITIONS):
        sets.add(node.name)
    elif isinstance(node, ast.Return) and definition is not None:
        sets.add(f"={definition.name}")  # This stands for the function's result.
    if not isinstance(definition, _FUNCTIONS):  # A module's or a class's variable is also its attribute.
        sets.update([f".{name}" for name in sets - _local(node, sets, None) if name.isidentifier()])
    reads.update(f"={name}" for part in parts if (name := _called(part)))
    return sets - {"self"}, reads - {"self", ".self"}
