from hypothesis import given
from hypothesis import strategies as st

from jaxlat.render import grid, html, markdown
from jaxlat.render.document import Column, Document, Row, Table

WORDS = st.text("abcxyz_", min_size=1, max_size=60)
PATHS = st.lists(st.text("abc", min_size=1, max_size=12), min_size=1, max_size=8).map(lambda x: "/".join(x) + ".py:12")


def test_a_bars_length_shows_its_rows_size():
    rows = [Row([name], split=[0, 0, seconds]) for name, seconds in (("a", 66), ("b", 33), ("c", 0.04))]
    table = Table([Column("name")], rows, 0, ["trace", "lower", "compile"])
    assert [line.plain.count("█") for line in grid.lines(table, 80)][1:4] == [24, 12, 1]
    listed = markdown.render(Document("", [table])).splitlines()
    assert [line.count("█") for line in listed if line.startswith(("| a", "| b", "| c"))] == [16, 8, 1]
    page = html.render(Document("", [table]))
    assert all(f'class="part2" style="width:{share}%"' in page for share in (100.0, 50.0, 0.1))


@given(PATHS, st.integers(14, 60))
def test_a_path_loses_its_middle(path, width):
    cut = grid.shortened(path, width)
    head, _, tail = cut.partition("…")
    assert len(cut) <= width and cut.endswith(".py:12") and (cut == path) == (len(path) <= width)
    assert path.endswith(tail) and head in path
    assert len(name := path.rpartition("/")[2]) > width or cut.endswith(name)


@given(st.lists(st.tuples(WORDS, PATHS, WORDS), min_size=1, max_size=4), st.integers(70, 120))
def test_names_and_figures_are_never_cut_and_the_table_fits(rows, width):
    columns = [Column("a", True, "name"), Column("b", True, "path"), Column("c", True, "name"), Column("time")]
    table = Table(columns, [Row([*row, "1,234.56s"]) for row in rows], 0)
    lines = "\n".join(line.plain for line in grid.lines(table, width)).splitlines()
    words = " ".join(lines).split()
    assert max(map(len, lines)) <= width and all(row[0] in words and row[2] in words for row in rows)
    assert [len(line) for line in lines if line.endswith("1,234.56s")] == [len(lines[0])] * len(rows)
