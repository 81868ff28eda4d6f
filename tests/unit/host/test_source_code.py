import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxlat.host import source_code

FORMS = [
    'login("{}")',
    "keys = {{'hub': b'{}'}}  # {}",
    'text = """first\n{}\nlast""" + other',
    'url = f"{{host!r:>{{width}}}}/{}"',
    "x = ('a'\n     r'{}')",
    "x = 'a\\\n{}'",
    "# {}",
    "é = 'ü'; y = '{}'",
]


def blanked(text, is_cell=False):
    return source_code.blanked(tuple(text.splitlines(keepends=True)), is_cell)


@given(st.lists(st.sampled_from([*FORMS, "x = step(x, 3)"]), max_size=6), st.sampled_from(["\n", "\r\n"]))
def test_no_string_or_comment_is_quoted_and_the_code_keeps_its_lines(forms, ending):
    lines = "\n".join(form.format("sesame", "sesame") for form in forms).splitlines()
    shown = blanked("".join(line + ending for line in lines))
    assert "sesame" not in "".join(shown)
    assert [line == "x = step(x, 3)" for line in shown] == [line == "x = step(x, 3)" for line in lines]


def test_the_code_around_a_string_stays():
    assert blanked('y = einsum("ij,j", w, x)  # note\nz = """a\nb""".split()\n') == [
        'y = einsum("…", w, x)  # …',
        'z = "…"',
        "….split()",
    ]


@pytest.mark.parametrize("broken", ['key = "sesame', 'key = """open\nsesame', "if x:\n        a\n    sesame"])
def test_what_cannot_be_tokenized_is_not_quoted(broken):
    shown = blanked(f"x = 1\n{broken}\n")
    assert shown[0] == "x = 1" and "sesame" not in "".join(shown)


def test_the_arguments_of_a_cells_magics_and_shell_commands_are_text_too():
    assert "sesame" not in "".join(blanked("%env KEY=sesame\nout = !login sesame\n", is_cell=True))
