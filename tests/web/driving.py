"""Working the page in Chromium, as a person would."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect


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
