"""The lecture view of each chapter."""

import re

import nbformat
import pytest
from playwright.sync_api import expect

from sdelab.course.site import browser
from sdelab.course.workbook import book_root

CHAPTERS = sorted(file.stem for file in book_root().glob("chapters/[0-9]*.ipynb"))
# Step through the whole lecture, and describe each slide.
WALK = """async () => {
    const press = key => document.activeElement
        .dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true}));
    const slides = [];
    press('Home');
    for (let place; place !== location.hash; place = location.hash, press('PageDown')) {
        const slide = document.querySelector('.slide'), text = slide.lastElementChild;
        const frame = slide.getBoundingClientRect();
        const all = selector => [...slide.querySelectorAll(selector)];
        const outside = part => {
            const box = part.getBoundingClientRect();
            return box.width && (box.left < frame.left - 1 || box.right > frame.right + 1
                || box.top < frame.top - 1 || box.bottom > frame.bottom + 1);
        };
        slides.push({
            place: location.hash,
            outside: all('p, li, td, mjx-math, img, input').some(outside),
            size: parseFloat(getComputedStyle(text).fontSize) / innerHeight,
            headings: all('h1, h2, h3').length,
            numbers: all('.eqno').map(number => number.firstChild.textContent),
            titles: all('.admonition-title').map(title => title.textContent).join(),
            picture: all('img').map(image => [image.alt, image.clientHeight / innerHeight])[0],
            asked: all('.asked').length,
            captions: all('.cell-caption').length,
        });
    }
    return slides;
}"""


def start(visit, chapter="07_kalman", screen="narrow"):
    page = visit(f"chapters/{chapter}", screen)
    page.get_by_role("button", name="Lecture view").click()
    expect(page.locator(".slide h1")).to_be_visible()
    return page


def advance_to(page, selector):
    for _ in range(60):
        if page.locator(f".slide {selector}").count():
            return page.locator(f".slide {selector}").first
        page.keyboard.press("PageDown")
    pytest.fail(f"No slide has {selector}.")


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_the_slides_hold_the_chapter_and_fit_both_projectors(visit, chapter):
    cells = nbformat.read(book_root() / f"chapters/{chapter}.ipynb", 4).cells
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    prose = re.sub(r"(?ms)^```.*?^```", "", prose)
    page = start(visit, chapter)
    page.evaluate("document.fullscreenElement && document.exitFullscreen()")
    for width, height in browser.PROJECTORS.values():
        page.set_viewport_size({"width": width, "height": height})
        slides = page.evaluate(WALK)
        assert [slide["place"] for slide in slides if slide["outside"]] == []
        assert [slide["place"] for slide in slides if slide["size"] < 1 / 42] == []
        assert min(slide["picture"][1] for slide in slides if slide["picture"]) > 0.5

    def on_page(selector, what):
        found = page.locator(f".bd-article {selector}:not(.solution *, .exercise *)")
        return found.evaluate_all(f"all => all.map(one => one.{what})")

    assert sum(slide["headings"] for slide in slides) == len(re.findall(r"(?m)^#{1,3} ", prose))
    numbers = [number for slide in slides for number in slide["numbers"]]
    assert set(numbers) >= set(on_page(".eqno", "firstChild.textContent"))
    assert len(numbers) == len(set(numbers))
    pictures = {slide["picture"][0] for slide in slides if slide["picture"]}
    assert pictures == set(on_page(".cell_output img", "alt"))
    titles = [slide["titles"] for slide in slides]
    assert set(titles) >= set(on_page(".proof > .admonition-title", "textContent"))

    posed = [i for i, title in enumerate(titles) if "(Predict" in title]
    assert [titles[i + 1].strip() for i in posed] == ["Solution"] * prose.count("} Predict")
    asked = [i for i, slide in enumerate(slides) if slide["asked"] and not slide["picture"]]
    assert len(asked) >= len(re.findall(r"(?<!} )[Pp]redict:|Predict what", prose))
    for i in asked:
        assert [slide["captions"] for slide in slides[i : i + 3]] == [0, 0, 1]
        assert slides[i + 1]["picture"] == slides[i + 2]["picture"]


def test_keys_step_and_the_address_keeps_the_place(visit):
    page = start(visit)
    page.wait_for_function("document.fullscreenElement")
    keys = ["ArrowLeft", "ArrowRight", "PageDown", "Space", "ArrowDown", "PageUp", "ArrowLeft"]
    for key, number in zip(keys, [1, 2, 3, 4, 5, 4, 3]):
        page.keyboard.press(key)
        expect(page).to_have_url(re.compile(f"#slide-{number}$"))
    page.keyboard.press("b")
    expect(page.locator(".slide")).to_be_hidden()
    page.keyboard.press("b")

    advance_to(page, ".eqno")
    address, text = page.url, page.locator(".slide").inner_text()
    page.reload()
    expect(page.locator(".slide")).to_have_text(text, use_inner_text=True)
    assert page.url == address

    page.keyboard.press("Escape")
    expect(page.locator(".slide")).to_be_hidden()
    expect(page.locator(".bd-article .eqno").first).to_be_in_viewport()
    assert "#" not in page.url
    # Playwright's own click would scroll the page first.
    page.get_by_role("button", name="Lecture view").dispatch_event("click")
    expect(page).to_have_url(address)


def test_a_slider_is_live_and_leaves_the_clicker_working(visit):
    page = start(visit)
    slider = advance_to(page, "input")
    image, place = page.locator(".slide img"), page.url
    slider.press("Home")
    first = image.get_attribute("src")
    slider.press("ArrowRight")
    second = image.get_attribute("src")
    assert second != first
    assert page.url == place

    page.keyboard.press("PageDown")
    expect(page.locator(".slide .cell-caption")).to_be_visible()
    assert image.get_attribute("src") == second

    slider.click(position={"x": 1, "y": 16})
    assert image.get_attribute("src") == first
    expect(slider).not_to_be_focused()
    page.keyboard.press("ArrowLeft")
    expect(page).to_have_url(place)


def test_a_reference_on_a_slide_leads_to_its_equation(visit):
    page = start(visit)
    link = advance_to(page, "a.reference[href^='#equation']")
    number, place = link.inner_text(), page.url
    link.click()
    expect(page.locator(".slide .eqno", has_text=number)).to_be_visible()
    page.go_back()
    expect(page).to_have_url(place)
    expect(link).to_have_text(number)


def test_a_heading_brings_the_setting_that_its_equations_need(visit):
    page = start(visit, "13_many_records")
    advance_to(page, "h2:has-text('When the records differ')")
    expect(page.locator(".slide")).to_contain_text("Patients are not copies")
    expect(page.locator(".slide div.math")).to_be_visible()
    # The next slide has the rest of this paragraph.
    advance_to(page, "h3:has-text('Shrinkage')")
    assert page.locator(".slide p").all_inner_texts() == ["What of one patient’s own level?"]
