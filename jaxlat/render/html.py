"""A document as one page that needs no network."""

from typing import Any

import jinja2
from markupsafe import Markup

from jaxlat.render.document import Document, visible

MOST_ROWS = 2000


def _as_text(value: Any) -> Any:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def render(document: Document) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxlat.render"),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    blocks = [(type(block).__name__, block) for block in document.blocks]
    return environment.get_template("page.html").render(title=document.title, blocks=blocks, most_rows=MOST_ROWS) + "\n"
