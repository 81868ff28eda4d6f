import shutil

import pytest

from support.commands import SCRIPTS, TESTS


@pytest.fixture
def training():
    shutil.copy(SCRIPTS / "training.py", "training.py")


@pytest.fixture
def sample():
    """A copy of the released capture, of `training.py` under JAX 0.10.2."""
    shutil.copytree(TESTS / "formats" / "captures" / "1", "saved")
