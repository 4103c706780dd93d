"""The Sphinx extension that builds the book. ``_config.yml`` loads it."""

from typing import Any

from sphinx.application import Sphinx

from sdelab.course.site import (
    assets,
    buttons,
    citations,
    execution,
    figures,
    formulas,
    guards,
    layout,
    live,
    search,
    terms,
)


def setup(app: Sphinx) -> dict[str, Any]:
    """Connect the book's hooks."""
    pages = (layout, figures, formulas, citations, terms, search)
    for part in (guards, execution, *pages, assets, buttons, live):
        part.connect(app)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
