"""Figures that take their room in the page at once, and are fetched when the reader comes near."""

import base64
import hashlib
import re
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.osutil import relative_uri

_FRAME = re.compile(r"data:image/webp;base64,([\w+/=]+)")
_SLIDERS = re.compile(r'<div class="explore".*</script></div>')
_OPEN = '<div class="figure-box" style="--aspect: {}">'
_CLOSE = '<button type="button" class="plain-button">Enlarge</button></div>'


def connect(app: Sphinx) -> None:
    """Connect this module's hook."""
    app.connect("doctree-resolved", _box_figures)


def _box_figures(app: Sphinx, doctree: nodes.document, page: str) -> None:
    # The PDF's one page is never scrolled, so it must load everything.
    lazy = app.builder.name == "html"
    for output in list(doctree.findall(nodes.container)):
        if "cell_output" not in output["classes"]:
            continue
        for raw in output.findall(nodes.raw):
            if sliders := _SLIDERS.search(raw.astext()):
                figure = sliders[0]
                if lazy:
                    figure = _FRAME.sub(lambda frame: _store(app, page, frame[1]), figure)
                    figure = figure.replace("<img ", '<img loading="lazy" ')
                boxed = _OPEN.format("auto") + figure + _CLOSE
                raw[:] = [nodes.Text(raw.astext().replace(sliders[0], boxed))]
        for image in list(output.findall(nodes.image)):
            image["classes"].append("no-scaled-link")
            aspect = "auto"
            if "width" in image and "height" in image:
                aspect = f"{image['width']} / {image['height']}"
                image["loading"] = "lazy" if lazy else "link"
            start, end = (
                nodes.raw("", tag, format="html") for tag in (_OPEN.format(aspect), _CLOSE)
            )
            at = image.parent.index(image)
            image.parent[at : at + 1] = [start, image, end]


def _store(app: Sphinx, page: str, encoded: str) -> str:
    """Write a slider's frame to a file, and return its address from a page."""
    picture = base64.b64decode(encoded)
    name = f"_images/{hashlib.sha256(picture).hexdigest()[:16]}.webp"
    file = Path(app.outdir) / name
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(picture)
    return relative_uri(app.builder.get_target_uri(page), name)
