"""What the user's source text adds: which lines are in loops, and the lines themselves."""

from __future__ import annotations

import ast
import linecache
import re
from collections.abc import Iterable

from jaxlat.host import source_code
from jaxlat.host.redaction import clip

_LOOPS = (ast.For, ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_DERIVATIVES = ("grad", "value_and_grad", "jacfwd", "jacrev", "jacobian", "hessian", "filter_grad")
_ITERATING = (
    "sum",
    "max",
    "min",
    "any",
    "all",
    "sorted",
    "list",
    "tuple",
    "map",
    "functools.reduce",
    "reduce",
    "math.prod",
)
_CONTEXT, _LONGEST_LINE = 3, 240


class SourceText:
    def __init__(self, path: str) -> None:
        linecache.checkcache(path)  # A notebook may have edited and reloaded the file.
        self._lines = linecache.getlines(path)
        self._is_cell = not path.endswith(".py")
        self.loops: dict[int, tuple[int, ...]] = {}
        """For each line in a loop of its own function, the first lines of those loops, outermost first."""
        self.derivative_loops: list[int] = []
        """Lines like `f = jax.grad(f)` in a loop. They build a function, so no equation's stack has them."""
        self.checkify = next((n for n, text in enumerate(self._lines, 1) if re.search(r"\bcheckify\(", text)), None)
        """The first line that applies it, which is on no equation's stack either."""
        self.builtins: dict[int, str] = {}
        """For each line that has one, the function of Python's own that iterates over its argument."""
        if any(word in "".join(self._lines) for word in ("for", "while", *_ITERATING)):
            try:
                self._visit(ast.parse("".join(self._lines)), ())
            except (SyntaxError, ValueError, RecursionError):
                self.loops = {}

    def _visit(self, node: ast.AST, around: tuple[int, ...]) -> None:
        if isinstance(node, _LOOPS) or (isinstance(node, ast.FunctionDef) and around):
            is_loop = isinstance(node, _LOOPS)
            around = tuple(dict.fromkeys((*around, node.lineno))) if is_loop else ()
            self.loops.update(dict.fromkeys(range(node.lineno, (node.end_lineno or node.lineno) + 1), around))
        if around and isinstance(node, ast.Assign) and isinstance(call := node.value, ast.Call) and call.args:
            name = getattr(call.func, "attr", getattr(call.func, "id", ""))
            if name in _DERIVATIVES and ast.unparse(call.args[0]) == ast.unparse(node.targets[0]):
                self.derivative_loops.append(node.lineno)
        if isinstance(node, ast.Call) and isinstance(node.func, (ast.Name, ast.Attribute)):
            owner = getattr(getattr(node.func, "value", None), "id", "?")
            name = node.func.id if isinstance(node.func, ast.Name) else f"{owner}.{node.func.attr}"
            if name in _ITERATING and not any(isinstance(argument, _LOOPS) for argument in node.args):
                self.builtins.setdefault(node.lineno, name)
        for child in ast.iter_child_nodes(node):
            self._visit(child, around)

    def excerpt(self, lines: Iterable[int]) -> dict[int, str]:
        """Returns the text of these lines, of their loops' first lines, and of a few lines around each."""
        marked = {first for line in lines for first in (line, *self.loops.get(line, ()))}
        wanted = {near for line in marked for near in range(line - _CONTEXT, line + _CONTEXT + 1)}
        lines_shown = source_code.blanked(tuple(self._lines), self._is_cell)
        return {n: clip(lines_shown[n - 1], _LONGEST_LINE) for n in sorted(wanted) if 0 < n <= len(self._lines)}
