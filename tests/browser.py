"""Reports as headless Chromium shows them."""

import os
import shutil
import subprocess
import tempfile
from html.parser import HTMLParser

import pytest

_QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")
QUIET_FLAGS = [f"--disable-{feature}" for feature in _QUIET]


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.title = ""
        self.text = ""
        self.scripts = 0
        self.pictures = 0
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.scripts += tag == "script"
        self.pictures += tag == "img"
        links = [value for name, value in attributes if name in ("src", "href")]
        assert all(link.startswith("data:image/") for link in links), "not self-contained"

    def handle_data(self, text):
        self.title += text.strip() if self.lasttag == "title" else ""
        self.text += text


def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("Chromium is not on the PATH")
    return program


def rendered(path):
    browser = chromium()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = ["--headless", "--no-first-run", f"--user-data-dir={profile}", "--dump-dom"]
        flags += QUIET_FLAGS
        flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        done = subprocess.run(
            [browser, *flags, path.as_uri()], capture_output=True, timeout=120, check=True
        )
    return Page(done.stdout.decode())
