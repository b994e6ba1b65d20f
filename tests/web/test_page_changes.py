"""Correcting, teaching and drawing zones, in headless Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.fakes import MIDDLE, RIGHT
from tests.web.driving import keys, look_for, on_screen, press, screen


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
