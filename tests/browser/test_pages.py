"""Every page of the built site, served from a sub-path."""

import re
from itertools import cycle
from urllib.parse import urljoin

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect
from sphinx_external_toc.parsing import parse_toc_yaml

from sdelab.course.site import browser
from sdelab.course.workbook import book_root, student_files

PAGES = [re.sub(r"\.(md|ipynb)$", "", name) for name in parse_toc_yaml(book_root() / "_toc.yml")]
CHAPTERS = [name for name in PAGES if re.match(r"chapters/\d", name)]
each_screen = pytest.mark.parametrize("screen", browser.SCREENS)
# Printed results that run past their box, and look complete.
UNMARKED = """[...document.querySelectorAll('.cell_output pre')]
    .filter(pre => pre.scrollWidth > pre.clientWidth + 2)
    .filter(pre => !getComputedStyle(pre.parentElement, '::after').content.includes('more'))
    .map(pre => pre.textContent)"""


@each_screen
@pytest.mark.parametrize("name", PAGES)
def test_page_renders(visit, built, name, screen):
    page = visit(name, screen)
    assert page.locator(".math:not(:has(mjx-math))").all_text_contents() == []
    assert browser.overflow(page) == 0
    for image in page.locator(".bd-article img").all():
        image.evaluate("image => image.loading = 'eager'")
        assert image.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
        assert re.fullmatch(r"(\S+\s+){5,}\S+\.", image.get_attribute("alt"))
    html = (built / f"{name}.html").read_text(encoding="utf-8")
    pictures = set(re.findall(r"_images/[\w.]+", html))
    assert len(html) + sum((built / picture).stat().st_size for picture in pictures) < 3e6

    browser.unfold(page)
    page.evaluate("document.querySelectorAll('.bd-article details').forEach(d => d.open = true)")
    browser.settle(page)
    assert browser.overflow(page) == 0
    assert browser.clipped(page) == []
    assert page.evaluate(UNMARKED) == []


@pytest.mark.parametrize(("name", "screen"), list(zip(CHAPTERS, cycle(browser.SCREENS))))
def test_sliders_and_dropdowns_work(visit, name, screen):
    page = visit(name, screen)
    controls = page.locator(".explore-control").all()
    assert controls
    for control in controls:
        image, slider = control.locator("xpath=../img"), control.locator("input")
        slider.press("Home")
        first = image.get_attribute("src")
        slider.press("End")
        assert image.get_attribute("src") != first
        slider.click(position={"x": 1, "y": 16})
        assert image.get_attribute("src") == first
        control.locator("button").click()
        expect(slider).not_to_have_value("0")
        slider.press("End")
        expect(control.locator("button")).to_have_attribute("aria-pressed", "false")

    solution = page.locator(".solution:has(.tag_solution)").first
    expect(solution.locator("> section")).to_be_hidden()
    solution.locator(".admonition-title").first.click()
    expect(solution.get_by_text("Correct.", exact=True)).to_be_visible()

    folded = page.locator("details.above-input").first
    expect(folded.locator("pre")).to_be_hidden()
    folded.locator("summary").click()
    expect(folded.locator("pre")).to_be_visible()


def test_each_download_is_the_students_copy(site, open_page):
    copies, request = student_files(book_root()), open_page(site).request
    for name in CHAPTERS:
        page = request.get(f"{site}{name}.html")
        link = BeautifulSoup(page.body(), "html.parser").select_one("a.btn-download-source-button")
        download = request.get(urljoin(page.url, link["href"])).body()
        assert download == copies[f"{name.removeprefix('chapters/')}.ipynb"]


def test_icons_come_from_a_font_alone(visit):
    page = visit(PAGES[0], "phone")
    fetched = page.evaluate("performance.getEntriesByType('resource').map(file => file.name)")
    assert not [address for address in fetched if re.search(r"fontawesome.*\.js", address)]
    fonts = page.evaluate("[...document.fonts].map(font => [font.family, font.status])")
    assert any("Font Awesome" in family and status == "loaded" for family, status in fonts)


def test_phone_menu_leads_to_a_chapter(visit):
    page = visit(PAGES[0], "phone")
    link = page.locator(f".bd-sidebar-primary a[href$='{CHAPTERS[0].split('/')[1]}.html']")
    expect(link).not_to_be_in_viewport()
    page.locator(".bd-header-article .primary-toggle").click()
    link.click()
    page.wait_for_url(f"**/{CHAPTERS[0]}.html")


def test_laptop_sidebar_folds_away(visit):
    page = visit(PAGES[0])
    menu = page.locator(".bd-sidebar-primary .bd-links")
    expect(menu).to_be_in_viewport()
    page.locator(".bd-header-article .primary-toggle").click()
    expect(menu).not_to_be_in_viewport()


def test_root_address_leads_to_the_front_page(site, open_page):
    page = open_page(site)
    page.goto(site)
    page.wait_for_url(f"{site}{PAGES[0]}.html")


def test_a_cut_formula_is_noticed(visit):
    page = visit(CHAPTERS[0])
    page.add_style_tag(
        content=".bd-article span.math { display: block; overflow: hidden; width: 0 }"
    )
    assert browser.clipped(page)


def test_contents_drawer_closes_behind_the_reader(visit):
    page = visit(CHAPTERS[0], "phone")
    page.locator(".bd-header-article .secondary-toggle").click()
    link = page.locator(".bd-sidebar-secondary a", has_text="Summary")
    link.click()
    expect(page.locator("#summary h2")).to_be_in_viewport()
    expect(link).not_to_be_in_viewport()


def test_a_figure_enlarges_on_a_phone_with_its_slider_live(visit):
    page = visit(CHAPTERS[0], "phone")
    figure = page.locator(".explore img").first
    assert figure.bounding_box()["width"] == browser.SCREENS["phone"][0]
    drawn = int(figure.get_attribute("width"))
    figure.click()
    image, slider = page.locator("dialog[open] img"), page.locator("dialog[open] input")
    assert image.bounding_box()["width"] >= drawn
    expect(slider).to_be_in_viewport(ratio=1)
    before = image.get_attribute("src")
    slider.press("End")
    after = image.get_attribute("src")
    assert after != before
    page.get_by_role("button", name="Close").click()
    expect(page.locator(".bd-article .explore > img").first).to_have_attribute("src", after)

    page.get_by_role("button", name="Enlarge").first.press("Enter")
    assert image.bounding_box()["width"] >= drawn


def test_figures_fill_half_of_a_projector(visit):
    page = visit(CHAPTERS[0], "wide")
    for image in page.locator(".cell_output img").all():
        assert image.bounding_box()["width"] > 1920 / 2


def test_a_citation_opens_its_own_entry(visit):
    page = visit("chapters/07_kalman", "phone")
    page.get_by_role("link", name="Särkkä and Solin (2019)").first.click()
    expect(page.locator("li:target")).to_contain_text("Särkkä, S. and Solin, A. (2019)")
    expect(page.locator("li:target")).to_be_in_viewport()


def test_copying_a_command_leaves_its_prompt(visit):
    page = visit("chapters/appendix/running")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    block = page.locator(".highlight-console").first
    first_line = block.locator("pre").inner_text().splitlines()[0]
    block.hover()
    block.locator(".copybtn").click()
    assert "$ " + page.evaluate("navigator.clipboard.readText()").splitlines()[0] == first_line


def test_nothing_floats_over_the_page_on_the_way_back_up(visit):
    page = visit(CHAPTERS[0], "phone")
    for top in (5000, 4000):
        page.evaluate("top => scrollTo({top, behavior: 'instant'})", top)
        browser.settle(page)
    assert page.get_by_text("Back to top").is_hidden()


def test_dark_mode_prints_dark_on_white(visit):
    page = visit(PAGES[0])
    page.emulate_media(color_scheme="dark")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.evaluate(
        """addEventListener('beforeprint', () => {
            window.ink = getComputedStyle(document.querySelector('.bd-article p')).color })"""
    )
    page.pdf()
    assert max(map(int, re.findall(r"\d+", page.evaluate("ink")))) < 80
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")


def test_mathjax_comes_with_its_licence(site, open_page):
    licence = open_page(site).request.get(f"{site}_static/mathjax/LICENSE.txt")
    assert "Apache License" in licence.text()
