"""What a release offered is still there, and the three rules that every addition keeps."""

import dataclasses
import importlib
import inspect
import json
import re
import signal
import tomllib
from pathlib import Path

import jsonschema
import pytest
import typer

import jaxlat
from jaxlat.cli.app import app
from jaxlat.render.formats import FORMATS
from jaxlat.worker.program.contract import Built
from support import fakes
from support.commands import SAMPLES, TESTS
from support.findings import EXAMPLES

RELEASES = {path.stem: tomllib.loads(path.read_text()) for path in (TESTS / "released").glob("*.toml")}
each_release = pytest.mark.parametrize("release", RELEASES.values(), ids=RELEASES)


@each_release
def test_every_option_is_still_there(release):
    commands = typer.main.get_command(app).commands
    for name, released in release["options"].items():
        present = {
            word if option.is_flag else f"{word}="
            for option in commands[name].params
            if option.param_type_name == "option"
            for word in option.opts
        }
        assert set(released) <= present, name
    assert set(release["formats"]) <= set(FORMATS)


@each_release
def test_every_json_field_and_config_key_is_still_there(cli, release):
    def object_in(node, definitions):
        if "$ref" in node:
            return definitions[node["$ref"].rpartition("/")[2]]
        inner = node.get("items") or (node.get("anyOf") or node.get("oneOf") or [None])[0]
        return node if "properties" in node else object_in(inner, definitions)

    def check(name, node, definitions):
        for field, _, inner in (entry.partition(":") for entry in release["fields"][name]):
            assert field in node["properties"], f"{name}.{field}"
            if inner:
                check(inner, object_in(node["properties"][field], definitions), definitions)

    for kind, name in release["documents"].items():
        schema = cli("schema", kind).json
        check(name, object_in(schema, schema["$defs"]), schema["$defs"])


@each_release
def test_every_target_and_key_of_the_build_contract_is_still_there(release):
    assert set(release["build_keys"]) <= {field.name for field in dataclasses.fields(Built)}
    for name, parameters in release["workloads"].items():
        build = importlib.import_module(f"jaxlat.models.{name}").build
        assert list(inspect.signature(build).parameters)[: len(parameters)] == parameters


@each_release
def test_every_exit_status_keeps_its_meaning(cli, write, monkeypatch, release):
    def signalled(number):
        return lambda job: signal.raise_signal(number) or fakes.outcome(job)

    def status(answer=fakes.outcome, equations="100"):
        fakes.install(monkeypatch, answer)
        return cli("check", write("c.toml", f'[[sweep]]\ntarget = "drift"\nbudget.equations = {equations}')).status

    assert release["exit_statuses"] == {
        "fine": status(),
        "budget_failed": status(equations="99"),
        "bad_input": status(equations="'many'"),
        "measurement_failed": status(fakes.failure),
        "sigint": status(signalled(signal.SIGINT)),
        "sigterm": status(signalled(signal.SIGTERM)),
    }


@each_release
def test_every_finding_code_keeps_its_name_and_meaning(release):
    for code in release["finding_codes"]:
        assert code in [finding.code for finding in EXAMPLES[code].hit()]


def with_unknown_fields(value, key=""):
    """In every object that has fields, as opposed to one that maps names to values."""
    if isinstance(value, list):
        return [with_unknown_fields(item, key) for item in value]
    if isinstance(value, dict) and key in ("", "points", "environments", "findings", "samples", "settings", "programs"):
        return {name: with_unknown_fields(item, name) for name, item in value.items()} | {"later": {"a": [1]}}
    return value


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.json")), ids=lambda path: path.stem)
def test_a_report_with_fields_from_a_later_release_reads_the_same(cli, path):
    later = with_unknown_fields(json.loads(path.read_text()))
    Path("later.json").write_text(json.dumps(later))
    done = cli("show later.json --details")
    assert (done.status, done.out, done.err) == (0, cli("show --details", path).out, "")
    assert cli("show later.json --json").json["schema"] == 1
    jsonschema.validate(later, cli("schema", path.stem).json)


@pytest.mark.parametrize("text", ['later = 1\n[[sweep]]\ntarget = "drift"', '[[sweep]]\ntarget = "drift"\nlater = 1'])
def test_a_config_stays_strict(cli, write, text):
    done = cli("sweep", write("c.toml", text))
    assert done.status == 2 and "unknown key 'later'" in done.err


@pytest.mark.parametrize(
    ("options", "params", "samples", "warned"),
    [
        ("--samples 2", {"samples": 7, "max_memory": 1}, 2, ["--set samples="]),
        ("--samples 2 --set samples=9", {"samples": 9, "max_memory": 1}, 2, []),
        ("--samples 1 --max-memory=8GiB", {"samples": 7, "max_memory": 1}, 1, ["--set samples=", "--set max-memory="]),
        ("--set max-memory=5", {"samples": 7, "max_memory": 5}, 3, []),
    ],
)
def test_an_option_is_jaxlats_and_a_clash_is_said(cli, write, in_process, options, params, samples, warned):
    write("t.py", "import jax\ndef build(samples=7, max_memory=1):\n    return jax.numpy.sin, (1.0,)")
    done = cli(f"sweep t.py -q --json --no-run {options}")
    assert (done.points[0]["params"], len(done.points[0]["samples"])) == (params, samples)
    assert re.findall(r"--set [\w-]+=", done.err) == warned


def test_parsing_a_command_line_imports_nothing_of_the_users(cli, write):
    write("t.py", "open('imported', 'w').close()\ndef build(devices=1): pass")
    assert cli("sweep t.py --devices 2 --help").status == 0
    assert cli("sweep t.py --devices 2 --format nonsense").status == 2
    assert not Path("imported").exists()


def test_python_warns_of_a_keyword_that_is_also_a_parameter(write, in_process):
    write("t.py", "import jax\ndef build(samples=7):\n    return jax.numpy.sin, (1.0,)")
    with pytest.warns(UserWarning, match=re.escape('params={"samples": ...}')):
        (point,) = jaxlat.sweep("t.py", samples=1).points
    assert (point.params, len(point.samples)) == ({"samples": 7}, 1)
