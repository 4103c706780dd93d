"""Exercises answered in the page: the verdicts, the editor, and what is kept."""

import json
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect

from sdelab.course import exercises
from sdelab.course.checking.judge import judge
from sdelab.course.site import browser
from sdelab.course.workbook import book_root

NOTEBOOKS = sorted((book_root() / "chapters").glob("*.ipynb"))
FOREVER = "print('going')\nwhile True: pass"


@dataclass
class Exercise:
    """What a notebook says of an exercise. `cells` has the starter and the solution."""

    id: str
    title: str
    cells: list


def read(path):
    found, title = {}, None
    for cell in nbformat.read(path, 4).cells:
        if heading := re.search(r"\{exercise\} *(.*)", cell.source):
            title = heading[1].replace("'", "’")
        elif cell.cell_type == "code" and (call := re.search(r'\bcheck\(\s*"(.*?)"', cell.source)):
            found.setdefault(call[1], Exercise(call[1], title, [])).cells.append(cell)
    return list(found.values())


def first(kind):
    return next(e for e in read(CHAPTER) if type(exercises.find(e.id)) is kind)


CHAPTER = NOTEBOOKS[1]
PREDICTION, FUNCTION, NUMBER = map(first, (exercises.Choice, exercises.Function, exercises.Number))
RIGHT = exercises.find(PREDICTION.id).answer
WRONG, HINT = exercises.find(PREDICTION.id).mistakes[0]


class Form:
    def __init__(self, page, exercise):
        # Every action finds the form again, and by its role that takes a search of the whole page.
        self.named = page.get_by_role("form", name=exercise.title, exact=True)
        self.box = page.locator(f"[data-exercise='{exercise.id}']") if exercise.id else self.named
        self.editor = self.box.get_by_role("textbox")
        self.status = self.box.get_by_role("status")
        self.output = self.box.locator(".answer-output")

    def press(self, name):
        self.box.get_by_role("button", name=name, exact=True).click()

    def write(self, code):
        self.editor.press("ControlOrMeta+a")
        self.editor.page.keyboard.insert_text(code)

    def code(self):
        return "\n".join(self.editor.locator(".cm-line").all_text_contents())

    def verdict(self):
        # `expect` would sleep for up to a second between looks.
        done = "status => status.dataset.status !== 'busy' && [status.textContent]"
        shown = self.box.page.wait_for_function(done, arg=self.status.element_handle(), polling=20)
        return shown.json_value()[0]

    def check(self, code=None):
        if code is not None:
            self.write(code)
        self.press("Check")
        return self.verdict()

    def choose(self, option):
        self.box.get_by_role("radio", name=option, exact=True).click()
        return self.status.text_content()

    def solved(self):
        return "answer-solved" in self.box.get_attribute("class")


@pytest.fixture(scope="module")
def readers(new_context, site):
    """Makes browser profiles, whose tabs share their storage. Any fault fails the tests."""
    faults = []

    def reader(**options):
        context = new_context(reduced_motion="reduce", **options)
        context.fetched = fetched = []
        context.on("request", lambda request: fetched.append(request.url))
        context.on("weberror", lambda error: faults.append(error.error))
        own = re.compile(f"{re.escape(site)}|blob:|data:|file:")
        context.on("request", lambda request: own.match(request.url) or faults.append(request.url))
        return context

    yield reader
    assert faults == []


@pytest.fixture
def reader(readers):
    with readers() as context:
        yield context


def tab(reader, site, name=CHAPTER.stem):
    page = reader.new_page()
    browser.load(page, f"{site}chapters/{name}.html")
    return page


@pytest.fixture(scope="module")
def warm(readers, site):
    """A page that tests share, so that Python starts once."""
    with readers() as context:
        yield tab(context, site)


def python_files(reader):
    return [url for url in reader.fetched if re.search(r"\.bin$|/worker-", url)]


def downloaded(page, link):
    with page.expect_download() as download:
        link.click()
    assert download.value.suggested_filename == CHAPTER.name
    notebook = nbformat.read(download.value.path(), 4)
    nbformat.validate(notebook)
    return [cell.source for cell in notebook.cells]


def mistakes(id):
    """Code that checks each known mistake in turn, the same here and in the page."""
    return f"""from sdelab.course import exercises as e
for wrong, _ in (it := e.find("{id}")).mistakes:
    check("{id}", wrong() if isinstance(it, e.Number) and callable(wrong) else wrong)"""


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_every_starter_solution_and_mistake_gets_the_notebooks_verdict(reader, site, path):
    page = tab(reader, site, path.stem)
    expect(page.locator("form[data-exercise]")).to_have_count(len(read(path)))
    for exercise in read(path):
        form, expected = Form(page, exercise), []
        expect(form.named).to_have_attribute("data-exercise", exercise.id)
        record = lambda id, answer, expected=expected: expected.append(str(judge(id, answer)))
        exec(mistakes(exercise.id), {"check": record})
        if exercise.title.startswith("Predict"):
            assert form.check().startswith("Not attempted.")
            labels = form.box.locator("label").all_inner_texts()
            verdicts = [form.choose(label.strip()) for label in labels]
            assert sorted(verdicts) == sorted(
                text.replace("`", "") for text in ["Correct.", *expected]
            )
            continue
        assert form.code() == exercise.cells[0].source
        for cell in exercise.cells:
            stored = "".join(output.get("text", "") for output in cell.outputs)
            verdict = form.check(cell.source)
            # Only the reading of files with pandas is left to the notebook.
            if "read_series(" in cell.source:
                assert verdict.startswith("pd needs pandas, which is not available in the page.")
                continue
            assert verdict in stored.replace("`", "").splitlines(), form.output.text_content()
            assert form.solved() == (cell is exercise.cells[1])
        last = form.check(mistakes(exercise.id))
        assert last == expected[-1].replace("`", ""), form.output.text_content()
        if len(expected) > 1:
            assert form.output.text_content().splitlines() == expected


def test_python_downloads_once_on_first_use_with_its_progress_shown(reader, site, built):
    page = tab(reader, site)
    assert Form(page, PREDICTION).choose(WRONG) == f"Not yet. {HINT}"
    assert python_files(reader) == []

    form = Form(page, NUMBER)
    form.box.evaluate(
        """form => new MutationObserver(() => {
            const bar = form.querySelector('progress');
            if (!bar.hidden) (window.seen ??= []).push([bar.position, form.innerText]);
        }).observe(form, {subtree: true, attributes: true})"""
    )
    assert form.check().startswith("Not attempted.")
    positions, texts = zip(*page.evaluate("window.seen"))
    assert (positions[0], positions[-1]) == (0, 1) and len(set(positions)) > 5
    files = [built / url.removeprefix(site) for url in python_files(reader)]
    size = sum(file.stat().st_size for file in files)
    assert size < 13e6
    assert float(re.search(r"Python \((.*) MB", texts[0])[1]) == pytest.approx(size / 1e6, abs=0.1)

    reader.fetched.clear()
    assert Form(tab(reader, site), NUMBER).check().startswith("Not attempted.")
    assert [url for url in python_files(reader) if url.endswith(".bin")] == []


def test_python_starts_while_the_reader_types(reader, site):
    form, held = Form(tab(reader, site), FUNCTION), []
    reader.route("**/numpy-*.bin", lambda route: held.append(route))
    with reader.expect_event("request", lambda request: "/numpy-" in request.url):
        form.write(FUNCTION.cells[1].source)
    expect(form.status).to_be_empty()
    form.press("Check")
    expect(form.status).to_contain_text("Downloading Python")
    held.pop().continue_()
    assert form.verdict() == "Correct."
    assert len(python_files(reader)) == len(set(python_files(reader)))


def test_a_failed_download_says_so_and_is_tried_again(reader, site):
    form = Form(tab(reader, site), NUMBER)
    reader.route("**/numpy-*.bin", lambda route: route.fulfill(body="<html>Please log in</html>"))
    with form.box.page.expect_worker() as started:
        form.write(f"{NUMBER.cells[0].source} ")
    while started.value in form.box.page.workers:  # Nobody has asked yet, so it fails unseen.
        browser.settle(form.box.page)
    expect(form.status).to_be_empty()
    assert form.check().startswith("Python could not be loaded")
    reader.unroute_all()
    assert form.check().startswith("Not attempted.")


def test_what_is_printed_and_raised_is_text(warm):
    form = Form(warm, NUMBER)
    code = "print('<img src=x onerror=alert(1)>')\ndef f():\n    raise ValueError('<b>é</b>')\nf()"
    assert "raised ValueError" in form.check(code)
    shown = form.output.text_content()
    assert shown.startswith("<img src=x onerror=alert(1)>\nTraceback")
    assert "line 3, in f" in shown and shown.endswith("ValueError: <b>é</b>\n")
    assert "session.py" not in shown
    assert form.box.locator("img, b").count() == 0

    assert "raised SyntaxError" in form.check("x = (1")
    assert "did not call" in form.check("import warnings; warnings.warn('Mind'); 6 * 7")
    assert re.search(r"(?s)UserWarning: Mind.*42", form.output.text_content())
    form.check("for i in range(10**5): print(i)")
    assert form.output.text_content().endswith("is not shown.]\n")

    slip = f'def f(*_):\n    return 1 / 0\ncheck("{FUNCTION.id}", f)'
    assert "Line 2 of your cell (return 1 / 0)" in Form(warm, FUNCTION).check(slip)


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("import pandas as pd", "pandas"),
        ("plt.plot([1])", "plt needs matplotlib"),
        ("from scipy.optimize import minimize", "scipy.optimize.minimize"),
        ("import scipy.signal", "scipy.signal"),
        (f'check("{FUNCTION.id}", lambda *_: stats.gamma(2))', "scipy.stats.gamma"),
    ],
)
def test_what_cannot_run_is_named_and_is_no_verdict(warm, code, name):
    form = Form(warm, FUNCTION)
    assert re.match(f"{name}.* is not available in the page", form.check(code))
    assert code in downloaded(warm, form.status.get_by_role("link"))


def test_the_package_runs_in_the_page(warm):
    """The README's example, a printed fit with its intervals, and a loop slow enough for a bar."""
    code = """import time
from sdelab.progress import progress
nile, bill = sdelab.datasets.nile(), sdelab.datasets.treasury_bill()
fit = sdelab.fit(sdelab.Brownian, nile.t, nile.y, noise_sd="fit", fixed={"trend": 0})
print(sdelab.smooth(fit.model, nile.t, nile.y, fit.params["noise_sd"], at=[1898, 1980]))
print(sdelab.fit(sdelab.OU, bill.t, bill.y))
print(len([time.sleep(1.1) for _ in progress(range(3), "waiting")]))"""
    lines = []
    exec("import sdelab\n" + code.replace("1.1", "0"), {"print": lambda x: lines.append(f"{x}\n")})
    form = Form(warm, NUMBER)
    assert "did not call" in form.check(code), form.output.text_content()
    assert form.output.text_content() == "".join(lines)


def test_the_chapters_simulated_data_are_the_notebooks(warm):
    """The chapter's last text cell that prints, which depends on every draw before it."""
    cells = nbformat.read(CHAPTER, 4).cells
    cells = [c for c in cells if c.cell_type == "code" and not c.metadata.get("tags")]
    cell = [c for c in cells if "print(" in c.source and "rng" not in c.source][-1]
    form = Form(warm, NUMBER)
    assert "did not call" in form.check(cell.source), form.output.text_content()
    assert form.output.text_content() == cell.outputs[0].text


def test_a_loop_can_be_stopped_and_the_next_in_line_then_runs(warm):
    looping, waiting = Form(warm, NUMBER), Form(warm, FUNCTION)
    looping.write(FOREVER)
    looping.press("Check")
    expect(looping.output).to_have_text("going")
    waiting.write(FUNCTION.cells[1].source)
    waiting.press("Check")
    expect(waiting.status).to_contain_text("Waiting for another exercise")
    looping.press("Stop")
    assert looping.verdict() == "Stopped."
    expect(looping.box.get_by_role("button", name="Check")).to_be_focused()
    assert waiting.verdict() == "Correct."


def test_a_prediction_can_be_tested_and_the_test_is_downloaded(warm):
    warm.get_by_text("Test it in Python").click()
    trial = Form(warm, Exercise("", "Test it in Python", []))
    trial.write("sdelab.OU(1, 0, 1).rate + 41")
    trial.press("Run")
    assert (trial.verdict(), float(trial.output.text_content())) == ("Done.", 42)
    link = warm.get_by_role("link", name="download the notebook with your answers")
    assert "sdelab.OU(1, 0, 1).rate + 41" in downloaded(warm, link)


def test_the_keyboard_is_enough(warm):
    keys, prediction, form = warm.keyboard, Form(warm, PREDICTION), Form(warm, FUNCTION)
    prediction.box.get_by_role("radio").first.focus()
    keys.press("ArrowDown")
    expect(prediction.status).to_be_empty()
    keys.press("Enter")
    expect(prediction.status).to_contain_text(re.compile("Correct|Not yet"))

    check, before = form.box.get_by_role("button", name="Check"), form.code()
    check.focus()
    keys.press("Shift+Tab")
    expect(form.editor).to_be_focused()
    keys.press("Tab")
    expect(check).to_be_focused()
    assert form.code() == before

    keys.press("Shift+Tab")
    keys.press("ControlOrMeta+a")
    keys.type("if True:\nx = 6\n")
    keys.press("Shift+Tab")
    keys.type("print(7 * x)")
    assert form.code() == "if True:\n    x = 6\nprint(7 * x)"
    keys.press("Shift+Enter")
    expect(form.output).to_have_text("42")
    keys.press("Escape")
    keys.press("Tab")
    expect(check).to_be_focused()


def test_a_phone_is_enough(readers, site):
    with readers(viewport={"width": 360, "height": 740}, is_mobile=True, has_touch=True) as phone:
        page = tab(phone, site)
        prediction, form = Form(page, PREDICTION), Form(page, FUNCTION)
        prediction.box.get_by_text(RIGHT, exact=True).tap()
        expect(prediction.status).to_have_text("Correct.")
        form.editor.tap()
        expect(form.editor).to_have_attribute("autocapitalize", "off")
        form.write(f"print('x' * 300)\n{FUNCTION.cells[1].source}")
        form.box.get_by_role("button", name="Check").tap()
        assert form.verdict() == "Correct."
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_two_tabs_keep_each_others_work_and_the_front_page_counts_it(reader, site):
    one, two, front = tab(reader, site), tab(reader, site), tab(reader, site, "index")
    row = front.locator(f"tr:has(a[href='{CHAPTER.stem}.html'])")
    expect(front.get_by_role("progressbar")).to_have_count(len(NOTEBOOKS))
    expect(row).to_contain_text(f"0 of {len(read(CHAPTER))} solved")

    solution = FUNCTION.cells[1].source
    Form(one, PREDICTION).choose(RIGHT)
    assert Form(two, FUNCTION).check(solution) == "Correct."
    expect(Form(one, FUNCTION).status).to_have_text("Correct.")
    Form(one, NUMBER).write("# from one")
    expect(Form(two, NUMBER).editor).to_have_text("# from one")
    Form(two, NUMBER).editor.press("End")
    two.keyboard.type(" and two")
    expect(row).to_contain_text("2 of")

    one.reload()
    assert Form(one, NUMBER).code() == "# from one and two"
    assert Form(one, FUNCTION).code() == solution
    for exercise in (PREDICTION, FUNCTION):
        assert Form(one, exercise).verdict() == "Correct." and Form(one, exercise).solved()

    one.locator(".dropdown-download-buttons > button").hover()
    cells = downloaded(one, one.locator("a.btn-download-source-button"))
    assert {solution, "# from one and two"} <= set(cells)
    assert PREDICTION.cells[0].source.replace("...", f'"{RIGHT}"') in cells


def test_work_stored_in_the_first_format_opens_in_a_new_edition(reader, site):
    """These keys and values are in readers' browsers. Every later edition must read them."""
    stored = {
        f"sdelab:1:code:{NUMBER.id}": "me = 1",
        f"sdelab:1:verdict:{NUMBER.id}": '{"status":"correct","text":"Correct.","answer":"me = 1"}',
        f"sdelab:1:choice:{PREDICTION.id}": json.dumps(RIGHT),
        f"sdelab:1:trial:{PREDICTION.id}": "tried = 2",
        f"sdelab:1:verdict:{FUNCTION.id}": "{not JSON",
        "sdelab:1:code:since-withdrawn": "kept",
    }
    page = tab(reader, site)
    page.evaluate("stored => Object.assign(localStorage, stored)", stored)

    def new_starters(route):
        response = route.fetch()
        route.fulfill(
            response=response, body=response.text().replace('editor">', 'editor"># New\n')
        )

    page.route(page.url, new_starters)
    page.reload()
    assert (Form(page, NUMBER).code(), Form(page, NUMBER).solved()) == ("me = 1", True)
    assert Form(page, PREDICTION).verdict() == "Correct."
    assert Form(page, FUNCTION).code().startswith("# New\n")
    page.get_by_text("Test it in Python").click()
    expect(page.locator("[data-trial] .cm-content")).to_have_text("tried = 2")
    assert stored.items() <= page.evaluate("({...localStorage})").items()

    Form(page, NUMBER).write("mine = 2")
    assert Form(page, NUMBER).verdict() == "Before your last edit: Correct."


def test_reset_can_be_undone(reader, site):
    page = tab(reader, site)
    form = Form(page, NUMBER)
    form.write("an hour's work")
    form.press("Reset")
    assert form.code() == NUMBER.cells[0].source
    form.press("Undo reset")
    page.reload()
    assert form.code() == "an hour's work"
    form.press("Reset")
    page.reload()
    assert form.code() == NUMBER.cells[0].source


def test_a_browser_that_will_not_store_says_so_and_still_gives_the_notebook(reader, site):
    page = tab(reader, site)
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full') } }")
    form = Form(page, NUMBER)
    form.write("precious = 1")
    assert "precious = 1" in downloaded(page, form.box.get_by_role("alert").get_by_role("link"))


def test_opened_as_a_file(reader, built):
    page = tab(reader, f"{built.as_uri()}/")
    image, slider = page.locator(".explore img").first, page.locator(".explore input").first
    slider.press("Home")
    before = image.get_attribute("src")
    slider.press("End")
    assert image.get_attribute("src") != before
    assert image.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
    assert Form(page, PREDICTION).choose(RIGHT) == "Correct."
    form = Form(page, NUMBER)
    assert "make read" in form.check("mine = 3")
    assert "mine = 3" in downloaded(page, form.status.get_by_role("link"))
    page.goto(f"{built.as_uri()}/search.html?q=quadratic+variation")
    expect(page.locator(f"#search-results a[href*='{CHAPTER.stem}']").first).to_be_visible()


def test_the_site_alone_is_enough_to_start(reader, site):
    page, names = tab(reader, site, "index"), {}
    for link in ("the wheel", "the workbook"):
        with page.expect_download() as download:
            page.get_by_role("link", name=link, exact=True).click()
        with zipfile.ZipFile(download.value.path()) as archive:
            names[link] = {Path(name).name for name in archive.namelist()}
            text = archive.read(next(n for n in archive.namelist() if n.endswith(CHAPTER.name)))
        assert {path.name for path in NOTEBOOKS} <= names[link]
        if link == "the wheel":
            expect(page.get_by_text(download.value.suggested_filename)).to_be_visible()
    assert {"judge.py", "nile.csv", "RECORD"} <= names["the wheel"]
    assert b"# Solution" not in text


def test_licences_are_shipped(built):
    text = (built / "_static/exercises/licences.txt").read_text(encoding="utf-8")
    for name in ("Pyodide", "CPython", "numpy-", "@codemirror/view", "@lezer/python", "style-mod"):
        assert f"======== {name}" in text
