"""Every command and Python example of the README and the manual, at small sizes."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.commands import SAMPLES, TESTS, git

ROOT = TESTS.parent
PAGES = {path.name: path.read_text() for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
BLOCKS = [
    (page, language, body)
    for page, text in PAGES.items()
    for language, body in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", text)
]
FILES = {found[1]: body for _, _, body in BLOCKS if (found := re.match(r"# (\S+\.(?:py|toml))\n", body))}
TRAIN = """
import sys, jax, jax.numpy as jnp

@jax.jit
def train_step(x):
    return jnp.tanh(x)

train_step(jnp.ones(3))
"""
SMALLER = {
    r"\b(\d+)\.\.\d+(:x\d)?": r"\1..2",
    r"rtx3080,h100": "rtx3080",
    r"--(depth|layers|blocks|steps|epochs) \d\d+": r"--\1 3",
    r"(sweep|explain|tune|fix) srgan": r"\g<0> --channels 2 --batch 1 --size 4",
    r"sweep configs/drift.toml": r"\g<0> --layers 1 --particles 4",
    r"(sweep|explain|tune|fix) (configs/)?recurrent(.toml)?": r"\g<0> --steps 3 --batch 2",
    r"sweep (configs/)?split(.toml)?": r"\g<0> --features 8 --sources 4 --targets 2 --batch 8",
    r"jaxlat (sweep|tune|fix|bisect) ": r"\g<0>--samples 1 ",
    r"jaxlat tune (?!.*--try)": r"\g<0>--try cache ",
    r"--good \S+ --bad \S+": "--good 0.10.1 --bad 0.10.2",
    r"(jaxlat shrink .*)--good \S+": r"\1--good 0.10.1",
    r"jaxlat check (?!.*--against)": r"\g<0>--samples 1 ",
    r"origin/main": "main",
    r"--against": "--fail-over 900% --against",
}
SMALLER_FILES = {
    r"\b1\.\.\d+:x\d": "1..3",
    r"DAYS = \d+": "DAYS = 4",
    r"BANK = .*": "BANK = (96,)",
    r"depth: int = \d\d": "depth: int = 2",
    r'"srgan", blocks="0..5"': '"drift", layers="1..2"',
}


def shrunk(text, table):
    for pattern, replacement in table.items():
        text = re.sub(pattern, replacement, text)
    return text


def examples():
    """A block's commands run in one folder, in order. A command with a PLACEHOLDER is a form, and no example."""
    for page, language, body in BLOCKS:
        if language in ("sh", "console"):
            prompt = r"\$ " if language == "console" else ""
            if lines := re.findall(rf"(?m)^{prompt}((?:jaxlat|pytest) .*)$", body):
                yield page, lines
    for page, text in PAGES.items():
        prose = re.sub(r"(?ms)^```.*?^```", "", text)
        for line in re.findall(r"(?<!\[)`(jaxlat [a-z]+ [^`\n]+)`", prose):
            if not re.search(r"\b[A-Z]{3,}|…", line):
                yield page, [line]


EXAMPLES = {" && ".join(lines): page for page, lines in examples()}


@pytest.fixture
def project(write, monkeypatch):
    for name, text in FILES.items():
        write(name, shrunk(text, SMALLER_FILES))
    for path in (ROOT / "docs" / "examples").glob("*.py"):
        write(f"docs/examples/{path.name}", shrunk(path.read_text(), SMALLER_FILES))
    shutil.copytree(ROOT / "configs", "configs"), shutil.copytree(TESTS / "scripts", "tests/scripts")
    for name in ("train.py", "fit.py", "neural_cde.py", "song_matcher.py"):
        write(name, TRAIN)
    write("turbine_yield.py", FILES["model.py"])
    write("demo.ipynb", json.dumps({"cells": [{"cell_type": "code", "source": TRAIN}]}))
    for name in ("base", "new", "report"):
        shutil.copy(SAMPLES / "sweep.json", f"{name}.json")
    git("init", "-q", "-b", "main"), git("add", "."), git("commit", "-qm", "Start")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")


@pytest.fixture
def run(cli, project, monkeypatch):
    def run_command(words, request):
        if re.search("compile.for|--good", request):
            monkeypatch.setenv("JAXLAT_CACHE_DIR", str(ROOT / ".venv-cuda"))
        return cli("", *words)

    return run_command


@pytest.mark.parametrize("example", EXAMPLES)
def test_a_command(run, monkeypatch, example):
    for line in example.split(" && "):
        program, *words = shlex.split(shrunk(line.partition(" | ")[0], SMALLER), comments=True)
        if program == "pytest":
            assert subprocess.run([program, *words]).returncode == 0
        elif "slurm" in words:  # make test-slurm has the daemons. Here it gets as far as looking for them.
            monkeypatch.setenv("PATH", "")
            assert "no sbatch on PATH" in run(words, line).err
        else:
            done = run(words, line)
            # No clock decides: these may find a time too high, two releases alike, or nothing slow.
            assert done.status in ((0, 1) if words[0] in ("bisect", "check", "shrink") else (0,)), done.out + done.err


@pytest.mark.parametrize("name", [name for name in FILES if name.endswith(".toml")])
def test_a_config(run, name):
    done = run(["check", name, "--samples", "1", "--json"], FILES[name])
    budgets = done.json["budgets"]
    assert done.status in (0, 1) and budgets and None not in [budget["value"] for budget in budgets]


@pytest.mark.parametrize("page", sorted({page for page, language, body in BLOCKS if language == "python"}))
def test_a_pages_python(project, write, page):
    """As the cells of one notebook, so that an example may use what an earlier one made, and the magic."""
    bodies = [body for name, language, body in BLOCKS if (name, language) == (page, "python")]
    cells = [{"cell_type": "code", "source": shrunk(body, SMALLER_FILES)} for body in bodies]
    write("page.ipynb", json.dumps({"cells": cells}))
    done = subprocess.run(["jaxlat", "watch", "page.ipynb"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_no_config_is_left_out():
    assert all(body in FILES.values() for _, language, body in BLOCKS if language == "toml")


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_links(page):
    folder = ROOT if page == "README.md" else ROOT / "docs"
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", PAGES[page])):
        assert (folder / path).exists(), path
        headings = re.findall(r"(?m)^#+ (.*)", PAGES[Path(path).name or page]) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]
