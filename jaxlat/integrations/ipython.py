"""`%load_ext jaxlat`, and `%%jaxlat`."""

import ast
import io
import sys
import tokenize
from types import FrameType
from typing import Any

from IPython.core.error import UsageError
from IPython.display import display

from jaxlat.host import cells
from jaxlat.live.watcher import Watcher


def load_ipython_extension(shell: Any) -> None:
    def jaxlat(line: str, cell: str) -> Any:
        """Run this cell, and show what it compiled, and why again. `%%jaxlat NAME` also keeps the report in NAME."""
        __tracebackhide__ = True
        name = line.partition("#")[0].strip()
        if name and not name.isidentifier():
            raise UsageError(f"%%jaxlat takes at most a name to keep its report in, and not {name!r}.")
        number = _running_cell(shell)
        statements, last = _compiled(shell, cell, number)
        watcher = Watcher(f"cell {number}", remembering=True)
        try:
            with watcher:
                exec(statements, shell.user_global_ns, shell.user_ns)
                return eval(last, shell.user_global_ns, shell.user_ns)
        finally:
            if name:
                shell.user_ns[name] = watcher.report
            display(watcher.report)  # type: ignore[no-untyped-call]

    shell.register_magic_function(jaxlat, "cell")


def _running_cell(shell: Any) -> int:
    """Returns the running cell's number from the stack. Releases of IPython differ in when they advance their count."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if name := cells.name_of(frame.f_code.co_filename):
            return int(name.split()[1])
        frame = frame.f_back
    return int(shell.execution_count)


def _ends_in_semicolon(source: str) -> bool:
    """Whether the cell ends in a semicolon, in which case IPython shows no result."""
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    words = [token.string for token in tokens if token.type != tokenize.COMMENT and token.string.strip()]
    return words[-1:] == [";"]


def _compiled(shell: Any, cell: str, number: int) -> tuple[Any, Any]:
    """Returns the cell's statements, and the expression that it ends in. Their lines count from the magic's own."""
    blank = cell[: len(cell) - len(cell.lstrip())].count("\n")
    source = "# %%jaxlat\n" + "\n" * blank + shell.transform_cell(cell)
    file = shell.compile.cache(source, number, raw_code=source)
    cells.remember(file, number)
    module = shell.transform_ast(shell.compile.ast_parse(source, file))
    quiet = _ends_in_semicolon(source)
    shown = module.body and isinstance(module.body[-1], ast.Expr) and not quiet
    last = ast.Expression(module.body.pop().value) if shown else ast.parse("None", mode="eval")
    return shell.compile(module, file, "exec"), shell.compile(last, file, "eval")
