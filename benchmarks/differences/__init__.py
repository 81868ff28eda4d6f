"""Whether a comparison's first difference is the costly edit of a commit, and what outlines cost.

Each commit makes one costly edit to a program in this folder, among harmless ones that move its lines.
"""

import random
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.harness import SCRIPTS, Figure, jaxlat, script, timed

HERE = Path(__file__).parent
PADDING = ("# A note for later.", "", "def unused_{}(value):\n    return value + 1\n", "LIMIT_{} = 7")
HARMLESS_EDITS = 3


def _commit(source: str, program: dict[str, Any], edit: dict[str, str], seed: int) -> tuple[str, int]:
    """Returns the edited source, and the line of the costly edit."""
    rng = random.Random(seed)
    source = source.replace(edit["old"], edit["new"].replace("  # here", "  # costly"), 1)
    for old, new in rng.sample(program["harmless"], HARMLESS_EDITS):
        source = source.replace(old, new)
    blocks = source.split("\n\n\n")
    for number in range(len(blocks)):
        blocks[number] += "\n\n\n" + rng.choice(PADDING).format(number)
    lines = "\n\n\n".join(blocks).splitlines()
    (line,) = (number for number, text in enumerate(lines, 1) if text.endswith("# costly"))
    return "\n".join(lines).replace("  # costly", "") + "\n", line


def _measure(folder: Path, name: str, source: str, report: str) -> None:
    (folder / name).write_text(source)
    is_builder = "def build(" in source
    jaxlat(f"sweep -o {report} --samples 1 --no-run {name}" if is_builder else f"watch -o {report} {name}", cwd=folder)


def _commits() -> Figure:
    wrong, count = [], 0
    for name, program in tomllib.loads((HERE / "edits.toml").read_text()).items():
        with tempfile.TemporaryDirectory() as folder:
            source = (HERE / f"{name}.py").read_text()
            _measure(Path(folder), f"{name}.py", source, "base.json")
            for edit in program["costly"]:
                count += 1
                edited, line = _commit(source, program, edit, seed=count)
                _measure(Path(folder), f"{name}.py", edited, "new.json")
                found = jaxlat("compare base.json new.json", (0, 1), cwd=folder)[1]["differences"][:1]
                if [difference["line"] for difference in found] != [line]:
                    wrong.append(f"{name}:{line} {found}")
    return Figure(f"commits of {count} whose costly edit comes first", count - len(wrong), 18, detail="; ".join(wrong))


def _cost_in_a_run(name: str) -> Figure:
    """The outlines are timed inside the run, since 2% is far below the noise between two runs."""
    shares = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, SCRIPTS / "outlining_cost.py", folder, SCRIPTS / name]
            shares.append(float(timed(command)[1].split()[-1]))
    return Figure(f"{name}, outlining and the record / the rest of a watched run", median(shares), most=0.02)


def run() -> Iterator[Figure]:
    yield _commits()
    yield from map(_cost_in_a_run, ("nnx_training.py", "nuts_sampling.py", "fitting.py"))
    tracing, outlining, comparing = map(float, script("comparing_cost.py")[1].split())
    detail = f"{tracing:.1f} s to trace one, {outlining:.1f} s to outline both, {comparing * 1000:.0f} ms to compare"
    yield Figure(
        "100,000 equations, outlining and comparing two / tracing one",
        (outlining + comparing) / tracing,
        most=1,
        detail=detail,
    )
