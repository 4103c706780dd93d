"""One chapter's web page, built alone, and screenshots of it."""

import io
import re
import shutil
from pathlib import Path
from typing import Literal

import nbformat
import yaml
from PIL import Image

from sdelab.course.authoring.building import build_book
from sdelab.course.authoring.chapter import Chapter
from sdelab.course.site import browser

_SLICE = 1500
_PHONE_COLUMNS = 4
_PAGES = ("*.ipynb", "*.md")
_LABEL = re.compile(r"(?m)(?:^:(?:label|name): *|\$\$ *\(|^\((?=\S+\)=))([^\s)]+)")
_ROLE = re.compile(r"\{(eq|ref|numref|prf:ref|doc)\}`(?:([^`<]*?) *<)?([^`<>]+)>?`")


def build(chapter: Chapter, text: str) -> Path:
    """Build the page that some Markdown gives, and return the site's folder."""
    notebook = chapter.with_outputs(text)
    elsewhere = _labels_elsewhere(chapter)
    for label in _LABEL.findall(text):
        elsewhere.pop(label, None)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = _ROLE.sub(lambda role: _stand_in(role, elsewhere), cell.source)

    book = chapter.scratch / "book"
    shutil.rmtree(book, ignore_errors=True)
    _copy_pictures(chapter, text, book)
    nbformat.write(notebook, book / "chapters" / chapter.path.name)
    (book / "chapters" / "index.md").write_text("# Preview\n", encoding="utf-8")
    toc = {"root": "chapters/index", "chapters": [{"file": f"chapters/{chapter.stem}"}]}
    config = yaml.safe_load((chapter.root / "_config.yml").read_text(encoding="utf-8"))
    config["execute"]["execute_notebooks"] = "off"
    config["sphinx"]["config"]["suppress_warnings"] = ["myst.domains", "myst.xref_missing"]
    (book / "_toc.yml").write_text(yaml.dump(toc | {"format": "jb-book"}), encoding="utf-8")
    (book / "_config.yml").write_text(yaml.dump(config), encoding="utf-8")

    site = build_book(book)
    links = re.findall(r"\]\(([\w/.]+\.(?:ipynb|md))[#)]", text)
    for link in sorted(set(links)):
        if not (chapter.path.parent / link).exists():
            print(f"Note: the whole book will not build until {link} exists.")
    return site


def _labels_elsewhere(chapter: Chapter) -> dict[str, str]:
    """The book's other pages and their labels, each with the name of its page."""
    folder = chapter.path.parent
    labels: dict[str, str] = {}
    for page in (page for pattern in _PAGES for page in folder.rglob(pattern)):
        if page == chapter.path or ".ipynb_checkpoints" in page.parts:
            continue
        text = page.read_text(encoding="utf-8")
        if page.suffix == ".ipynb":
            text = "\n".join(cell.source for cell in nbformat.reads(text, 4).cells)
        name = page.relative_to(folder).with_suffix("").as_posix()
        labels |= dict.fromkeys([name, f"/chapters/{name}", *_LABEL.findall(text)], page.stem)
    return labels


def _stand_in(role: re.Match[str], elsewhere: dict[str, str]) -> str:
    """Text for a reference to another page. Any other stays, so that a broken one is reported."""
    kind, title, label = role.groups()
    if label not in elsewhere:
        return role[0]
    return title or (f"`{label}`" if kind == "doc" else f"(`{label}` in `{elsewhere[label]}`)")


def _copy_pictures(chapter: Chapter, text: str, book: Path) -> None:
    """Copy all but the pages from chapters/, and any other file of the book that is named."""
    folder = chapter.path.parent
    shutil.copytree(folder, book / "chapters", ignore=shutil.ignore_patterns(*_PAGES, ".*"))
    for name in re.findall(r"(?<![\w./])\.\./([\w/-]+\.\w+)", text):
        if (file := chapter.root / name).is_file() and file.is_relative_to(chapter.root):
            (book / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, book / name)


def screenshot(
    chapter: Chapter, site: Path, screen: str, theme: Literal["light", "dark"]
) -> list[str]:
    """Photograph the page in slices, solutions open, and return what is wrong with it."""
    folder = chapter.scratch / f"{screen}-{theme}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    width = browser.SCREENS[screen][0]
    with browser.serve(site) as address, browser.chromium() as chromium:
        page = chromium.new_page(viewport={"width": width, "height": _SLICE}, color_scheme=theme)
        browser.load(page, f"{address}/chapters/{chapter.stem}.html")
        browser.unfold(page)
        page.add_style_tag(
            content="* { transition: none !important; scroll-behavior: auto !important }"
            ".bd-header-article, #pst-back-to-top { display: none !important }"
            "body { padding-bottom: 100vh }"
        )
        problems = [f"This is cut off: {text}" for text in browser.clipped(page)]
        if pixels := browser.overflow(page):
            problems.append(f"The page scrolls sideways by {pixels} pixels.")
        article = page.locator(".bd-article").bounding_box()
        assert article is not None
        left, across = (0, width) if screen == "phone" else (article["x"], article["width"])
        tops = range(0, round(article["y"] + article["height"]), _SLICE)
        columns = _PHONE_COLUMNS if screen == "phone" else 2
        for sheet_number, first in enumerate(range(0, len(tops), columns), start=1):
            sheet = Image.new("RGB", (columns * (round(across) + 10), _SLICE), "grey")
            for column, top in enumerate(tops[first : first + columns]):
                page.evaluate("top => window.scrollTo(0, top)", top)
                shot = page.screenshot(clip={"x": left, "y": 0, "width": across, "height": _SLICE})
                sheet.paste(Image.open(io.BytesIO(shot)), (column * (round(across) + 10), 0))
            sheet.save(folder / f"{sheet_number:02}.png")
    print(f"{sheet_number} screenshots in {folder}")
    return problems
