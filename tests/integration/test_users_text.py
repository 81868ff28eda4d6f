"""Secrets and stray bytes, on their way into reports."""

import os
import sys
from pathlib import Path

import pytest

from jaxlat.host import redaction

FILES = "-o r.json -o r.md -o r.csv -o r.html -o r.xml -o r.txt"


@pytest.fixture(autouse=True)
def _nothing_known(monkeypatch):
    monkeypatch.setattr(redaction, "_known", set())


def written(done):
    return done.out + "".join(path.read_text() for path in Path().glob("r.*"))


def test_no_format_nor_the_journal_has_a_secret(cli, write, in_process, monkeypatch):
    monkeypatch.setenv("SOME_VALUE", "SECRET one")
    monkeypatch.setenv("JAX_SOME_CACHE", "s3://bucket/cache?sig=SECRET")
    write(
        "t.py",
        """
        import os, jax
        def build(n=1, db_password="", hf_token: str = os.environ["SOME_VALUE"]):
            assert hf_token == os.environ["SOME_VALUE"] and len(db_password) == 7
            if n == 2: raise OSError("no route to https://bob:SECRET@db/train")
            return jax.numpy.sin, (1.0,)
        """,
    )
    done = cli(f"sweep t.py --n 1,2 --db-password SECRET1,SECRET2 --samples 1 --json {FILES}")
    assert [point["status"] for point in done.points] == ["ok", "ok", "error", "error"]
    assert done.points[1]["id"] == "t.py:build forward db_password=<hidden>#2 hf_token=<hidden> n=1"
    assert Path("r.json.journal").exists() and "SECRET" not in written(done) + done.err


def test_a_byte_that_is_not_text_costs_at_most_its_point(cli, write, in_process):
    write(
        "t.py",
        """
        import jax
        def build(name="", fail=False):
            assert name == "caf\\udce9"
            if fail: raise OSError(name)
            return jax.numpy.sin, (1.0,)
        """,
    )
    done = cli(f"sweep t.py --fail false,true --samples 1 --json {FILES} --name", os.fsdecode(b"caf\xe9"))
    assert (done.status, [point["status"] for point in done.points]) == (3, ["ok", "error"])
    assert (done.points[0]["params"]["name"], done.points[1]["error"]["message"]) == ("caf\\xe9", "OSError: <hidden>")


def test_a_static_string_is_never_saved_and_a_terminal_gets_only_the_part_that_changed(cli, write, monkeypatch):
    write(
        "s.py",
        """
        import jax
        def url(x, config): return x
        def pair(x, config): return x
        def line(x, config): return x
        def named(x, api_key): return x
        for function, values in [
            (url, ["pg://bob:SECRET@db/train", "pg://bob:SECRET@db/test"]),
            (pair, [("SECRET", 0.1), ("SECRET", 0.2)]),
            (line, ["the SECRET one, at rate 0.1", "the SECRET one, at rate 0.2"]),
            (named, ["SECRET1", "SECRET2"]),
        ]:
            for value in values: jax.jit(function, static_argnums=1)(1.0, value)
        """,
    )
    done = cli(f"watch --json {FILES} s.py")
    found = {p["name"]: [p["recompiles"][0][k] for k in ("argument", "before", "after")] for p in done.json["programs"]}
    assert found == {
        "url": ["config", "<hidden>", "<hidden>"],
        "pair": ["config[1]", "0.1", "0.2"],
        "line": ["config", "<hidden>", "<hidden>"],
        "named": ["api_key", "<hidden>", "<hidden>"],
    }
    assert "SECRET" not in written(done)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True, raising=False)
    shown = cli("watch s.py").err
    assert "config of url went from '…train' to '…test'" in shown and "SECRET" not in shown
