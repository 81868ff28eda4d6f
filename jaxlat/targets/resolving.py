"""What a TARGET names, and which parameters it takes."""

import dataclasses
import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from jaxlat.errors import InputError, did_you_mean
from jaxlat.files.captures import INDEX, is_capture
from jaxlat.host import cells
from jaxlat.models.catalog import WORKLOADS
from jaxlat.protocol.contract import EXAMPLE, Parameter, Value
from jaxlat.protocol.events import Described
from jaxlat.protocol.jobs import Builder, Source
from jaxlat.schema.config import SweepRequest
from jaxlat.targets import bindings
from jaxlat.targets.script import similar_file

_DOTTED = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*")

Kind = Literal["builder", "script", "capture"]


@dataclass(frozen=True)
class Target:
    given: str
    name: str
    """This goes into ids, so it is the same on any machine: a file's name, and not its path."""
    location: str
    """An absolute path that ends in `.py`, or a module's name."""
    function: str = "build"
    builtin: bool = False
    parameters: tuple[Parameter, ...] = ()
    open: bool = True
    """Whether it takes parameters beyond those: with `**kwargs`, or because nobody has looked yet."""
    kind: Kind = "builder"
    fixed: Source | None = None
    """The source of a target that takes no parameters."""

    @property
    def is_file(self) -> bool:
        return self.kind == "script" or (self.kind == "builder" and self.location.endswith(".py"))

    @property
    def data_parallel(self) -> bool:
        return self.builtin and WORKLOADS[self.location.rpartition(".")[2]].data_parallel

    @property
    def folder(self) -> Path:
        return Path(self.location).parent if self.is_file else Path.cwd()

    def source(self, params: dict[str, Value]) -> Source:
        defaults = {p.name: p.default for p in self.parameters if not p.required}
        at_default = tuple(name for name, value in params.items() if name in defaults and defaults[name] == value)
        return self.fixed or Builder(self.location, self.function, params, at_default=at_default)

    def described(self, described: Described) -> "Target":
        return dataclasses.replace(self, parameters=described.parameters, open=described.open)

    def parameter(self, name: str, options: tuple[str, ...] = ()) -> Parameter:
        """Looks a parameter up, or raises.

        `options` are the command's own, for the hint in case one of those was meant.
        """
        written = name.replace("-", "_")
        for parameter in self.parameters:
            if parameter.name == written:
                return parameter
        if self.open:
            return Parameter(written, "any")
        if self.kind != "builder":
            after = f" The script's own options go after --, as in {self.given} -- --{name}."
            after = after if self.kind == "script" else ""
            raise InputError(f"there is no option --{name}.{did_you_mean(name, options, '--')}{after}")
        names = [parameter.name for parameter in self.parameters]
        takes = f"It takes: {', '.join(names)}." if names else "It takes none."
        raise InputError(
            f"{self.name} has no parameter {name!r}.{did_you_mean(name, [*names, *options], '--')} {takes}"
        )


def kind_of(request: SweepRequest, base: Path) -> Kind:
    """Says what kind of target a request names. A file is read to tell that, and never run."""
    path = base / os.path.expanduser(request.named)
    if request.script is not None or cells.is_notebook(request.target):
        return "script"
    if request.target in WORKLOADS:
        return "builder"
    if request.target.endswith(".py") and os.path.isfile(path):
        return "builder" if bindings.can_bind(path, "build") else "script"
    if os.path.isfile(path) and path.suffix in ("", ".sh", ".bash"):
        return "script"
    return "capture" if is_capture(path) else "builder"


def whole_script(request: SweepRequest, base: Path) -> Target:
    """Makes a target of a script. Its arguments may hold secrets, so its name has only their digest."""
    path = Path(os.path.abspath(base / os.path.expanduser(request.named)))
    if not os.path.isfile(path):
        raise InputError(f"there is no script {os.path.relpath(path)}.{similar_file(path)}")
    digest = hashlib.sha256(ascii(request.args).encode()).hexdigest()[:4]
    which = f"[{digest}]" if request.args else ""
    return Target(request.named + which, path.name + which, str(path), which, open=False, kind="script")


def resolve(given: str, base: Path) -> Target:
    if given in WORKLOADS:
        workload = WORKLOADS[given]
        return Target(given, given, workload.module, builtin=True, parameters=workload.parameters, open=False)
    where, colon, function = given.rpartition(":")
    if not colon or given.endswith(".py"):
        where, function = given, "build"
    if not _DOTTED.fullmatch(function):
        raise InputError(f"{given} names no function after the colon. Did you mean {where}:build?\n\n{EXAMPLE}")
    if where.endswith(".py"):
        path = Path(os.path.abspath(base / os.path.expanduser(where)))
        if not os.path.isfile(path):
            raise InputError(f"there is no file {os.path.relpath(path)}.{similar_file(path)}\n\n{EXAMPLE}")
        bindings.require(path, function.partition(".")[0], named=where != given)
        return Target(given, f"{path.name}:{function}", str(path), function)
    if colon and _DOTTED.fullmatch(where):
        return Target(given, given, where, function)
    hint = f" Did you mean {where}.py:{function}?" if os.path.isfile(base / f"{where}.py") else ""
    if Path(given).name == INDEX:
        raise InputError(f"a capture is its whole folder. Did you mean {Path(given).parent}?")
    if not hint and os.path.isdir(base / given):
        raise InputError(f"{given} is a folder, but no capture: it has no {INDEX}. jaxlat watch --capture makes one.")
    raise InputError(
        f"there is no workload {given!r}.{hint or did_you_mean(given, WORKLOADS)} Built in: {', '.join(WORKLOADS)}. "
        "Your own is path/to/file.py:build or package.module:build."
    )


def tell_apart(targets: Sequence[Target]) -> list[Target]:
    """Renames targets whose files have the same name, so that each keeps as much of its path as differs."""
    named, by_name = [], defaultdict(set)
    for target in targets:
        by_name[target.name].add(Path(target.location).parts)
    for target in targets:
        twins = by_name[target.name]
        depth = 1
        while len({parts[-depth:] for parts in twins}) < len(twins):
            depth += 1
        separator = "" if target.kind == "script" else ":"
        name = "/".join(Path(target.location).parts[-depth:]) + separator + target.function
        named.append(dataclasses.replace(target, name=name) if depth > 1 and target.kind != "capture" else target)
    return named
