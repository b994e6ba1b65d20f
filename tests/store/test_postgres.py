"""What only a server can go through. The suite that both stores pass is marked `contract`."""

import json
import threading
import time
import traceback

import psycopg
import pytest
from typer.testing import CliRunner

from rover_agent import Catalog, Inspector, RoverError, RoverTool, VisualMemory
from rover_agent.cli.app import app
from rover_agent.memory import copy_memory
from tests.clips import walk, write_video
from tests.fakes import LEFT, RIGHT, ColourSurface, open_memory, picture
from tests.helpers import start_python
from tests.postgres import PASSWORD
from tests.printing import with_code
from tests.store.test_formats import rows_of

CLIENT = """
import sys, pathlib
from tests.fakes import LEFT, open_memory, picture
url, number, stop = sys.argv[1], int(sys.argv[2]), pathlib.Path(sys.argv[3])
from rover_agent import RoverError
with open_memory(url) as memory:
    for serial in range(400):
        try:
            report = memory.remember(picture((320 + number, 240), serial=serial, cup=LEFT))
            print(*report.added, *report.unchanged, flush=True)
        except RoverError:
            pass
        if stop.exists():
            break
"""


def test_eight_clients_lose_no_acknowledged_write_across_restarts(postgres, tmp_path):
    url = postgres.new_url()
    acknowledged = [[] for _ in range(8)]
    clients = [start_python(CLIENT, url, number, tmp_path / "stop") for number in range(8)]
    readers = [
        threading.Thread(target=own.extend, args=(map(str.strip, c.stdout),))
        for own, c in zip(acknowledged, clients, strict=True)
    ]
    for reader in readers:
        reader.start()
    try:
        for mode in ("fast", "immediate", None):  # the second is a crash
            wanted = [len(own) + 2 for own in acknowledged]
            deadline = time.monotonic() + 240
            while any(len(own) < count for own, count in zip(acknowledged, wanted, strict=True)):
                assert time.monotonic() < deadline and all(c.poll() is None for c in clients)
                time.sleep(0.05)
            if mode:
                postgres.control("restart", mode)
    finally:
        (tmp_path / "stop").touch()
    assert [client.wait(120) for client in clients] == [0] * 8
    for reader in readers:
        reader.join()
    with open_memory(url) as memory:
        written = {name for own in acknowledged for name in own}
        assert written <= set(memory.sources())
        assert sorted(hit.source for hit in memory.find("cup", 5000)) == memory.sources()


def test_a_copy_there_and_back_is_whole(postgres, memory, photos, shop, tmp_path):
    coded = with_code(picture(cactus=LEFT), "Crate 7", "QRCode")
    memory.zone("gate", [(160, 0), (160, 240)], source="cam")
    memory.watch("cup")
    memory.remember(
        [photos, coded, write_video(tmp_path / "clip.mp4", walk())],
        metadata={"a": ["é"]},
    )
    memory.name(memory.merge(memory.find("apple")[1], memory.find("apple")[0]), "my apple")
    RoverTool(memory=memory).invoke(
        {"action": "find", "query": "cup"}, {"configurable": {"thread_id": "1"}}
    )
    Catalog(memory, "shop").load(shop / "catalog.csv")
    (inspector := Inspector(memory, "plate", model=ColourSurface())).enroll(picture(cup=RIGHT))
    assert inspector.inspect(picture(cup=RIGHT, apple=LEFT)).defective
    (last,) = memory.remember(picture(banana=LEFT, serial=7)).added
    highest = max(hit.id for hit in memory.find("banana"))
    memory.forget(last)
    copy_memory(tmp_path / "memory", url := postgres.new_url())
    copy_memory(url, tmp_path / "back")
    (_, before) = rows_of(tmp_path / "memory")
    (_, after) = rows_of(tmp_path / "back")
    assert after == before and all(before.values())
    with open_memory(url) as shared:
        assert shared.find("cup") == memory.find("cup")
        assert shared.working_space("1") == memory.working_space("1")
        (new,) = shared.remember(picture(banana=LEFT, serial=8)).added
        assert shared.find("banana", source=new)[0].id > highest
    with pytest.raises(RoverError, match="already holds a memory"):
        copy_memory(tmp_path / "back", url)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda url: url.replace(PASSWORD, f"{PASSWORD}x"),
        lambda url: url.replace(PASSWORD, f"a@{PASSWORD}"),
        lambda url: url.replace(PASSWORD, f"{PASSWORD}/a"),
        lambda url: url.replace(PASSWORD, f"%zz{PASSWORD}"),
        lambda url: f"{url}x",
    ],
)
def test_no_error_shows_the_password(postgres, spoil):
    url = spoil(postgres.new_url())
    with pytest.raises(RoverError) as caught:
        VisualMemory(url)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value)) + repr(
        RoverTool(memory=url)
    )


def test_commands_and_a_newer_format(postgres, fake_models, photos):
    def run(*words):
        return CliRunner().invoke(app, [*words, "-m", url])

    url = postgres.new_url()
    assert "There is no memory" in str(run("info").exception)
    run("remember", str(photos))
    printed = run("info", "--json").stdout
    assert json.loads(printed)["namespaces"]["default"]["sources"] == 3 and PASSWORD not in printed
    with psycopg.connect(url) as connection:
        connection.execute("UPDATE rover.format SET version = 99")
    assert "newer format 99" in str(run("info").exception)
