"""What a release offered is still there, and the three rules that every addition keeps."""

import dataclasses
import importlib
import inspect
import json
import signal
import tomllib
from pathlib import Path

import jsonschema
import pytest
import typer

from jaxlat.cli import options
from jaxlat.cli.app import app
from jaxlat.cli.groups import with_groups
from jaxlat.cli.target_command import FIRST_OPTIONS, TargetCommand
from jaxlat.render.formats import FORMATS
from jaxlat.worker.sources.contract import Built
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


def test_only_a_commands_first_options_win_over_a_parameter():
    for name, first in FIRST_OPTIONS.items():
        released = RELEASES["0.1.0"]["options"]["tune" if name == "fix" else name]  # One command line suits both.
        assert set(first) == {"-h", "--help", *(word.rstrip("=") for word in released)}


@pytest.mark.parametrize(
    ("target", "signature", "taken"),
    [
        ("t.py", "devices=1", True),
        ("t.py", "**anything", True),
        ("c.toml", "devices=1", True),
        ("t.py", "depth=1", False),
        ("drift", "", False),
    ],
)
def test_a_later_option_gives_way_to_a_parameter_of_its_name(write, in_process, target, signature, taken):
    def sweep(target: options.Target, measuring: options.Measuring):
        return measuring.assign, measuring.devices

    write("t.py", f"def build({signature}): pass")
    write("c.toml", '[[sweep]]\ntarget = "t.py"')
    app = typer.Typer()
    app.command(cls=TargetCommand)(with_groups(sweep))
    parsed = app(["--devices", "1,2", target], standalone_mode=False)
    assert parsed == ((["devices=1,2"], None) if taken else (None, "1,2"))
