"""`explain`, `tune` and `watch --focus` of a script, which runs exactly once."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from jaxlat.analysis.choice import script_tuning
from jaxlat.analysis.choice.rule import Rule
from support.commands import marked, program


def test_explain_takes_the_costliest_program_to_its_lines(cli, training):
    done = cli("explain training.py --json -o page.html -- 300")
    report, (line,) = done.json, marked("training.py")
    assert (done.status, Path("runs").read_text(), report["program"]["id"]) == (0, "x", "step")
    lines = {entry["line"]: entry for entry in report["lines"]}
    assert (lines[line]["equations"], lines[line]["total"]["equations"]) == (600, 1200)
    assert lines[14]["compile_seconds"] > 0  # In a jitted function of its own, which was traced only once.
    assert ("recompile-shape", 28) in [(finding["code"], finding["line"]) for finding in report["findings"]]
    assert [p["id"] for p in report["script"]["programs"] if p["name"] == "step"] == ["step", "step#2"]
    assert report["replayed"] is False and "flame" in Path("page.html").read_text()


def test_focus_explains_the_first_compile_from_the_same_run(cli, training):
    done = cli("watch --json --focus step training.py 5")
    assert (done.status, Path("runs").read_text(), program(done.json, "step")["compiles"]) == (0, "x", 2)
    (point,) = done.json["focus"]["points"]
    assert {entry["line"]: entry["equations"] for entry in done.json["focus"]["lines"]}[14] == 10
    assert point["seconds"]["first_call"] > point["seconds"]["run"] > 0


@pytest.mark.slow
def test_focus_runs_on_the_calls_own_arguments_which_no_capture_holds(cli, write):
    write(
        "halving.py",
        """
        import jax, jax.numpy as jnp

        @jax.jit
        def halve(unread, x, key):
            x = x.astype(float) + 0 * jax.random.uniform(key)
            return jax.lax.while_loop(lambda x: x != 3, lambda x: x / 2, x)  # From most inputs it never ends.

        halve(jnp.ones(5), jnp.bfloat16(48), jax.random.key(0))
        """,
    )
    done = cli("watch --json --focus halve --capture saved halving.py")
    (point,) = done.json["focus"]["points"]
    assert (done.status, point["result"]["loss"]) == (0, 3) and point["seconds"]["run"] > 0
    assert {path.suffix for path in Path("saved/programs").iterdir()} == {".json", ".mlirbc", ".vhlo"}
    assert cli("sweep saved --program halve --samples 1 --json").points[0]["seconds"]["run"] is None


def test_into_a_package_that_the_script_lacks_is_named(cli, training):
    notes = cli("explain training.py --into optx --json -- 5").json["script"]["notes"]
    assert "--into optx: the script imports no package of that name." in notes


@pytest.mark.slow
def test_what_tune_prints_can_be_pasted(cli, training, monkeypatch):
    monkeypatch.setattr(Rule, "choose", lambda _, effects: effects[0])  # No clock decides.
    monkeypatch.setattr(script_tuning.ScriptTuning, "_shortens", lambda *_: True)
    done = cli(
        "tune training.py --samples 1 --calls 1 --try xla_backend_optimization_level=0 --try cache --json -o r.txt"
    )
    report = done.json
    assert (done.status, Path("runs").read_text()) == (0, "x")
    assert 0 < report["startup_seconds"] < report["script"]["wall_seconds"]
    for candidate in report["candidates"]:
        assert candidate["startup_seconds"] > 0 and candidate["outputs_match"] is None
        assert {"step", "step#2"} <= {effect["id"] for effect in candidate["programs"]}
    assert [point["samples"][0]["cache_hits"] > 0 for point in report["points"]] == [False, False, True]
    Path("pasted.py").write_text(report["cache_recommendation"]["paste"] + "\n" + Path("training.py").read_text())
    subprocess.run([sys.executable, "pasted.py"], check=True, capture_output=True)
    assert any("step" in name for name in os.listdir(".jax-cache"))
    assert "Outputs cannot be checked" in Path("r.txt").read_text()


def test_script_forces_a_file_with_a_build_to_run_once_and_never_be_imported(cli, write):
    write("s.py", "import jax\ndef build(): pass\nopen('runs', 'a').write('x')\njax.jit(lambda x: x + 1)(1.0)\n1 / 0")
    done = cli("explain s.py --script --no-run --json")
    assert (done.status, Path("runs").read_text(), done.points[0]["status"]) == (3, "x", "ok")
    assert done.json["script"]["problems"] == ["The script ended with status 1."]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("explain s.py --epochs 1", "go after --"),
        ("tune s.py --mode step", "takes no --mode"),
        ("explain s.py --xla xla_backend_optimization_level=0,1", "one value"),
        ("explain s.py --until-quiet soon", "soon"),
        ("explain missing.py --script", "there is no script"),
        ("explain drift -- --epochs", "takes no arguments"),
        ("explain drift --program step", "takes no --program"),
        ("watch --capture . s.py", "holds other files"),
    ],
)
def test_a_bad_request_is_refused_before_the_script_runs(cli, write, line, complaint):
    write("s.py", "open('ran', 'w')")
    done = cli(line)
    assert (done.status, os.listdir()) == (2, ["s.py"]) and complaint in done.err


@pytest.mark.parametrize(("source", "status"), [("print(1)", 2), ("1 / 0", 3)])
def test_a_script_that_compiles_nothing(cli, write, source, status):
    done = cli("tune", write("s.py", source))
    assert done.status == status and "compiled nothing" in done.err
