"""What a reader has before a page's scripts and pictures arrive, and what is fetched when."""

import json
import re

import pytest
from playwright.sync_api import expect

from sdelab.course.site import browser

PAGE = "chapters/07_kalman"
# Where each block of the chapter starts, as far as its first exercise.
TOPS = """const blocks = [...document.querySelectorAll('.bd-article section > :not(section)')];
    blocks.slice(0, blocks.findIndex(block => block.matches('.exercise')) + 1)
        .map(block => block.getBoundingClientRect().top + scrollY)"""
TEX_FONTS = """document.fonts.ready.then(fonts => [...fonts]
    .filter(font => font.status === 'loaded').map(font => font.family))"""
ALL_FETCHED = """names => names.every(name =>
    performance.getEntriesByType('resource').some(file => file.name.endsWith(name)))"""


@pytest.fixture
def stalled(site, open_page):
    """Open the chapter with its deferred scripts and pictures held back, until `page.release()`."""

    def opened(screen, anchor="", scheme="light"):
        page, held = open_page(site, screen), []
        page.emulate_media(color_scheme=scheme)
        late = re.compile(r"/(book|exercises)\.js|/_images/")
        page.route(late, lambda route: held.append(route))
        page.goto(f"{site}{PAGE}.html{anchor}", wait_until="commit")
        page.wait_for_function("document.readyState === 'interactive'")
        browser.settle(page)

        def release():
            page.route(late, lambda route: route.continue_())
            for route in held:
                route.continue_()
            page.wait_for_load_state()
            page.evaluate("book.ready")
            browser.settle(page)

        page.release = release
        return page

    return opened


def fetched(page):
    return page.evaluate("performance.getEntriesByType('resource').map(file => file.name)")


def frames(figure):
    return {
        address.rpartition("/")[2]
        for address in json.loads(figure.locator("script").text_content())
    }


def test_formulas_need_no_script_and_a_screen_reader_gets_mathml(new_context, site):
    with new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(f"{site}{PAGE}.html")
        update = page.locator("#equation-kalman-update")
        expect(update.locator("mjx-math")).to_be_visible()
        expect(update.locator("mjx-math")).to_have_attribute("aria-hidden", "true")
        expect(update.get_by_role("math")).to_have_count(1)
        assert "\\" not in update.inner_text()
        expect(page.locator(".solution mjx-math").first).to_be_visible()


def test_the_formulas_fonts_load_in_a_page_opened_as_a_file(built, open_page):
    page = open_page("file:")
    browser.load(page, (built / f"{PAGE}.html").as_uri())
    assert {"MJXTEX", "MJXTEX-I"} <= set(page.evaluate(TEX_FONTS))
    assert page.faults == []


@pytest.mark.parametrize("screen", browser.SCREENS)
def test_scripts_and_pictures_move_no_text(stalled, screen):
    page = stalled(screen)
    before = page.evaluate(TOPS)
    expect(page.locator(".solution > section").first).to_be_hidden()
    page.release()
    page.evaluate(
        "Promise.all([...document.images].map(image => (image.loading = 'eager', image.decode())))"
    )
    assert len(before) > 50
    assert page.evaluate(TOPS) == pytest.approx(before, abs=2)


@pytest.mark.parametrize("screen", browser.SCREENS)
def test_an_anchor_is_reached_before_the_scripts_and_stays_put(stalled, screen):
    page = stalled(screen, "#summary")
    heading = page.locator("#summary h2")
    expect(heading).to_be_in_viewport()
    before = heading.bounding_box()
    page.release()
    assert heading.bounding_box() == pytest.approx(before, abs=1)


def test_a_reader_who_scrolls_away_from_an_anchor_is_left_there(stalled):
    page = stalled("laptop", "#summary")
    page.mouse.move(600, 400)
    page.mouse.wheel(0, -3000)
    expect(page.locator("#summary h2")).not_to_be_in_viewport()
    page.release()
    assert page.locator("#summary h2").bounding_box()["y"] > 2000


def test_a_dark_screen_is_dark_from_the_start(new_context, site):
    with new_context(color_scheme="dark") as first_visit:
        page = first_visit.new_page()
        page.route(re.compile(r"\.js\b"), lambda route: route.abort())
        page.goto(f"{site}{PAGE}.html")
        assert page.locator("html").get_attribute("data-theme") == "dark"


def test_frames_are_fetched_when_their_figure_is_near(visit):
    page = visit(PAGE, "phone")
    figure = page.locator(".explore").last
    names = frames(figure)
    assert len(names) > 2
    assert not [address for address in fetched(page) if address.rpartition("/")[2] in names]
    figure.scroll_into_view_if_needed()
    page.wait_for_function(ALL_FETCHED, arg=list(names))


def test_the_lecture_view_fetches_every_figure_at_its_start(visit):
    page = visit(PAGE, "narrow")
    names = {name for figure in page.locator(".explore").all() for name in frames(figure)}
    page.get_by_role("button", name="Lecture view").click()
    page.wait_for_function(ALL_FETCHED, arg=list(names))
    page.wait_for_function("[...document.images].every(image => image.naturalWidth)")
