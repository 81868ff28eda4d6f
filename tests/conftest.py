import os
import sys
import textwrap

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

UNSET = ("COLUMNS", "NO_COLOR", "FORCE_COLOR", "GITHUB_ACTIONS", "JAXLAT_PYTHON")


def pytest_runtest_setup(item):
    if "nnx" in item.name:
        pytest.importorskip("flax.nnx", exc_type=ImportError)


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    """One for all tests, so that JAX is probed once, and an environment for the workloads installed at most once."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "jaxlat-cache"


@pytest.fixture
def own_cache(tmp_path, monkeypatch, _scratch_folder):
    monkeypatch.setenv("JAXLAT_CACHE_DIR", str(tmp_path / "jaxlat-cache"))
    return tmp_path / "jaxlat-cache"


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch, shared_cache):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("JAX_", "XLA_")) or name in UNSET:
            monkeypatch.delenv(name)
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    monkeypatch.setenv("JAXLAT_DEBUG", "1")
    monkeypatch.setenv("JAXLAT_CACHE_DIR", str(shared_cache))


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    return write_file
