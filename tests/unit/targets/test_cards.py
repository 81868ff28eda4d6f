from pathlib import Path

import pytest

from jaxlat.targets import cards


@pytest.mark.parametrize(
    ("card", "size"), [("h100", 84_942_979_072), ("a100", 85_100_068_864), ("h200", 151_397_597_184)]
)
def test_a_card_has_the_memory_of_xlas_own_spec(card, size):
    assert f"device_memory_size: {size}\n" in cards.target_config(card, Path())
