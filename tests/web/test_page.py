"""Browsing, searching and following an agent, in headless Chromium."""

import re
import threading

import pytest
from playwright.sync_api import expect

from tests.fakes import LEFT, MIDDLE, picture
from tests.printing import ON_MIDDLE
from tests.web.driving import in_picture, look_for, press, screen
from tests.web.serving import client_of, finished, run_agent, serving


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
