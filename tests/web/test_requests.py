"""What the server refuses, and what it never changes."""

import base64
import io
import json
import threading
from urllib.parse import urlsplit

import pytest
from PIL import Image
from sqlalchemy import event

from rover_agent import RoverError
from rover_agent.web import changing
from rover_agent.web.jobs import Jobs
from rover_agent.web.server import listening_socket
from tests.fakes import LEFT, MIDDLE, open_memory, picture
from tests.web.serving import client_of, finished, serving

AS_JSON = {"Content-Type": "application/json"}
FILES = ["", "app.js", "style.css", "api/state", "api/sources"]


@pytest.mark.parametrize("path", FILES)
def test_every_request_needs_the_token(client, path):
    address = str(client.base_url).removesuffix("api/")
    parts = urlsplit(address)
    token = parts.path.strip("/")
    assert parts.hostname == "127.0.0.1"
    assert client.get(address + path).status_code == 200
    for prefix in ("", f"{token[:-1]}/", f"{token}x/", f"{token.swapcase()}/", "é/", f"x/{token}/"):
        refused = client.get(f"http://{parts.netloc}/{prefix}{path}")
        assert refused.status_code == 403
        assert token not in refused.text


def test_each_start_has_its_own_token(memory):
    with serving(memory) as first, serving(memory) as second:
        assert urlsplit(first).path != urlsplit(second).path


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Host": "localhost:80@rebound.example"},
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
    ids=str,
)
def test_other_hosts_and_origins_are_refused(client, photos, headers):
    assert client.get("sources", headers=headers).status_code == 403
    assert client.post("add", json={"path": str(photos)}, headers=headers).status_code == 403
    assert client.get("state").json()["jobs"] == []


def test_a_tunnel_and_a_followed_link_are_let_in(client):
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert client.get("state", headers=tunnel).status_code == 200
    assert client.get(str(client.base_url).removesuffix("api/"), headers=link).status_code == 200


def test_no_file_outside_the_page_is_served(client):
    address = str(client.base_url).removesuffix("api/")
    for path in ("%2e%2e/server.py", "..%2fserver.py", "docs", "openapi.json"):
        assert client.get(address + path).status_code == 404


def test_only_remembered_pictures_are_opened(client, filled, photos):
    secret = photos / "secret.png"
    picture(cactus=LEFT).save(secret)
    with open_memory(photos.parent / "memory", "other") as other:
        other.remember(secret)
    before = filled.sources()
    for source in (secret, photos / ".." / "photos" / "secret.png", photos, photos / "*.png"):
        given = {"source": str(source), "side": 100}
        for name in ("picture", "source", "objects", "text"):
            assert client.get(name, params=given).status_code == 400, (name, source)
        teaching = {"name": "plant", "boxes": {str(source): [LEFT]}}
        assert client.post("teach", json=teaching).status_code == 400
    answer = client.get("ask", params={"question": f"Is there a cactus in {secret}?"})
    assert answer.status_code == 400 or answer.json()["evidence"] == []
    assert filled.sources() == before


@pytest.mark.parametrize("side", [200, 1600])
def test_a_file_that_was_replaced_is_not_served_in_its_place(client, photos, side):
    Image.new("RGB", (320, 240), "black").save(photos / "desk.png")
    sent = client.get("picture", params={"source": str(photos / "desk.png"), "side": side})
    image = Image.open(io.BytesIO(base64.b64decode(sent.json()["address"].partition(",")[2])))
    assert min(image.getpixel((5, 5))) > 100
    assert sent.headers["cache-control"] == "no-store"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_read_only_changes_nothing(tmp_path, photos, reader):
    folder = tmp_path / "kept"
    desk = str(photos / "desk.png")
    with open_memory(folder) as memory:
        memory.remember(desk)
        memory.remember(photos, glance=True)
    before = contents(folder)
    with (
        open_memory(folder, read_only=True, reader=reader) as memory,
        serving(memory) as address,
        client_of(address) as client,
    ):
        found = client.get("find", params={"query": "cup", "k": 5}).json()
        assert "glanced" in found["caveats"][0]
        assert client.get("ask", params={"question": "Is there a kettle?"}).is_success
        assert client.get("objects", params={"source": desk}).json()["items"]
        assert client.get("text", params={"source": desk}).json()["caveats"]
        client.get("objects", params={"source": str(photos / "hall.png")})
        for route in changing.router.routes:
            refused = client.post(route.path.lstrip("/"), json={"path": str(photos)})
            assert "read-only" in refused.text, route.path
    assert contents(folder) == before


def test_a_page_of_a_large_library_reads_only_its_own_rows(client, filled, monkeypatch):
    filled.remember(picture(cup=MIDDLE, serial=serial) for serial in range(100))
    store = filled._backend.store
    monkeypatch.setattr(store.sources, "names", lambda *_: pytest.fail("It listed every name."))
    statements = []
    event.listen(store.database._engine, "before_execute", lambda *_: statements.append(1))
    page = client.get("sources", params={"start": 96}).json()
    assert (page["total"], len(page["items"])) == (103, 7)
    assert len(statements) <= 3
    given = {"source": page["items"][0]["source"], "side": 100}
    for name in ("source", "picture", "objects", "text"):
        assert client.get(name, params=given).is_success


def test_examples_do_not_crowd_out_what_a_lesson_finds(client, filled, quick_training):
    example, other = filled.find("cup")
    filled.teach("beaker", example)
    found = client.get("find", params={"query": "beakers", "k": 1}).json()
    assert [one["evidence"]["source"] for one in found["hits"]] == [other.source]
    assert [one["evidence"]["source"] for one in found["examples"]] == [example.source]


def test_an_areas_events_are_counted_by_kind(filmed):
    (source,) = filmed.sources()
    filmed.zone("bay", [(100, 5), (220, 5), (220, 235), (100, 235)], source=source)
    with serving(filmed) as address, client_of(address) as client:
        page = client.get("events", params={"source": source, "zone": "bay"}).json()
    counts = [(one["words"], one["all"], one["sure"]) for one in page["counts"]]
    assert sorted(counts) == [("entered", 1, 1), ("left", 1, 1), ("stayed", 1, 1)]


def test_adding_reports_bad_files_and_keeps_the_rest(client, photos):
    picture(cactus=LEFT).save(photos / "sill.png")
    (photos / "torn.jpg").write_bytes(b"\xff\xd8\xff")
    (photos / "notes.txt").write_text("milk")
    result = finished(client, client.post("add", json={"path": f' "{photos}" '}))["result"]
    assert [result[key] for key in ("added", "unchanged", "failed", "skipped")] == [1, 3, 1, 1]
    assert "torn.jpg" in result["reasons"][0]


@pytest.mark.parametrize("path", ["", "http://127.0.0.1:1/a.png", "nowhere", "a\x00b", "\ud83d"])
def test_only_what_is_on_the_disk_can_be_added(client, path):
    refused = client.post("add", content=json.dumps({"path": path}), headers=AS_JSON)
    assert (refused.status_code, "There is no folder" in refused.text) == (400, True)


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("find", {"k": 5}, "words to look for"),
        ("find", {"k": 0, "query": "cup"}, "k:"),
        ("find", {"k": 5, "query": "cup " * 900}, "limit"),
        ("sources", {"start": -1}, "start:"),
        ("picture", {"source": "a", "side": 100, "time": "nan"}, "time"),
        ("ask", {"question": " "}, "question"),
    ],
)
def test_bad_input_gets_its_cause(client, name, values, cause):
    refused = client.get(name, params=values)
    assert refused.status_code == 400
    assert cause in refused.text


def test_half_a_surrogate_pair_in_a_name_fails_only_its_own_job(client):
    started = client.post("teach", content=json.dumps({"name": "\ud83d"}), headers=AS_JSON)
    assert finished(client, started)["state"] == "failed"


def test_a_job_stops_at_its_next_step_and_one_that_waits_never_runs():
    jobs = Jobs()
    begun = threading.Event()

    def endless(job):
        while True:
            begun.set()
            job.progress(1, 2, "a.png")

    first = jobs.start("add", "first", endless)
    second = jobs.start("add", "second", lambda job: "ran")
    begun.wait()
    jobs.stop(second.id)
    jobs.close()
    assert (first.state, second.state, second.result) == ("stopped", "stopped", None)


def test_a_port_that_is_taken_is_explained():
    with listening_socket(0) as taken, pytest.raises(RoverError, match="Give another"):
        listening_socket(taken.getsockname()[1])
