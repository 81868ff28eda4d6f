import pytest
import typer

from jaxlat.cli.app import app


@pytest.mark.parametrize("command", ["", *typer.main.get_command(app).commands])
def test_help_fits_80_columns_and_shows_no_type_after_a_flag(cli, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "80")
    shown = cli(f"{command} --help").out
    assert "Usage:" in shown and "<bool" not in shown and "…" not in shown
    assert max(map(len, shown.splitlines())) <= 80
