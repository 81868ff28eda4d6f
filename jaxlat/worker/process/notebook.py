"""Run a notebook's cells in order, in its own folder, as Jupyter's Run All would."""

from __future__ import annotations

import importlib.util
import linecache
import os
import sys
import traceback
import types
from typing import Any

from jaxlat.host import cells
from jaxlat.worker.boot import make_way


def main(argv: list[str]) -> None:
    sources, folder = cells.read_notebook(argv[0]), os.path.dirname(os.path.abspath(argv[0]))
    os.environ.setdefault("MPLBACKEND", "agg")  # A window would wait to be closed.
    run = _with_ipython() if importlib.util.find_spec("IPython") else _without_ipython()
    os.chdir(folder)
    sys.argv = list(argv)
    sys.path.insert(0, folder)
    make_way()
    for number, source in enumerate(sources, 1):
        if not run(f"cell {number}", source):
            sys.exit(1)


def _with_ipython() -> Any:
    from IPython.core.compilerop import CachingCompiler
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    class Naming(CachingCompiler):
        name = ""

        def get_code_name(self, raw_code: str, transformed_code: str, number: int) -> str:
            return self.name

    class Windowless(InteractiveShell):
        def enable_gui(self, gui: object = None) -> None: ...

    config = Config({"HistoryManager": {"enabled": False}, "InteractiveShell": {"colors": "nocolor"}})
    shell: Any = Windowless.instance(config=config, compiler_class=Naming)

    def run(name: str, source: str) -> bool:
        shell.compile.name = name
        return bool(shell.run_cell(source, store_history=True).success)

    return run


def _without_ipython() -> Any:
    module = sys.modules["__main__"] = types.ModuleType("__main__")

    def run(name: str, source: str) -> bool:
        linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
        try:
            exec(compile(source, name, "exec", dont_inherit=True), vars(module))
        except Exception as error:
            traceback.print_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
            if isinstance(error, SyntaxError):
                print(f"If that is IPython's syntax, install ipython for {sys.executable}.", file=sys.stderr)
            return False
        return True

    return run
