"""The whole book as a PDF: one long web page, printed by Chromium."""

import io
from pathlib import Path

from playwright.sync_api import Page
from pypdf import PdfReader

from sdelab.course.authoring.building import build_book
from sdelab.course.site import browser

_FOOTER = '<div style="margin:0 auto 6mm;font-size:9px" class="pageNumber"></div>'
_NUMBER = """pages => document.querySelectorAll('.page-number')
    .forEach(number => number.textContent = pages[number.closest('a').hash] ?? '')"""
_MOST_PRINTINGS = 4


def write_pdf(root: Path) -> Path:
    """Print the book in a folder, and return the PDF's path."""
    target = root / "_build" / "sde-inference.pdf"
    with browser.chromium() as chromium:
        site = build_book(root, "singlehtml")
        page = chromium.new_page(color_scheme="light")
        # Sphinx writes the page's links as if it stood in the top folder.
        browser.load(page, (site / "chapters/index.html").replace(site / "index.html").as_uri())
        browser.unfold(page)
        page.evaluate(Path(browser.__file__).with_name("print.js").read_text(encoding="utf-8"))
        target.write_bytes(_print_with_page_numbers(page))
    return target


def _print_with_page_numbers(page: Page) -> bytes:
    """Only a printing tells where things fall, so print until the numbers that it shows hold."""
    shown: dict[str, int] = {}
    for _ in range(_MOST_PRINTINGS):
        pdf = page.pdf(
            format="A4",
            scale=0.88,
            margin={"top": "18mm", "bottom": "20mm", "left": "18mm", "right": "18mm"},
            print_background=True,
            display_header_footer=True,
            header_template="<span></span>",
            footer_template=_FOOTER,
            outline=True,
            tagged=True,
        )
        reader = PdfReader(io.BytesIO(pdf))
        found = {
            f"#{name.removeprefix('/')}": (reader.get_destination_page_number(place) or 0) + 1
            for name, place in reader.named_destinations.items()
        }
        if found == shown:
            return pdf
        page.evaluate(_NUMBER, shown := found)
    raise ValueError("The PDF's page numbers change at every printing.")
