"""The search page, and the passages that ``search.js`` looks through.

Sphinx's own search knows only whole pages. This one's data are a script, which a page can load
even when it is opened as a file.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup, Tag
from sphinx.application import Sphinx

from sdelab.course.site import terms

_UNSEARCHED = (
    ".solution, .tag_solution, .tag_exercise, .cell_output, details.hide, .term-index, "
    ".toctree-wrapper, .headerlink, thead, script"
)
# How strongly a passage answers a search for one of its names.
_TERM, _OBJECT, _THEOREM, _HEADING = 100, 90, 80, 60


def connect(app: Sphinx) -> None:
    """Connect this module's hook."""
    app.connect("build-finished", _write_passages)


def _write_passages(app: Sphinx, error: Exception | None) -> None:
    if error or app.builder.name != "html":
        return
    site = Path(app.outdir)
    defined = defaultdict(list)
    for term, places in terms.entries(app).items():
        for place in places:
            defined[place.anchor].append(term)
    pages = []
    for name in app.env.collect_relations():
        address = app.builder.get_target_uri(name)
        article = BeautifulSoup((site / address).read_bytes(), "html.parser").article
        assert article is not None
        passages = list(_passages(article, defined))
        pages.append({"url": address, "title": app.env.titles[name].astext(), "passages": passages})
    script = f"window.searchPages = {json.dumps(pages, separators=(',', ':'))};\n"
    (site / "_static" / "passages.js").write_text(script, encoding="utf-8")
    (site / "searchindex.js").unlink(missing_ok=True)


def _passages(article: Tag, defined: dict[str, list[str]]) -> Iterator[dict[str, Any]]:
    """Each paragraph, table row and block of code. The first under a title takes it as a name."""
    for hidden in article.select(_UNSEARCHED):
        hidden.extract()
    seen = set()
    for passage in article.select("p[id], tr[id], div[id][class*='highlight-']"):
        anchor = str(passage["id"])
        title, weight, holder = _title(passage)
        names = dict.fromkeys(defined.get(anchor, []), _TERM)
        if id(holder) not in seen:
            seen.add(id(holder))
            names = {title: weight} | names
            # The reference's entries have anchors of their own.
            anchor = str(holder.get("id", anchor)) if holder.name == "dt" else anchor
        if passage.name == "div":
            lines = passage.get_text().strip().splitlines()
            content = {"code": [line for line in lines if not re.search(r"\\|\$.*\$", line)]}
        else:
            content = {"parts": _parts(passage)}
        yield {"id": anchor, "title": title, "names": names} | content


def _title(passage: Tag) -> tuple[str, int, Tag]:
    """The nearest title above a passage, its weight as a name, and its element."""
    for box in passage.parents:
        if box.name == "dd" and not box.find_parent(class_="field-list"):
            label = box.find_previous_sibling("dt")
            assert label is not None
            if name := label.select_one(".sig-name"):
                return str(label.get("id", name.get_text())).removeprefix("sdelab."), _OBJECT, label
            return _plain(label), _TERM, label
        if label := box.find(class_="admonition-title", recursive=False):
            return _plain(label), _THEOREM if "proof" in box["class"] else _HEADING, label
        if label := box.find(re.compile(r"^h\d$"), recursive=False):
            return _plain(label), _HEADING, label
    return "", 0, passage


def _parts(passage: Tag) -> list[str]:
    """Plain text and TeX by turns. The cells of a row are joined by dots."""
    parts = [""]
    for text in passage.strings:
        if text.parent and "math" in text.parent.get_attribute_list("class"):
            parts += [text.strip()[2:-2], ""]
        elif text.parent is passage and passage.name == "tr":
            parts[-1] += " · " if text.find_next_sibling() else ""
        else:
            parts[-1] += re.sub(r"\s+", " ", text)
    return parts


def _plain(title: Tag) -> str:
    return " ".join("".join(_parts(title)[::2]).split())
