"""Run a notebook's cells in order, in its own folder, as Jupyter's Run All would."""

from __future__ import annotations

import ast
import asyncio
import importlib.util
import linecache
import os
import sys
import traceback
import types
from typing import Any

from jaxlat.host import cells
from jaxlat.worker.boot import unload_shadowed_modules


def main(argv: list[str]) -> None:
    sources = cells.read_notebook(argv[0])
    folder = os.path.dirname(os.path.abspath(argv[0]))
    os.environ.setdefault("MPLBACKEND", "agg")  # A window would wait to be closed.
    run = _with_ipython() if importlib.util.find_spec("IPython") else _without_ipython()
    os.chdir(folder)
    sys.argv = list(argv)
    sys.path.insert(0, folder)
    unload_shadowed_modules()

    async def run_all() -> bool:
        for number, cell in enumerate(sources, 1):
            if not await run(f"cell {number}", cell.source) and not cell.may_raise:
                return False
            await asyncio.sleep(0)  # Tasks go on between cells.
        return True

    # A kernel's cells run inside an event loop. `asyncio.run` would also take over Ctrl-C.
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    if not loop.run_until_complete(run_all()):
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

    async def run(name: str, source: str) -> bool:
        shell.compile.name = name
        try:
            python = shell.transform_cell(source)
        except Exception:  # `run_cell` reports it.
            python = ""
        if shell.should_run_async(source, transformed_cell=python):
            return bool((await shell.run_cell_async(source, store_history=True, transformed_cell=python)).success)
        return bool(shell.run_cell(source, store_history=True).success)

    return run


def _without_ipython() -> Any:
    module = sys.modules["__main__"] = types.ModuleType("__main__")

    async def run(name: str, source: str) -> bool:
        linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
        try:
            code = compile(source, name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
            if (awaiting := eval(code, vars(module))) is not None:
                await awaiting
        except Exception as error:
            traceback.print_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
            if isinstance(error, SyntaxError):
                print(f"If that is IPython's syntax, install ipython for {sys.executable}.", file=sys.stderr)
            return False
        return True

    return run
