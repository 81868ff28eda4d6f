"""A document as one page that needs no network, or as a part of a notebook's page."""

import uuid
from typing import Any

import jinja2
from markupsafe import Markup

from jaxlat.render.document import Document, visible

MOST_ROWS = 2000


def _as_text(value: Any) -> Any:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def render(document: Document) -> str:
    return _filled("page.html", document, "report")


def fragment(document: Document) -> str:
    """Renders a part of a notebook's page. Its styles and scripts keep to its own element."""
    return _filled("fragment.html", document, f"jaxlat-{uuid.uuid4().hex}")


def _filled(template: str, document: Document, root: str) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxlat.render"),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    blocks = [(type(block).__name__, block) for block in document.blocks]
    values = {"title": document.title, "blocks": blocks, "most_rows": MOST_ROWS, "root": root}
    return environment.get_template(template).render(values) + "\n"
