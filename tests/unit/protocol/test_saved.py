import pytest

from jaxlat.protocol import wire
from jaxlat.protocol.saved import CompileSettings, is_safe_to_replay


@pytest.mark.parametrize(
    ("option", "harmless"),
    [
        ("xla_cpu_enable_fast_math=false", True),
        ("xla_disable_hlo_passes=algsimp,cse", True),
        ("xla_dump_to=out", False),
        ("xla_gpu_load_autotune_results_from=x", False),
        ("xla_gpu_cuda_data_dir=cuda", False),
        ("xla_later_option=/etc/x", False),
        ("xla_a=1 --xla_dump_to=x", False),
        ("flags.txt", False),
    ],
)
def test_only_options_that_touch_no_file_are_replayed(option, harmless):
    assert is_safe_to_replay(option) == harmless


def test_a_file_from_another_release_may_lack_fields_or_have_more():
    text = '{"jaxlib": "1", "platform": "cpu", "later": 1}'
    assert wire.loads(CompileSettings, text) == CompileSettings("1", "cpu")
