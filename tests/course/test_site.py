"""The build's guards, on books of one small chapter."""

import os
import re
import shutil
from itertools import permutations
from pathlib import Path

import nbformat
import pytest
import yaml
from bs4 import BeautifulSoup
from pypdf import PdfReader

import sdelab
from sdelab.course.authoring.building import build_book
from sdelab.course.authoring.markdown import to_notebook
from sdelab.course.authoring.pdf import write_pdf
from sdelab.course.site import browser
from sdelab.course.workbook.book import web_address

WORKED = """
$$
x = 1
$$ (one)

:::{prf:theorem} Unity
See {eq}`one`.
:::

```{code-cell}
print(6 * 7)
```

*A caption.*

:::{exercise}
:label: riddle
A riddle.
:::

:::{solution} riddle
The secret.
:::

```{code-cell}
:tags: [solution]
secret = 1
```
"""


def write(book, text):
    nbformat.write(to_notebook(f"# 7. Tiny\n\n{text}"), book / "chapters" / "07_tiny.ipynb")


def built_page(book):
    return (build_book(book) / "chapters" / "07_tiny.html").read_text(encoding="utf-8")


def configure(book, repository, hub):
    config = yaml.safe_load((book / "_config.yml").read_text(encoding="utf-8"))
    config["repository"].update(url=repository, branch="main")
    config["launch_buttons"]["jupyterhub_url"] = hub
    (book / "_config.yml").write_text(yaml.dump(config))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("```{code-cell}\n1 / 0\n```", "(?s)07_tiny.ipynb.*ZeroDivisionError"),
        ("```{code-cell}\nimport warnings\nwarnings.warn('Mind')\n```", "07_tiny.*stderr"),
        ("See [this](08_absent.ipynb).", "08_absent"),
        ("See {eq}`absent`.", "equation not found"),
        (r"$\nosuch x$ and $x^1^2$.", r"(?s)07_tiny: Undefined.*\\nosuch x.*07_tiny: Double exp"),
    ],
    ids=["crash", "stderr", "link", "equation", "formula"],
)
def test_a_fault_fails_the_build_twice_running(book, text, message):
    write(book, text)
    for _ in range(2):
        with pytest.raises(ValueError, match=message):
            build_book(book)


def test_a_kernel_that_dies_is_named(book):
    write(book, "```{code-cell}\nimport os\nos._exit(1)\n```")
    with pytest.raises(ValueError, match="07_tiny.ipynb: Kernel died"):
        build_book(book)


@pytest.mark.skipif(os.cpu_count() == 1, reason="This needs two cores.")
def test_notebooks_run_side_by_side(book):
    with (book / "_toc.yml").open("a") as toc:
        toc.write("- file: chapters/08_other\n")
    for own, other in permutations(["07_tiny", "08_other"]):
        meeting = (
            f"import os, time\nos.mkdir('../{own}')\n"
            f"while not os.path.exists('../{other}'): time.sleep(0.01)\nprint('Met', '{other}')"
        )
        notebook = to_notebook(f"# Title\n\n```{{code-cell}}\n{meeting}\n```")
        nbformat.write(notebook, book / "chapters" / f"{own}.ipynb")
    assert "Met 08_other" in built_page(book)


def test_a_citation_with_no_entry_fails_the_build(book):
    (book / "chapters/appendix").mkdir()
    (book / "chapters/appendix/bibliography.md").write_text("# Works\n\n- Itô, K. (1944). One.\n")
    with (book / "_toc.yml").open("a") as toc:
        toc.write("- file: chapters/appendix/bibliography\n")
    write(book, "[Itô (1944)](appendix/bibliography.md), [Itô (1951)](appendix/bibliography.md)")
    with pytest.raises(ValueError, match="ito-1951") as failure:
        build_book(book)
    assert "ito-1944" not in str(failure.value)


def test_outputs_are_cached_until_a_file_of_sdelab_changes(book, tmp_path, monkeypatch):
    package = shutil.copytree(Path(sdelab.__file__).parent, tmp_path / "copy" / "sdelab")
    monkeypatch.setenv("PYTHONPATH", str(package.parent), prepend=os.pathsep)
    write(
        book,
        """```{code-cell}
import importlib.resources
open("../runs", "a").write("x")
print("value", (importlib.resources.files("sdelab") / "value.csv").read_text())
```""",
    )
    for value, runs in [("111", "x"), ("111", "x"), ("222", "xx")]:
        (package / "value.csv").write_text(value)
        assert f"value {value}" in built_page(book)
        assert (book / "runs").read_text() == runs


def test_unpublished_page(book):
    write(book, WORKED)
    configure(book, repository="", hub="https://hub.example.org")
    page = built_page(book)
    for number in ("(7.1)", "Theorem 7.1", "Exercise 7.1"):
        assert number in page
    assert re.search(r'<p class="cell-caption"[^>]*><em>A caption\.', page)
    assert re.search(r"The secret\.</p>\s*<div class=\"cell tag_solution", page)
    assert not re.findall(r'(?:href|src)="https?://[^"]*', page)

    download = nbformat.read(book / "_build/html/_sources/chapters/07_tiny.ipynb", 4)
    assert "A riddle" in str(download)
    assert "secret" not in str(download)


def test_every_kind_of_formula_is_typeset(book):
    write(
        book,
        r"""## On $\alpha$

If $a < b$, then `$c$` is code, and $\cancel{d} \mbox{ or } \boldsymbol{\theta}$.

\begin{multline}
e \\ f
\end{multline}

```{math}
:nowrap:
\begin{eqnarray} g &>& h \end{eqnarray}
```

```{code-cell}
from IPython.display import Math
Math("k^2")
```""",
    )
    page = BeautifulSoup(built_page(book), "html.parser")
    read = ["".join(math.text.split()) for math in page.select("article .math math")]
    assert read == ["α", "a<b", "dorθ", "ef", "g>h", "k2"]
    assert page.select_one(".bd-toc-nav math").text == "α"
    assert page.select_one("article code").text == "$c$"
    assert [pair.contents[-1] for pair in page.select(".unbroken")] == [",", "."]
    assert "mathjax" not in str(page.select("script[src]")).lower()


def test_buttons_follow_from_the_repository_address(book):
    write(book, WORKED)
    configure(book, repository="https://github.com/owner/name.git", hub="https://hub.example.org")
    page = built_page(book)
    assert 'href="https://github.com/owner/name"' in page
    assert "mybinder.org/v2/gh/owner/name/main?urlpath=lab/tree/workbook/07_tiny.ipynb" in page
    assert (
        "hub.example.org/hub/user-redirect/git-pull?repo=https%3A//github.com/owner/name&"
        "branch=students&targetPath=name-workbook&urlpath=lab/tree/name-workbook/07_tiny.ipynb"
    ) in page
    assert "colab.research.google.com/github/owner/name/blob/students/07_tiny.ipynb" in page


@pytest.mark.parametrize(
    ("given", "page"),
    [
        ("git@github.com:owner/name.git", "https://github.com/owner/name"),
        ("github.com/owner/name/", "https://github.com/owner/name"),
        ("https://me:token@github.com/owner/name.git", "https://github.com/owner/name"),
        ("ssh://git@git.example.edu:2222/a/b/name.git", "https://git.example.edu/a/b/name"),
        ("http://git.example.edu:3000/a/name", "http://git.example.edu:3000/a/name"),
    ],
)
def test_any_clone_address_gives_the_repositorys_page(given, page):
    assert web_address(given) == page


@pytest.mark.parametrize("given", ["name", "https://github.com/owner", "github.com/a/b/tree/main"])
def test_an_address_that_is_no_repository_is_named(given):
    with pytest.raises(ValueError, match="repository.url"):
        web_address(given)


def test_a_repository_on_a_universitys_own_host(book):
    write(book, WORKED)
    configure(book, repository="git@git.example.edu:maths/name.git", hub="")
    page = built_page(book)
    assert 'href="https://git.example.edu/maths/name"' in page
    assert "mybinder.org/v2/git/https%3A%2F%2Fgit.example.edu%2Fmaths%2Fname/main?" in page
    assert "colab.research" not in page


def with_index(book, settings):
    (book / "chapters/appendix").mkdir()
    text = f"---\n{yaml.dump(settings)}---\n# Index of terms\n"
    (book / "chapters/appendix/terms.md").write_text(text)
    with (book / "_toc.yml").open("a") as toc:
        toc.write("- file: chapters/appendix/terms\n")


def test_the_index_takes_bold_terms_and_its_amendments(book):
    write(
        book,
        "A **zebra**, **very** striped.\n\n**Take care.** An **étude** has a coda.\n\n" + WORKED,
    )
    amended = {"plains zebra": "zebra", "coda": None, "one": "Unity"}
    with_index(book, {"terms": amended, "not terms": ["very"]})
    chapter = BeautifulSoup(built_page(book), "html.parser")
    index = (book / "_build/html/chapters/appendix/terms.html").read_bytes()
    leads_to = {
        line.span.text: chapter.find(id=line.a["href"].partition("#")[2]).text[:7]
        for line in BeautifulSoup(index, "html.parser").select(".term-index p:has(a)")
    }
    assert list(leads_to.items()) == [
        ("coda", "Take ca"),
        ("étude", "Take ca"),
        ("one", "See (7."),
        ("plains zebra", "A zebra"),
    ]


def test_a_term_that_no_chapter_has_fails_the_build(book):
    write(book, "Nothing.")
    with_index(book, {"terms": {"okapi": None}, "not terms": []})
    with pytest.raises(ValueError, match="terms.md: no chapter says 'okapi'"):
        build_book(book)


@pytest.mark.skipif(not browser.find_chromium(), reason=f"No PDF test ran. {browser.NO_CHROMIUM}")
def test_the_pdfs_links_contents_and_index_give_the_right_pages(book):
    filler = "A line.\n\n" * 60
    write(book, f"{WORKED}\n{filler}A **zebra** is striped.\n\n{filler}## End\n\nThe last words.")
    (book / "chapters" / "index.md").write_text(
        "# Front\n\n[Start](07_tiny.ipynb), [end](07_tiny.ipynb#end).\n\n## End\n\nNot this.\n"
    )
    with_index(book, {"terms": {}, "not terms": []})
    file = write_pdf(book)
    assert b"/Title (7. Tiny)" in file.read_bytes()
    assert b"file:" not in file.read_bytes()

    pdf = PdfReader(file)
    texts = [" ".join(page.extract_text().split()) for page in pdf.pages]

    def page_of(words):
        (number,) = (n for n, text in enumerate(texts, start=1) if words in text)
        return number

    start, zebra, end = map(page_of, ["Unity", "is striped", "The last words"])
    assert 2 < start < zebra < end
    places = [
        pdf.named_destinations[link.get_object()["/Dest"]] for link in pdf.pages[0]["/Annots"]
    ]
    assert [pdf.get_destination_page_number(place) + 1 for place in places] == [start, end]
    assert f"7. Tiny {start} End {end} Index of terms {len(texts)}" in texts[1]
    assert f"zebra, {zebra}" in texts[-1]
