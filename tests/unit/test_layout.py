from pathlib import Path

import jaxlat


def test_the_unit_tests_mirror_the_source():
    source, unit = Path(jaxlat.__file__).parent, Path(__file__).parent
    assert all((source / path.parent.relative_to(unit)).is_dir() for path in unit.rglob("test_*.py"))
