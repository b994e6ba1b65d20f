"""The command itself, from a wheel, on the real models."""

import os
import signal
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.helpers import ROOT


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, arguments)], check=True)


@pytest.mark.weights
def test_the_page_runs_from_an_installed_wheel(visit, tmp_path):
    pip("wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, ROOT)
    pip(
        "install",
        "--no-deps",
        "--no-compile",
        "--target",
        tmp_path / "site",
        *tmp_path.glob("*.whl"),
    )
    command = [sys.executable, tmp_path / "site" / "bin" / "rover-agent", "ui", "--demo"]
    settings = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    with subprocess.Popen(command, cwd=tmp_path, env=settings, stdout=subprocess.PIPE) as server:
        try:
            page = visit(server.stdout.readline().decode().strip(), "#search?words=person")
            card = page.locator(".card").first
            expect(card.locator(".parts")).to_contain_text("Rivals:", timeout=180_000)
            card.get_by_role("link").click()
            expect(page.locator(".box.chosen")).to_be_visible()
            expect(page.get_by_role("button", name="person").first).to_be_visible()
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0
