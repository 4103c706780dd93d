"""The search and the index of terms, on the built site."""

import unicodedata

import nbformat
import pytest
from playwright.sync_api import expect

from sdelab.course.site import browser
from sdelab.course.workbook import book_root

FIELD = ".bd-search-container input"
# The first three hits' addresses, and what all the hits show, for each query.
ASK = """(field, queries) => queries.map(query => {
    field.value = query;
    field.dispatchEvent(new Event('input'));
    const links = [...document.querySelectorAll('#search-results a')].slice(0, 3);
    return [links.map(link => link.href), document.querySelector('#search-results ol').innerText];
})"""


def ask(page, *queries):
    return page.locator(FIELD).evaluate(ASK, queries)


@pytest.mark.parametrize(
    ("query", "screen", "definition"),
    [
        ("Kalman gain", "laptop", "Kalman gain"),
        ("noise_sd", "laptop", "The standard deviation of the observation noise"),
        ("Ito formula", "phone", "one continuous derivative"),
        ("normalizing constant", "phone", "normalising constant"),
    ],
)
def test_a_search_lands_on_the_definition(visit, query, screen, definition):
    page = visit("chapters/index", screen)
    page.locator(".search-button__button:visible").first.click()
    page.keyboard.type(f"{query}\n")
    expect(page.locator("#search-results mjx-math").first).to_be_visible()
    expect(page.locator("#search-results .math:not(:has(mjx-math))")).to_have_count(0)
    page.locator("#search-results a").first.click()
    page.wait_for_url("**/chapters/**")
    page.evaluate("book.ready")
    expect(page.locator(":target")).to_contain_text(definition)
    expect(page.locator(":target")).to_be_in_viewport(ratio=0.9)


def test_every_term_of_the_index_is_found_without_its_accents(visit):
    index = visit("chapters/appendix/terms").locator(".term-index p:has(a)")
    entries = dict(
        index.evaluate_all("all => all.map(p => [p.firstChild.innerText, p.children[1].href])")
    )
    assert len(entries) > 100
    typed = [
        unicodedata.normalize("NFKD", term.replace("–", "-").replace("’", "'"))
        .encode("ascii", "ignore")
        .decode()
        for term in entries
    ]
    results = ask(visit("search"), *typed)
    assert [term for term, (hits, _) in zip(entries, results) if entries[term] not in hits] == []
    assert [term for term, (_, text) in zip(entries, results) if "\\" in text] == []


def test_accents_abbreviations_and_unfinished_words(visit):
    page = visit("search")
    for queries in [
        ("Itô’s formula", "ito's FORMULA", "Ito\u0302 formula", "what is Ito's formula?"),
        ("Øksendal", "Oksendal"),
        ("extended Kalman filter", "EKF"),
        ("Lamperti", "Lampe"),
    ]:
        assert len({hits[0] for hits, _ in ask(page, *queries)}) == 1


def test_no_solution_is_given_away(visit):
    openings = [
        " ".join(words[:12])
        for file in book_root().glob("chapters/*.ipynb")
        for cell in nbformat.read(file, 4).cells
        if cell.source.startswith(":::{solution}")
        and (words := cell.source.split("\n", 2)[2].split())
        and all(word.strip(".,").isalpha() for word in words[:12])
    ]
    assert len(openings) > 5
    for opening, (_, text) in zip(openings, ask(visit("search"), *openings)):
        assert text
        assert opening not in text


def test_a_query_stays_text(visit):
    page = visit("search", "phone")
    page.fill(FIELD, "<qqq>")
    expect(page.get_by_role("status")).to_have_text("Nothing was found for “<qqq>”.")
    page.fill(FIELD, "likelihood")
    assert browser.overflow(page) == 0


def test_the_search_works_in_a_site_opened_as_a_file(built, open_page):
    page = open_page("file:")
    page.goto(f"{(built / 'search.html').as_uri()}?q=Kalman+gain")
    page.locator("#search-results a").first.click()
    expect(page.locator(":target")).to_contain_text("Kalman gain")
