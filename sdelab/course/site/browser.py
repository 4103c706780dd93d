"""Opening built pages in headless Chromium, for previews, the PDF and the tests."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

NO_CHROMIUM = "Chromium was not found: put it on PATH, or set SDELAB_CHROMIUM to its path."
SCREENS = {"phone": (360, 740), "laptop": (1366, 800)}
PROJECTORS = {"wide": (1920, 1080), "narrow": (1024, 768)}

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")


def find_chromium() -> str | None:
    """The browser that ``SDELAB_CHROMIUM`` names, or else the first on PATH."""
    setting = os.environ.get("SDELAB_CHROMIUM")
    return next(filter(None, map(shutil.which, [setting] if setting else _NAMES)), None)


@contextmanager
def chromium() -> Iterator[Browser]:
    """A running browser."""
    if not (program := find_chromium()):
        raise FileNotFoundError(NO_CHROMIUM)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        """Log nothing."""


@contextmanager
def serve(folder: Path) -> Iterator[str]:
    """Serve a folder on loopback, and give its address."""
    handler = partial(_QuietHandler, directory=str(folder))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def load(page: Page, address: str) -> None:
    """Open a page and wait until it has its final shape."""
    page.goto(address, timeout=300_000)
    page.evaluate("window.book.ready")
    settle(page)


def settle(page: Page) -> None:
    """Wait for the three frames in which the page's scripts answer a change of size."""
    page.evaluate("async () => { for (const _ of '123') await new Promise(requestAnimationFrame) }")


def unfold(page: Page) -> None:
    """Open every solution and dropdown, but not the folded plotting code."""
    page.evaluate(
        "document.querySelectorAll('.toggle-hidden > .admonition-title').forEach(t => t.click())"
    )


def overflow(page: Page) -> int:
    """How many pixels the page scrolls sideways."""
    return page.evaluate("document.documentElement.scrollWidth - window.innerWidth")


def clipped(page: Page) -> list[str]:
    """The mathematics, code and tables that are cut off, with no way to scroll to the rest."""
    return page.evaluate(
        """const right = box => box.getBoundingClientRect().right;
        const cut = (thing, box) => {
            const overflow = getComputedStyle(box).overflowX, last = box.matches('.bd-article');
            if (overflow === 'auto') return false;
            if ((last || overflow !== 'visible') && right(thing) > right(box) + 1) return true;
            return !last && cut(thing, box.parentElement);
        };
        [...document.querySelectorAll('.bd-article :is(mjx-math, pre, table, img)')]
            .filter(thing => thing.checkVisibility() && cut(thing, thing.parentElement))
            .map(thing => thing.parentElement.textContent)"""
    )
