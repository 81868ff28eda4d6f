"""JAX's internals are named in `jax_compat` alone, and each name there is among those that a test renames."""

import ast
import re

from support.private_names import NAMES, NOT_TESTED, PACKAGE

COMPAT = PACKAGE / "jax_compat"


def test_nothing_else_names_a_private_module_or_an_event():
    private = re.compile(r"""jax\._src|jaxlib\.xla_client|["']/jax/|private(_module|_or_none)?\(""")
    files = {str(path.relative_to(PACKAGE)) for path in PACKAGE.rglob("*.py") if private.search(path.read_text())}
    outside = {file for file in files if not file.startswith(("jax_compat/", "probes/"))}
    assert outside == {
        f"analysis/findings/scripts/{name}.py" for name in ("cache", "cache_misses")
    }  # They name loggers.


def names_with_an_underscore(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") != "self":
            yield node.attr
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and "`" not in node.value:
            yield from node.value.split()


def test_each_private_name_is_renamed_by_the_test():
    listed = {name for names in NAMES.values() for name in names.split()} | NOT_TESTED
    found = {name for path in COMPAT.glob("*.py") for name in names_with_an_underscore(ast.parse(path.read_text()))}
    assert {name for name in found if re.fullmatch(r"_[A-Za-z]\w*(\.py)?", name)} - listed == {"_jit.py"}
