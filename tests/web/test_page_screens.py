"""What holds on every screen: keyboard, phones, hostile text, waiting and read-only."""

import pytest
from playwright.sync_api import expect

from rover_agent.media.reports import Picture, Report
from tests.fakes import LEFT, MIDDLE, open_memory, picture
from tests.printing import ON_MIDDLE
from tests.web.driving import in_picture, keys, look_for, press, screen, tab_to
from tests.web.serving import PHONE, run_agent

HOSTILE = "<img src=x onerror=alert(1)>&amp;'\"#?%"


def test_it_works_from_the_keyboard(visit, filled, filmed, quick_training):
    page = visit(filled)
    tab_to(page, page.get_by_role("link", name="desk.png"))
    keys(page, "Enter")
    tab_to(page, page.get_by_label("Teach a kind of thing"))
    page.keyboard.type("beaker\n")
    keys(page, *["ArrowDown"] * 3, "Enter", *["ArrowLeft"] * 8, *["ArrowUp"] * 13, "Enter")
    assert in_picture(page.locator(".box.drawn")) == pytest.approx(MIDDLE, abs=5)
    keys(page, "Escape")
    expect(page.get_by_role("button", name="Draw boxes")).to_be_focused()
    tab_to(page, page.get_by_role("button", name="Teach", exact=True))
    keys(page, "Enter")
    expect(page.locator("#notices")).to_contain_text("is taught")
    tab_to(page, page.get_by_role("link", name="Search", exact=True))
    keys(page, "Enter")
    expect(page.get_by_label("Words")).to_be_focused()
    page.keyboard.type("apple\n")
    tab_to(page, page.get_by_role("button", name="Reject").first)
    keys(page, "Space")
    expect(page.locator("#notices")).to_contain_text("is no")
    tab_to(page, page.get_by_role("link", name="Library"))
    keys(page, "Enter")
    tab_to(page, page.get_by_role("link", name="dock.mp4"))
    keys(page, "Enter")
    tab_to(page, page.get_by_role("button", name="Draw a zone"))
    keys(page, "Enter", "Enter", *["ArrowDown"] * 10, "Enter")
    tab_to(page, page.get_by_label("Zone name"))
    page.keyboard.type("gate\n")
    expect(page.locator("main")).to_contain_text("1 event")


def test_hostile_names_and_text_stay_text(visit, literate, reader, tmp_path):
    path = tmp_path / f"{HOSTILE}.png"
    reader.printed({HOSTILE: ON_MIDDLE}, cup=MIDDLE, apple=LEFT).save(path)
    literate.remember(path, metadata={HOSTILE: HOSTILE})
    literate.name(literate.find("cup")[0], HOSTILE)
    literate.reject(HOSTILE + "x", literate.find("apple")[0])
    run_agent(literate, HOSTILE, HOSTILE)
    page = visit(literate)

    def shows_it(where):
        expect(page.locator(where).first).to_contain_text("<img src=x onerror=alert(1)>")
        expect(page.locator("img[src=x]")).to_have_count(0)

    shows_it(".caption")
    page.locator(".card a").click()
    for where in ("h1", ".fact", ".choice .note", "section:has-text('Text') .choice"):
        shows_it(where)
    look_for(page, HOSTILE)
    shows_it(".card h3")
    page.get_by_role("link", name="Lessons").click()
    shows_it(".rows")
    page.get_by_role("link", name="Agents").click()
    page.get_by_role("link", name=HOSTILE).click()
    shows_it("h2")
    page.goto(page.url.partition("#")[0] + screen("source", source=HOSTILE))
    shows_it(".failure")


def test_a_screen_loads_only_the_pictures_in_view(visit, memory):
    memory.remember(picture(cup=MIDDLE, serial=serial) for serial in range(60))
    page = visit(memory, "#lessons", PHONE)
    asked = []
    page.on("request", lambda sent: asked.append(sent.url) if "api/picture" in sent.url else None)
    page.get_by_role("link", name="Library").click()
    expect(page.locator(".pager")).to_contain_text("1\u201348 of 60")
    expect(page.locator(".card img").nth(1)).to_be_visible()
    assert len(asked) <= 8
    press(page, "Last")
    expect(page.locator(".card")).to_have_count(12)


def test_no_screen_is_wider_than_a_phone(visit, filled, filmed, photos):
    run_agent(filled, "x" * 200, "cup", "apple")
    filled.reject("apple", filled.find("apple")[0])
    page = visit(filled, viewport=PHONE)
    sources = [screen("source", source=source) for source in filled.sources()[:2]]
    thread = screen("thread", thread="x" * 200)
    for address in (
        "#library",
        *sources,
        screen("search", words="cup"),
        "#lessons",
        "#agents",
        thread,
    ):
        page.goto(page.url.partition("#")[0] + address)
        page.reload()
        expect(page.locator("h1")).to_be_visible()
        expect(page.locator(".waiting")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], address


def test_a_report_fits_a_phone(visit, tmp_path):
    row = {"picture": Picture.of(picture()), "file": "x" * 200, "score": 0.5, "note": HOSTILE}
    report = Report("Scores", ["y" * 200], {"Mistakes": [row]}).save(tmp_path / "report.html")
    page = visit(report.as_uri(), viewport=PHONE)
    expect(page.locator("td").last).to_have_text(HOSTILE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_screen_says_that_it_waits_or_has_failed(visit, filled):
    page = visit(filled, "#lessons")
    held = []
    page.route("**/api/sources*", lambda route: held.append(route))
    page.get_by_role("link", name="Library").click()
    expect(page.get_by_text("Loading…")).to_be_visible()
    while not held:
        page.wait_for_timeout(20)
    held[0].abort()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer.")
    page.unroute("**/api/sources*")
    press(page, "Try again")
    expect(page.locator(".card")).to_have_count(3)


def test_a_read_only_page_offers_no_change(visit, filled, tmp_path):
    with open_memory(tmp_path / "memory", read_only=True) as memory:
        page = visit(memory, screen("search", words="cup"))
        expect(page.locator(".card")).to_have_count(2)
        expect(page.get_by_text("Read-only")).to_be_visible()
        expect(page.locator("main button")).to_have_text(["Search"])
        page.locator(".card a").first.click()
        expect(page.get_by_role("button", name="apple")).to_be_visible()
        expect(page.locator("main form, .corrections")).to_have_count(0)
