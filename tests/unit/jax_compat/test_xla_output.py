from hypothesis import given
from hypothesis import strategies as st

from jaxlat.jax_compat import xla_output

PREFIX = "0101 12:00:00.000000     7 "
MESSAGES = {  # Each with the highest TF_CPP_MIN_LOG_LEVEL under which the user would see it.
    f"I{PREFIX}hlo_pass_pipeline.cc:1]   HLO pass dce\n": -1,
    f"I{PREFIX}subprocess_compilation.cc:1] ptxas says\nseveral lines\n": -1,
    "2025-01-01 12:00:00.000000: I external/xla/hlo_pass_pipeline.cc:1]   HLO pass dce\n": -1,
    f"I{PREFIX}service.cc:1] A service has started.\n": 0,
    f"W{PREFIX}hlo_constant_folding.cc:1] A warning.\n": 1,
    f"E{PREFIX}slow_operation_alarm.cc:1] Slow:\n\n  %sort\n": 2,
    f"I{PREFIX}ir_compiler.cc:1] Compiled LLVM module: a\na C library's own line\n": -1,
}


@given(st.lists(st.sampled_from(list(MESSAGES))), st.integers(0, 3))
def test_the_user_gets_exactly_what_they_would_have_without_jaxlat(messages, level):
    def seen(message):
        if "C library" in message:
            return "a C library's own line\n"
        return message if level <= MESSAGES[message] else ""

    assert xla_output.meant_for_the_user("".join(messages).encode(), level).decode() == "".join(map(seen, messages))


def test_what_a_process_has_passed_on_is_not_said_again_after_its_death():
    early, fatal = f"W{PREFIX}a.cc:1] early\n", f"F{PREFIX}a.cc:1] Check failed\n"
    log = f"{early}{fatal}I{PREFIX}jaxlat:0] passed on up to byte {len(early)}\n"
    assert xla_output.never_passed_on(log.encode()).decode() == fatal
