import pytest

from support.rolling import Rolling


@pytest.fixture
def rolling():
    return Rolling
