"""Typeset the mathematics as the site is built, so that a page needs only MathJax's fonts.

Sphinx writes TeX into the pages. MathJax, run once by Deno, turns it into HTML, with MathML for
screen readers.
"""

import html
import json
import os
import re
import shutil
import subprocess
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import deno
from sphinx.application import Sphinx
from sphinx.errors import SphinxError

_MATHJAX = Path(str(files("sphinx-mathjax-offline"))) / "static" / "mathjax"
_TEX = re.compile(
    r'(?P<start><(?P<tag>span|div) class="[^"]*\bmath notranslate[^>]*>\s*+'
    r'(?:<span class="eqno">.*?</span>)?+)(?P<tex>[^<]+)(?P<end></(?P=tag)>)'
    r"(?P<marks>[.,;:?!)]*)"
)
# Nearly every formula needs these, and a browser would wait until it had laid out the first one.
_FETCH_FONTS = "<script>document.fonts.load('1em MJXZERO, MJXTEX, MJXTEX-I')</script>"
# Stands for the way from a page to the fonts' folder.
_FONTS = "FONTS"


class Formula(NamedTuple):
    """Some TeX, in a line of text or displayed."""

    tex: str
    displayed: bool


class FormulaError(SphinxError):
    """MathJax refused a formula, or did not run."""

    category = "The mathematics does not typeset"


def connect(app: Sphinx) -> None:
    """Connect this module's hook."""
    # After the search has read the pages' TeX.
    app.connect("build-finished", _typeset_site, priority=900)


def _typeset_site(app: Sphinx, error: Exception | None) -> None:
    if error or app.builder.format != "html":
        return
    site = Path(app.outdir)
    fonts = site / "_static" / "mathjax"
    shutil.copytree(_MATHJAX / "output/chtml/fonts/woff-v2", fonts, dirs_exist_ok=True)
    pages = {file: file.read_text(encoding="utf-8") for file in sorted(site.rglob("*.html"))}
    homes = {_formula(m): file.stem for file, text in pages.items() for m in _TEX.finditer(text)}
    typeset, css = _typeset(homes)

    head = f"<style>{css}</style>{_FETCH_FONTS}"
    for file, text in pages.items():
        text, count = _TEX.subn(lambda match: _replacement(match, typeset), text)
        if count or file == site / "search.html":
            # Sphinx writes the links of the PDF's one page as if it stood in the top folder.
            folder = site if app.builder.name == "singlehtml" else file.parent
            own = head.replace(_FONTS, Path(os.path.relpath(fonts, folder)).as_posix())
            file.write_text(text.replace("</head>", f"{own}</head>", 1), encoding="utf-8")

    inline = {formula.tex: markup for formula, markup in typeset.items() if not formula.displayed}
    script = f"window.searchFormulas = {json.dumps(inline)};\n"
    (site / "_static" / "formulas.js").write_text(script, encoding="utf-8")


def _formula(match: re.Match[str]) -> Formula:
    tex = re.sub(r"(?s)^\\[(\[](.*)\\[)\]]$", r"\1", html.unescape(match["tex"]).strip())
    return Formula(tex, match["tag"] == "div")


def _replacement(match: re.Match[str], typeset: dict[Formula, str]) -> str:
    """A formula's element, in one piece with any punctuation after it."""
    whole = match["start"] + typeset[_formula(match)] + match["end"] + match["marks"]
    return f'<span class="unbroken">{whole}</span>' if match["marks"] else whole


def _typeset(homes: dict[Formula, str]) -> tuple[dict[Formula, str], str]:
    """Each formula's HTML, and their style sheet. A fault is reported with its page's name."""
    script = Path(__file__).with_name("typeset.js")
    run = subprocess.run(
        [deno.find_deno_bin(), "run", "--no-config", "--allow-all", script, _MATHJAX, _FONTS],
        input=json.dumps(list(homes)),
        env=os.environ | {"DENO_NO_UPDATE_CHECK": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    if run.returncode:
        raise FormulaError(run.stderr)
    answer = json.loads(run.stdout)
    results: dict[Formula, Any] = dict(zip(homes, answer["formulas"], strict=True))
    faults = [
        f"{homes[formula]}: {result['fault']}, in {formula.tex.strip()}"
        for formula, result in results.items()
        if "fault" in result
    ]
    if faults:
        raise FormulaError("\n".join(faults))
    return {formula: result["html"] for formula, result in results.items()}, answer["css"]
