"""`jaxlat.sweep`, `jaxlat.load`, and what a report does for itself."""

from pathlib import Path

import numpy as np
import pytest
from rich.console import Console

import jaxlat
from jaxlat.render.formats import EXTENSIONS
from support import fakes
from support.commands import SAMPLES


@pytest.mark.parametrize("layers", ["1..3", [1, 2, 3], range(1, 4), np.arange(1, 4), (np.int64(1), 2, 3)])
def test_a_sweep_is_the_command_lines(cli, monkeypatch, capfd, layers):
    monkeypatch.setattr("os.getloadavg", lambda: (0.0, 0.0, 0.0))  # A report quotes the load of a busy machine.
    fakes.install(monkeypatch)
    report = jaxlat.sweep("drift", layers=layers, mode="forward", samples=2)
    assert capfd.readouterr() == ("", "") and isinstance(report, jaxlat.SweepReport)
    assert report.render() == cli("sweep drift --layers 1..3 --mode forward --samples 2 -q").out


def test_keywords_win_over_a_config_and_progress_is_asked_for(write, monkeypatch, capfd):
    fakes.install(monkeypatch)
    config = write("c.toml", '[[sweep]]\ntarget = "drift"\nsamples = 5\nparams.layers = "1,2"')
    assert [len(point.samples) for point in jaxlat.sweep(config, samples=1, progress=True).points] == [1, 1]
    assert capfd.readouterr().err.count("\n") == 2


def test_params_reaches_a_parameter_with_an_options_name(write, in_process):
    path = write("m.py", "import jax\ndef build(devices=1, mode='a', cap: int | None = 3): return abs, (1.0,)")
    (point,) = jaxlat.sweep(path, cap=None, params={"mode": "b", "devices": 2}, samples=1).points
    assert (point.params, point.settings.devices) == ({"devices": 2, "mode": "b", "cap": None}, None)


def test_explain_takes_a_target_too(monkeypatch):
    fakes.install(monkeypatch)
    (point,) = jaxlat.explain("drift", layers=2).points
    assert (point.params["layers"], len(point.samples)) == (2, 1)


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: jaxlat.sweep("srgna"), "Did you mean srgan"),
        (lambda: jaxlat.sweep("drift", layrs=2), "Did you mean"),
        (lambda: jaxlat.sweep("drift", samples=0), "samples"),
        (lambda: jaxlat.sweep("drift", layers=object()), "params.layers"),
        (lambda: jaxlat.sweep("drift", layers=range(10**12)), "10,000"),
        (lambda: jaxlat.sweep("drift", layers=[]), "layers"),
        (lambda: jaxlat.sweep(print), "cannot be given a function"),
        (lambda: jaxlat.load("missing.json"), "missing.json"),
        (lambda: jaxlat.load(3), "a name or a path"),
        (lambda: jaxlat.load(SAMPLES / "sweep.json").save("r.pdf"), "extension"),
        (lambda: jaxlat.load(SAMPLES / "sweep.json").render("trace"), "explain or watch"),
    ],
)
def test_bad_input_is_jaxlats_own_exception(call, said):
    with pytest.raises(jaxlat.InputError, match=said):
        call()


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.json")), ids=lambda path: path.stem)
def test_a_report_shows_and_saves_itself_as_the_command_would(cli, path):
    report = jaxlat.load(path)
    for extension, name in EXTENSIONS.items():
        if (shown := cli("show --format", name, path)).out:
            report.save(f"r{extension}"), report.save(f"r{extension}")
            assert Path(f"r{extension}").read_bytes().decode() == shown.out
    with (console := Console(width=80)).capture() as captured:
        console.print(report)
    assert str(report) == repr(report) == cli("show", path).out.removesuffix("\n")
    assert captured.get().split() == str(report).split() and jaxlat.load("r.json") == report


def test_a_report_is_never_saved_over_a_file_of_the_users(write):
    notes = write("notes.md", "Mine.")
    with pytest.raises(jaxlat.InputError, match="there already"):
        jaxlat.load(SAMPLES / "sweep.json").save(notes)
    assert notes.read_text() == "Mine."
