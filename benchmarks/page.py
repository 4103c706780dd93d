"""Time the built site in Chromium: a chapter's load on a slow phone, and the exercises' verdicts.

Run `make book` first. The site is served compressed, as GitHub Pages serves it. The phone is
Lighthouse's: a quarter of this processor's speed, 1.6 Mbit/s, and 150 ms to the server. Each load
starts with an empty cache. The verdicts are not slowed, since Chromium cannot slow a worker.

In a load, "screen" waits for the formulas of the first screen (or for the first formula) and their
fonts, and "all" for every formula and script. "freeze" is the longest task, "shift" is the sum of
the layout's shifts, and "MB" is what has been fetched by the end.
"""

import argparse
import gzip
import re
import threading
import time
from contextlib import contextmanager
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

import nbformat

from sdelab.course.site import browser
from sdelab.course.workbook import book_root

SITE = book_root() / "_build" / "html"
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
NETWORK = {"offline": False, "latency": 150, "downloadThroughput": 2e5, "uploadThroughput": 1e5}
WATCH = """
    window.seen = {freeze: 0, shift: 0};
    new PerformanceObserver(tasks => tasks.getEntries()
        .forEach(task => seen.freeze = Math.max(seen.freeze, task.duration))
    ).observe({type: 'longtask'});
    new PerformanceObserver(shifts => shifts.getEntries().forEach(one => seen.shift += one.value))
        .observe({type: 'layout-shift'});
    const font = sign => `1em ${getComputedStyle(sign, '::before').fontFamily}`;
    const set = math => math.querySelector('mjx-c')
        && [...math.querySelectorAll('mjx-c')].every(sign => document.fonts.check(font(sign)));
    const look = () => {
        const first = [...document.querySelectorAll('.bd-article .math')].slice(0, 30)
            .filter((math, i) => !i || math.getBoundingClientRect().top < innerHeight);
        if (first.length && first.every(set)) setTimeout(() => seen.screen = performance.now());
        else requestAnimationFrame(look);
    };
    requestAnimationFrame(look);
"""
LOADED = """async () => {
    await book.ready;
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    const text = performance.getEntriesByName('first-contentful-paint')[0].startTime;
    const bytes = performance.getEntries().reduce((sum, file) => sum + (file.transferSize ?? 0), 0);
    const waits = [text, Math.max(text, seen.screen), performance.now(), seen.freeze];
    return [...waits.map(wait => wait / 1000), seen.shift, bytes / 1e6];
}"""
CHECK = """form => new Promise(done => {
    const status = form.querySelector('.answer-status'), start = performance.now();
    form.requestSubmit();
    new MutationObserver(() => status.dataset.status === 'busy'
        || done([(performance.now() - start) / 1000, status.textContent])
    ).observe(status, {attributes: true});
})"""


@cache
def compressed(file):
    return gzip.compress(file.read_bytes(), 6)


class Compressing(SimpleHTTPRequestHandler):
    def do_GET(self):
        file = Path(self.translate_path(self.path))
        if file.suffix not in (".html", ".js", ".css"):
            return super().do_GET()
        self.send_response(200)
        self.send_header("Content-Type", self.guess_type(file))
        self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(compressed(file))))
        self.end_headers()
        self.wfile.write(compressed(file))

    def log_message(self, *_):
        pass


@contextmanager
def served():
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Compressing, directory=SITE)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/chapters"
        server.shutdown()


def load(chromium, address):
    with chromium.new_context(**PHONE) as phone:
        page = phone.new_page()
        page.add_init_script(WATCH)
        tools = phone.new_cdp_session(page)
        tools.send("Network.enable")
        tools.send("Network.emulateNetworkConditions", NETWORK)
        tools.send("Emulation.setCPUThrottlingRate", {"rate": 4})
        page.goto(address, timeout=600_000)
        return page.evaluate(LOADED)


def verdicts(reader, address, notebook, typing):
    """The seconds from Check to the verdict, for each solution in code, by its exercise."""
    seconds = {}
    with reader.new_page() as page:
        browser.load(page, address)
        for cell in nbformat.read(notebook, 4).cells:
            call = re.search(r'\bcheck\(\s*"(.*?)"', cell.source)
            if not call or "solution" not in cell.metadata.get("tags", []):
                continue
            form = page.locator(f"form[data-exercise='{call[1]}']:not(.answer-prediction)")
            if form.count():
                form.get_by_role("textbox").press("ControlOrMeta+a")
                page.keyboard.insert_text(cell.source)
                time.sleep(0 if seconds else typing)
                seconds[call[1]], verdict = form.evaluate(CHECK)
                assert re.match("Correct|.* is not available", verdict), (call[1], verdict)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chapters", nargs="*", default=[""], help="such as 02 07 (default: all)")
    parser.add_argument("--only", choices=["loads", "verdicts"])
    parser.add_argument("--typing", type=float, default=0, help="seconds before the first Check")
    arguments = parser.parse_args()
    folder = book_root() / "chapters"
    notebooks = [path for n in arguments.chapters for path in sorted(folder.glob(f"{n}*.ipynb"))]
    with served() as site, browser.chromium() as chromium:
        if arguments.only != "verdicts":
            print("Seconds on a slow phone, to the text, the first screen's formulas and the rest")
            print(f"{'chapter':26}    text  screen     all  freeze   shift      MB")
            for path in notebooks:
                row = load(chromium, f"{site}/{path.stem}.html")
                print(f"{path.stem:26}", *(f"{value:7.2f}" for value in row), flush=True)
        if arguments.only != "loads":
            print("Seconds to a page's verdicts. Only the first row downloads Python")
            print(f"{'chapter':26}   first  median slowest")
            reader = chromium.new_context()
            for path in notebooks:
                seconds = verdicts(reader, f"{site}/{path.stem}.html", path, arguments.typing)
                first = seconds.pop(next(iter(seconds)))
                slowest = max(seconds, key=seconds.get)
                row = first, median(seconds.values()), seconds[slowest]
                print(f"{path.stem:26}", *(f"{value:7.2f}" for value in row), slowest, flush=True)


if __name__ == "__main__":
    main()
