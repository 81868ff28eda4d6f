import numpy as np
import pytest

from jaxlat.protocol.records import Result
from jaxlat.worker.program.inspection import summarise_gradient


@pytest.mark.parametrize(
    ("leaves", "state", "norm"),
    [([], "empty", 0), ([np.zeros(3)], "zero", 0), ([np.array([np.nan])], "not-finite", None),
     ([np.array([3e30], np.float32), np.array([4e30], np.float32)], "ok", pytest.approx(5e30)),
     ([np.array([1e-40], np.float32)], "ok", pytest.approx(1e-40, rel=1e-3, abs=0))],
)  # fmt: skip
def test_gradient_summary(leaves, state, norm):
    assert summarise_gradient(leaves) == Result(gradient=state, gradient_norm=norm)
