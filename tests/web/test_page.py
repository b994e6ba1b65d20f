"""The page's jobs, done in headless Chromium."""

import re
import threading
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from rover_agent.media.reports import Picture, Report
from tests.fakes import LEFT, MIDDLE, RIGHT, open_memory, picture
from tests.printing import ON_MIDDLE
from tests.web.serving import PHONE, client_of, finished, run_agent, serving

HOSTILE = "<img src=x onerror=alert(1)>&amp;'\"#?%"


def screen(name, **values):
    return f"#{name}?{urlencode(values)}"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def look_for(page, words, mode="Things"):
    page.get_by_role("link", name="Search", exact=True).click()
    page.get_by_label("Look for").select_option(label=mode)
    page.get_by_label("Words").fill(words)
    page.keyboard.press("Enter")


def on_screen(page, x, y):
    """Where a pixel of the 320 by 240 picture is."""
    place = page.locator(".stage .figure").bounding_box()
    return place["x"] + x / 320 * place["width"], place["y"] + y / 240 * place["height"]


def in_picture(box):
    """The corners of a box that is drawn, in pixels of the picture under it."""
    drawn = box.bounding_box()
    picture = box.locator("xpath=../..").bounding_box()
    scale = 320 / picture["width"]
    left = (drawn["x"] - picture["x"]) * scale
    top = (drawn["y"] - picture["y"]) * scale
    return left, top, left + drawn["width"] * scale, top + drawn["height"] * scale


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(60):
        if target.evaluate("target => target === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"The keyboard does not reach {target}.")


def keys(page, *pressed):
    for key in pressed:
        page.keyboard.press(key)


def test_a_folder_is_added_with_progress_and_browsed(
    visit, literate, labelled, encoder, monkeypatch
):
    allowed = threading.Semaphore(0)
    encode = encoder.encode
    monkeypatch.setattr(
        encoder, "encode", lambda image: allowed.acquire(timeout=30) and encode(image)
    )
    page = visit(literate)
    expect(page.get_by_text("Nothing is remembered yet.")).to_be_visible()
    page.get_by_label("Folder or file to add").fill(str(labelled))
    press(page, "Add")
    expect(page.get_by_role("progressbar")).to_be_visible()
    page.reload()
    expect(page.locator(".job")).to_contain_text("Glancing")
    allowed.release(100)
    expect(page.locator("#notices")).to_contain_text("2 files added.")
    page.get_by_role("link", name="desk.png").click()
    page.get_by_role("button", name="FRAGILE").click()
    assert in_picture(page.locator(".box.chosen")) == pytest.approx(ON_MIDDLE, abs=3)
    page.get_by_role("button", name="apple").click()
    assert in_picture(page.locator(".box.chosen")) == pytest.approx(LEFT, abs=4)


def test_a_hit_says_why_and_unsure_ones_stand_apart(visit, filled):
    page = visit(filled)
    look_for(page, "blue cup near the apple")
    card = page.locator("section", has_text="Sure (").locator(".card").first
    expect(card.locator(".parts .row")).to_have_text(
        ["cupholds", "blueholds", "near an appleholds"]
    )
    assert in_picture(card.locator(".box.sure")) == pytest.approx(MIDDLE, abs=4)
    assert in_picture(card.locator(".box.anchor")) == pytest.approx(LEFT, abs=4)
    look_for(page, "antique cup")
    expect(page.get_by_role("heading", level=2)).to_have_text(["Sure", "Unsure (2)"])
    expect(page.locator(".parts .row").last).to_have_text("antiquenot checked")
    look_for(page, "yellow cup")
    expect(page.locator("main")).to_contain_text("Not seen")
    expect(page.locator(".card").first).to_contain_text("a cup, but blue")


def test_text_is_found_and_an_answer_leads_to_its_evidence(visit, literate, labelled):
    literate.remember(labelled)
    page = visit(literate)
    look_for(page, "fragile", "Printed text")
    expect(page.locator(".card h3")).to_contain_text(["FRAGILE"])
    look_for(page, "How many cups are there?")
    expect(page.locator(".answer")).to_contain_text("2")
    page.locator(".answer .citation").first.click()
    expect(page.locator(".card a:focus")).to_have_count(1)


def test_a_video_hit_opens_at_its_moment_and_plays(visit, filmed):
    (hit,) = filmed.find("cup")
    page = visit(filmed, screen("search", words="cup"))
    page.locator(".card a").click()
    expect(page.locator("output")).to_contain_text(f"0:0{hit.time:.1f} of")
    assert in_picture(page.locator(".box.chosen")) == pytest.approx(hit.box, abs=2)
    page.get_by_label("Time").fill("2")
    expect(page.locator("output")).to_contain_text("0:02.0 of")
    assert in_picture(page.locator(".box.plain"))[0] == pytest.approx(170, abs=5)
    press(page, "Play")
    expect(page.locator("output")).to_contain_text("0:02.9 of")


def test_rejecting_and_naming_change_the_results_and_are_undone(visit, filled):
    first, second = filled.find("cup")
    page = visit(filled, screen("search", words="cup"))
    press(page, f"Reject #{first.id}")
    expect(page.locator(f'[data-hit="{first.id}"]')).to_have_count(0)
    press(page, "Undo")
    expect(page.locator(".card")).to_have_count(2)
    assert filled.lessons() == []
    press(page, f"Name #{second.id}")
    page.get_by_role("textbox", name="Name").fill("Anna's mug")
    press(page, "Save")
    card = page.locator(f'[data-hit="{second.id}"]')
    expect(card).to_contain_text("Taken for “Anna's mug”")
    expect(card.locator("h3")).not_to_contain_text("Anna's mug")
    press(page, "Undo")
    expect(card).not_to_contain_text("Anna's mug")


def test_accepted_hits_become_one_lesson(visit, filled, quick_training):
    page = visit(filled, screen("search", words="blue cups"))
    for hit in filled.find("cup"):
        press(page, f"Accept #{hit.id}")
    press(page, "Discard")
    press(page, "Undo")
    page.reload()
    expect(page.locator(".draft")).to_contain_text("2 examples from 2 files")
    press(page, "Teach")
    expect(page.locator("#notices")).to_contain_text("is taught")
    assert [(one.name, one.boxes) for one in filled.lessons()] == [("cup", 2)]
    expect(page.locator(".draft")).to_have_count(0)


def test_a_new_thing_is_drawn_taught_found_and_undone(visit, filled, photos, quick_training):
    page = visit(filled, screen("source", source=photos / "desk.png"))
    page.get_by_label("Teach a kind of thing").fill("beaker")
    press(page, "Draw boxes")
    page.mouse.click(*on_screen(page, 5, 5))  # by mistake
    page.mouse.move(*on_screen(page, *MIDDLE[2:]))
    page.mouse.down()
    page.mouse.move(*on_screen(page, *MIDDLE[:2]))
    page.mouse.up()
    expect(page.get_by_role("button", name="None in this photo")).to_be_disabled()
    page.get_by_role("link", name="Library").click()
    page.get_by_role("link", name="hall.png").click()
    page.get_by_role("link", name="Next file").click()
    expect(page.locator("h1")).to_have_text("shelf.png")
    press(page, "Draw boxes")
    press(page, "None in this photo")
    press(page, "Teach")
    expect(page.locator("#notices")).to_contain_text("Mark every one")
    page.get_by_label("Every one in these photos is marked").check()
    look_for(page, "beaker")
    expect(page.locator("main")).to_contain_text("Not seen")
    press(page, "Teach")
    expect(page.locator(".card")).to_have_count(2)
    expect(page.locator(".card").last).to_contain_text("one of your examples")
    expect(page.locator(".notice.failure")).to_have_count(0)
    expect(page.get_by_role("button", name="Reject")).to_have_count(1)
    boxes = [hit.box for hit in filled.find("beaker")]
    assert boxes == [pytest.approx(MIDDLE, abs=4), pytest.approx(RIGHT, abs=12)]
    page.get_by_role("link", name="Lessons").click()
    page.locator("main").get_by_role("button", name="Undo").click()
    press(page, "Undo, and lose its boxes?")
    expect(page.locator("main")).to_contain_text("Nothing has been taught.")
    assert filled.find("beaker") == []


def test_drawing_goes_on_in_the_next_file_until_it_is_done(visit, filled):
    page = visit(filled, "#library")
    page.get_by_role("link", name="desk.png").click()
    page.get_by_label("Teach a kind of thing").fill("beaker")
    press(page, "Draw boxes")
    page.get_by_role("link", name="Next file").click()
    expect(page.locator("h1")).to_have_text("hall.png")
    expect(page.locator(".stage .figure")).to_be_focused()
    keys(page, "Enter", *["ArrowRight", "ArrowDown"] * 4, "Enter")
    expect(page.locator(".draft")).to_contain_text("“beaker”: 1 example")
    press(page, "Done")
    page.get_by_role("link", name="Next file").click()
    expect(page.locator("h1")).to_have_text("shelf.png")
    expect(page.get_by_role("button", name="Draw boxes")).to_be_visible()


def test_a_rejected_track_says_so_in_each_list(visit, filmed):
    (source,) = filmed.sources()
    filmed.zone("gate", [(160, 5), (160, 235)], source=source)
    hit = filmed.timeline(source=source)[0].evidence
    page = visit(filmed, screen("source", source=source))
    page.get_by_role("button", name=f"cup #{hit.id}").click()
    press(page, f"Reject #{hit.id}")
    expect(page.get_by_text("You said that it is no")).to_have_count(2)


def test_examples_outlive_a_lesson_that_fails(visit, filled):
    hit = filled.find("cup")[0]
    page = visit(filled, screen("search", words="cup"))
    press(page, f"Accept #{hit.id}")
    filled.reject("cup", hit)
    press(page, "Teach")
    expect(page.locator(".notice.failure")).to_contain_text("failed")
    expect(page.locator(".draft")).to_contain_text("1 example")


def test_a_zone_is_drawn_and_its_events_lead_to_their_moments(visit, filmed):
    page = visit(filmed, screen("source", source=filmed.sources()[0]))
    press(page, "Draw a zone")
    page.mouse.click(*on_screen(page, 160, 5))
    page.mouse.click(*on_screen(page, 160, 235))
    page.get_by_label("Zone name").fill("gate")
    press(page, "Save")
    page.get_by_role("button", name=re.compile('crossed "gate" going right')).click()
    (crossing,) = filmed.events(zone="gate")
    expect(page.locator("output")).to_contain_text(f"0:0{crossing.evidence.time:.1f} of")
    assert filmed.zones()[0].points[0] == pytest.approx((160, 5), abs=1)
    press(page, "Remove")
    expect(page.locator("main")).to_contain_text("None yet.")
    press(page, "Undo")
    expect(page.locator("main")).to_contain_text("1 event: 1 going right (1 sure)")


def test_an_agent_is_followed_with_its_weave_links(visit, filled):
    page = visit(filled, "#agents")
    expect(page.locator("main")).to_contain_text("No agent has used this memory.")
    run_agent(filled, "chat", "apple")
    page.get_by_role("link", name="chat").click()
    expect(page.get_by_role("heading", level=2)).to_have_text(["Step 1: apple"])
    run_agent(filled, "chat", *["banana"] * 9, "cup")
    press(page, "Next")
    page.get_by_role("button", name=re.compile("same image: apple")).first.click()
    expect(page.locator(".card:focus-within")).to_have_id(re.compile("^step-1-"))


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


def test_a_changed_photo_is_shown_as_it_now_is(visit, filled, photos):
    picture((640, 240), cactus=LEFT).save(photos / "desk.png")
    page = visit(filled, screen("source", source=photos / "desk.png"))
    expect(page.locator(".tag")).to_contain_text(["cactus"])
    expect(page.locator(".stage img")).to_have_js_property("naturalWidth", 640)


def test_work_that_ended_with_no_page_open_is_reported_once(visit, memory, photos):
    (photos / "torn.jpg").write_bytes(b"\xff\xd8\xff")
    with serving(memory) as address, client_of(address) as client:
        finished(client, client.post("add", json={"path": str(photos)}))
        page = visit(address)
        expect(page.locator(".notice.failure")).to_contain_text("torn.jpg")
        while not client.get("state").json()["jobs"][0]["is_reported"]:
            page.wait_for_timeout(20)
        page.reload()
        expect(page.locator(".card")).to_have_count(3)
        expect(page.locator(".notice")).to_have_count(0)


def test_a_hit_is_merged_with_a_named_object_and_parted_again(visit, filled):
    filled.name(filled.find("cup")[0], "Rex")
    apple = filled.find("apple")[1]
    page = visit(filled, screen("search", words="apple"))
    press(page, f"Name #{apple.id}")
    page.get_by_role("textbox", name="Name").fill("Rex")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("already means another")
    press(page, "Merge")
    card = page.locator(f'[data-hit="{apple.id}"]')
    expect(card).to_contain_text("Taken for “Rex”")
    press(page, "Undo")
    expect(card).not_to_contain_text("Rex")
