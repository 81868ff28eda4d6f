"""Saved reports and configs: every format version, every kind, every output format, and damaged input."""

import contextlib
import csv
import io
import json
import tomllib
from pathlib import Path

import jsonschema
import pytest

from jaxlat.errors import InputError
from jaxlat.files.configs import read_config
from jaxlat.schema.kinds import KINDS
from support.commands import SAMPLES

FORMATS = SAMPLES.parent
REPORTS = sorted(FORMATS.glob("*/*.json"))
CONFIGS = [*FORMATS.glob("*/*.toml"), *(FORMATS.parents[1] / "configs").glob("*.toml")]
SWEEP = FORMATS / "1" / "sweep.json"
HOSTILE = "=cmd()|[/x]<img src=x>\x1b[31m`*_@someone"


def contains(whole, part):
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return whole == part


def test_every_kind_has_a_sample():
    assert {path.stem for path in REPORTS} >= set(KINDS)


@pytest.mark.parametrize("path", REPORTS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_saved_report_opens_whole_in_every_format(cli, path):
    saved, shown = json.loads(path.read_text()), cli("show --json", path).json
    assert contains(shown, saved)
    for schema in (cli("schema").json, cli("schema", saved["kind"]).json):
        jsonschema.Draft202012Validator(schema).validate(shown)
    assert max(map(len, cli("show", path).out.partition("Markdown for")[0].splitlines())) <= 80
    assert cli("show --format markdown", path).out.startswith("### ")
    assert cli("show --format html", path).out.rstrip().endswith("</html>")
    header, *rows = csv.reader(io.StringIO(cli("show --format csv", path).out))
    assert rows and {len(row) for row in rows} == {len(header)}
    entries = cli("show --format benchmark", path).json
    assert entries and all({"name", "unit", "value"} <= entry.keys() for entry in entries)
    assert len({entry["name"] for entry in entries}) == len(entries)


def test_the_schema_takes_a_fresh_report_and_refuses_a_wrong_one(cli, in_process):
    validator = jsonschema.Draft202012Validator(cli("schema").json)
    report = cli("sweep drift --layers 1 --samples 1 --json").json
    assert validator.is_valid(report)
    report["points"][0]["status"] = "fine"
    assert not validator.is_valid(report) and not validator.is_valid({})


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.stem)
def test_a_saved_config_opens(cli, path):
    data = tomllib.loads(path.read_text())
    assert [request.target for request in read_config(path).sweep] == [entry["target"] for entry in data["sweep"]]
    jsonschema.validate(data, cli("schema config").json)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "", "is empty"),
        (lambda text: text[: len(text) // 2], "is truncated"),
        (lambda text: text.replace('"schema": 1', '"schema": 2'), "newer format 2"),
        (lambda text: text.replace('"status"', '"staus"'), "points[0].status is missing"),
        (lambda text: "srgan · pullback", "is not JSON"),
        (lambda text: "[" * 100_000, "too deep"),
    ],
)
def test_a_damaged_report_says_how(cli, damage, message):
    Path("r.json").write_text(damage(SWEEP.read_text()))
    done = cli("show r.json")
    assert (done.status, done.out) == (2, "") and message in done.err


def test_an_oversized_report_is_refused_unread(cli):
    with open("r.json", "wb") as file:
        file.truncate(300_000_000)
    assert "too large: the limit is 256 MB" in cli("show r.json").err


@pytest.mark.parametrize("path", REPORTS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_users_text_stays_text(cli, path):
    text = path.read_text()
    for name in ("drift", "programs.py", "score", "filter_bank.py", "turbine_yield.py", "textures.py"):
        text = text.replace(name, json.dumps(HOSTILE)[1:-1])
    Path("r.json").write_text(text)
    shown = {name: cli("show r.json --details --format", name).out for name in ("table", "markdown", "html", "csv")}
    assert "[/x]<img" in shown["table"] and not any("\x1b" in output for output in shown.values())
    assert "<img" not in shown["html"] and "<img" not in shown["markdown"].partition("```")[0]
    assert not any(cell.startswith("=") for row in csv.reader(io.StringIO(shown["csv"])) for cell in row)


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ('[sweep]\ntarget = "drift"', True),
        ('[[sweep]]\ntarget = "drift"\nwith = "x"', True),
        ('[[sweep]]\ntarget = "drift"\npackages = ["x"]', True),
        ('[[sweep]]\ntarget = "drift"\nxla = ["a=1"]', True),
        ('[[sweep]]\ntarget = "drift"\nxla = "a=1"', True),
        ('[[sweep]]\ntarget = "drift"\nxla = ["a"]', False),
        ('[[sweep]]\ntarget = "drift"\nbudget.compiel = 1', False),
        ('[[sweep]]\ntarget = "drift"\nsamples = 0', False),
        ("sweep = []", False),
    ],
)
def test_the_configs_schema_agrees_with_jaxlat(cli, write, text, valid):
    assert jsonschema.Draft202012Validator(cli("schema config").json).is_valid(tomllib.loads(text)) == valid
    with contextlib.nullcontext() if valid else pytest.raises(InputError):
        read_config(write("c.toml", text))
