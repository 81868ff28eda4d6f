"""The magic in a real kernel, and a notebook as a script."""

import json
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

from support.commands import program

IMPORTS = "%load_ext jaxlat\nimport jax, jax.numpy as jnp, numpy as np, jaxlat"
DEFINING = "%%jaxlat seen\n@jax.jit\ndef step(x):\n    return jnp.tanh(x)\nstep(np.ones(2)).shape"
CELLS = {
    "imports": IMPORTS,
    "first": DEFINING,
    "again": DEFINING,
    "other shape": "%%jaxlat\n\nstep(np.ones(3));",
    "maker": "def train():\n    return jax.jit(lambda x: x * 2)(1.0)",
    "made": "%%jaxlat\ntrain();",
    "made again": "%%jaxlat\ntrain();",
    "explain": "def f(x):\n    for _ in range(9):\n        x = jnp.sin(x)\n    return x\njaxlat.explain(f, 1.0)",
    "error": "%%jaxlat\nstep(np.ones(4))\n1 / 0",
    "kept": "print(seen.programs[0].recompiles[0].detail)",
    "bad line": "%%jaxlat --json\npass",
}


def notebook(*sources):
    return nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])


def text(outputs):
    return " ".join(" ".join(output.get("data", {}).get("text/plain", "") for output in outputs).split())


@pytest.mark.filterwarnings("ignore")
def test_the_magic_and_a_reports_display(write, monkeypatch, tmp_path):
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    write("kernels/here/kernel.json", json.dumps({"argv": command, "display_name": "here", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path)), monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    run = nbclient.execute(notebook(*CELLS.values()), kernel_name="here", allow_errors=True)
    outputs = {name: cell.outputs for name, cell in zip(CELLS, run.cells, strict=True)}
    assert "step cell 2, line 2" in text(outputs["first"]) and text(outputs["first"]).endswith("(2,)")
    assert "run again" not in text(outputs["first"])
    assert "cell 3, line 5 step, once more: a cell was run again" in text(outputs["again"])
    assert "cell 4, line 3 step, once more: x f32[2] → f32[3]" in text(outputs["other shape"])
    assert "once more: a new function object" in text(outputs["made again"])
    (explained,) = outputs["explain"]
    assert "cell 8, line 3" in text([explained]) and 'id="flame"' in explained["data"]["text/html"]
    assert [output.get("ename") for output in outputs["error"]] == [None, "ZeroDivisionError"]
    assert outputs["kept"][0]["text"] == "cell-run-again\n" and "at most a name" in str(outputs["bad line"])


PLAIN = ["import jax, numpy as np, helper", "", "@jax.jit\ndef step(x):\n    return x * helper.TWO", "step(np.ones(2))"]


@pytest.mark.parametrize("ipython", [True, False])
def test_a_notebook_is_watched_in_its_own_folder(cli, write, monkeypatch, ipython):
    write("work/helper.py", "TWO = int(open('two.txt').read())"), write("work/two.txt", "2")
    last = "step(np.ones(3))\n1 / 0"
    cells = notebook(*PLAIN, "!true\n" * ipython + last, "step(np.ones(4))")
    Path("work/demo.ipynb").write_text(json.dumps(cells), "utf-8-sig")
    if not ipython:
        hiding = write("site/sitecustomize.py", "import sys\nsys.modules['IPython'] = None")
        monkeypatch.setenv("PYTHONPATH", str(hiding.parent))
    done = cli("watch --json work/demo.ipynb")
    step = program(done.json, "step")
    assert (done.status, step["file"], step["line"], step["compiles"]) == (1, "cell 2", 1, 2)
    assert (step["recompiles"][0]["file"], step["recompiles"][0]["line"]) == ("cell 4", 1 + ipython)
    assert "ZeroDivisionError" in done.err


def test_a_notebook_is_explained(cli, write, forked):
    write("helper.py", "TWO = 2"), write("demo.ipynb", json.dumps(notebook(*PLAIN)))
    report = cli("explain demo.ipynb --program step --json").json
    assert report["sources"]["cell 2"]["3"].strip() == "return x * helper.TWO"
    assert ("cell 2", 3) in [(line["file"], line["line"]) for line in report["lines"]]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("{", "it is not JSON"),
        ('{"worksheets": []}', "format 4"),
        ('{"cells": [], "metadata": {"kernelspec": {"language": "R"}}}', "its language is r"),
    ],
)
def test_what_is_no_python_notebook_is_refused(cli, write, content, said):
    done = cli("watch", write("demo.ipynb", content))
    assert done.status == 2 and said in done.err
