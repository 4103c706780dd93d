"""The files that the site serves beside its pages, all from its own host."""

import re
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.config import Config

from sdelab.course.site.layout import chapter_number
from sdelab.course.site.live.downloads import student_copy

_UNWANTED = re.compile("thebe|mathjax", re.IGNORECASE)


def connect(app: Sphinx) -> None:
    """Connect this module's hooks."""
    app.add_css_file("book.css", priority=900)
    app.add_js_file(None, body=Path(__file__).with_name("early.js").read_text(encoding="utf-8"))
    app.add_js_file("book.js", loading_method="defer")
    app.connect("config-inited", _configure)
    app.connect("html-page-context", _add_lecture_view)
    app.connect("html-page-context", _drop_unwanted, priority=900)
    app.connect("build-finished", _finish)


def _configure(app: Sphinx, config: Config) -> None:
    config.html_static_path.append(str(Path(__file__).with_name("static")))
    config.templates_path.append(str(Path(__file__).with_name("templates")))


def _add_lecture_view(app: Sphinx, page: str, *_: Any) -> None:
    if chapter_number(page) is not None:
        app.add_css_file("lecture.css", priority=900)
        for script in ("slides.js", "lecture.js"):
            app.add_js_file(script, priority=900, loading_method="defer")


def _drop_unwanted(app: Sphinx, page: str, template: str, context: dict[str, Any], _: Any) -> None:
    """Jupyter Book always loads Thebe and MathJax, from outside hosts. The pages need neither."""
    for kind in ("script_files", "css_files"):
        context[kind][:] = [
            asset
            for asset in context[kind]
            if not _UNWANTED.search(f"{asset.filename} {asset.attributes.get('body')}")
        ]


def _finish(app: Sphinx, error: Exception | None) -> None:
    if error or app.builder.format != "html":
        return
    site = Path(app.outdir)
    for download in site.glob("_sources/**/*.ipynb"):
        source = Path(app.srcdir) / download.relative_to(site / "_sources")
        if source.exists():
            download.write_bytes(student_copy(app, source))
