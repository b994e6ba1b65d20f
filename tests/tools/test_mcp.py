"""The MCP server, through the real client."""

import base64
import io
import json
import os
import shutil
import sys

import pytest
from mcp import Client, StdioServerParameters
from PIL import Image

from rover_agent import Catalog
from tests.fakes import LEFT, RIGHT, picture
from tests.helpers import ROOT

SERVER = """
import asyncio, sys
from rover_agent import RoverTool
from rover_agent.tools.mcp_server import serve
from tests.fakes import open_memory

folder, allow_forget = sys.argv[1], sys.argv[2] == "True"
memory = open_memory(folder + "/memory")
asyncio.run(serve(RoverTool(memory=memory, roots=[folder + "/photos"], allow_forget=allow_forget)))
"""
COMMAND = """
import rover_agent.perception.dino as dino
import rover_agent.perception.perceiver as perceiver
from rover_agent.cli.app import main
from tests.fakes import BlobDetector, ColourEncoder, ColourSurface

perceiver._shared_encoder = lambda *_: ColourEncoder()
perceiver._shared_detector = lambda *_: BlobDetector()
dino.shared_surface_model = lambda *_: ColourSurface()
main()
"""
READ_ONLY_SERVER = """
from rover_agent import CatalogTool, RoverTool, serve_mcp

rover = RoverTool(actions=["find", "history"])
catalog = CatalogTool(actions=["match", "confirm"])
serve_mcp(rover, catalog)
"""


def running(code, *words):
    arguments = ["-c", code, *map(str, words)]
    server = StdioServerParameters(
        command=sys.executable, args=arguments, env=dict(os.environ), cwd=ROOT
    )
    return Client(server)


def connected(folder, allow_forget=False):
    return running(SERVER, folder, allow_forget)


async def test_the_structured_result_says_all_that_the_text_says(photos, tmp_path):
    requests = [
        ({"action": "find", "query": "cup"}, "the memory is empty", "success"),
        ({"action": "remember", "source": "photos"}, "3 new images", "success"),
        ({"action": "find", "query": "cactus"}, "Not seen", "success"),
        ({"action": "ask", "query": "How many cups are there?"}, "I count 2", "success"),
        ({"action": "find"}, "needs `query`", "error"),
        ({"action": "dance"}, "Invalid arguments", "error"),
    ]
    async with connected(tmp_path) as client:
        for request, words, status in requests:
            result = await client.call_tool("rover", request)
            assert words in result.content[0].text
            assert result.structured_content["message"] == result.content[0].text
            assert result.structured_content["status"] == status
            assert result.is_error == (status == "error")
        stray = await client.call_tool("other", {})
        (tool,) = (await client.list_tools()).tools
    assert "only tool is rover" in stray.structured_content["message"]
    assert tool.annotations.destructive_hint is False


async def test_annotations_progress_and_the_marked_up_picture(photos, tmp_path):
    reports = []

    async def on_progress(done, total, message):
        reports.append((done, total))

    async with connected(tmp_path, allow_forget=True) as client:
        (tool,) = (await client.list_tools()).tools
        remember = {"action": "remember", "source": "photos"}
        await client.call_tool("rover", remember, progress_callback=on_progress)
        found = await client.call_tool("rover", {"action": "find", "query": "cup"})
        absent = await client.call_tool("rover", {"action": "find", "query": "cactus"})
    assert tool.annotations.read_only_hint is False
    assert tool.annotations.destructive_hint is True
    assert tool.annotations.open_world_hint is False
    assert reports == [(1, 3), (2, 3), (3, 3)]
    assert [block.type for block in found.content] == ["text", "image"]
    assert Image.open(io.BytesIO(base64.b64decode(found.content[1].data))).format == "JPEG"
    assert len(found.structured_content["evidence"]) == 2
    assert [block.type for block in absent.content] == ["text"]


async def test_the_command_serves_the_tools_that_its_flags_name(shop, tmp_path):
    (shop / "good").mkdir()
    for serial in range(3):
        picture(cup=RIGHT, serial=serial).save(shop / "good" / f"{serial}.png")
    picture(apple=LEFT).save(shop / "before.png")
    picture(apple=LEFT, cactus=RIGHT).save(shop / "after.png")
    rubric = [{"question": "A cactus?", "check": {"type": "presence", "object": "cactus"}}]
    task = {"instruction": "Add a cactus.", "input": "before.png", "rubric": rubric}
    (shop / "task.json").write_text(json.dumps(task))
    requests = [
        ("catalog", {"action": "load", "source": "catalog.csv"}, "3 added"),
        ("catalog", {"action": "match", "source": "cup.png"}, '"C-1"'),
        ("inspection", {"action": "enroll", "source": "good"}, "Good images: 3"),
        ("inspection", {"action": "inspect", "source": "good/0.png"}, ": good"),
        ("verify_edit", {"task": "task.json", "edit": "after.png"}, 'yes: "A cactus?"'),
        ("catalog", {"action": "match", "source": str(tmp_path / "a.png")}, "outside the allowed"),
        ("other", {}, "The tools are rover, catalog, inspection and verify_edit."),
    ]
    flags = ["--root", shop, "--catalog", "fruit", "--part", "mug", "--geo", "--allow-forget"]
    async with running(COMMAND, "mcp", "--memory", tmp_path / "memory", *flags) as client:
        tools = (await client.list_tools()).tools
        for name, request, words in requests:
            result = await client.call_tool(name, request)
            assert words in result.content[0].text
            assert result.structured_content["message"] == result.content[0].text
    assert [tool.annotations.destructive_hint for tool in tools] == [True, True, True, False]
    assert tools[-1].input_schema["required"] == ["task", "edit"]


async def test_nothing_can_be_deleted_without_the_flag(memory, shop, tmp_path):
    catalog = Catalog(memory, "fruit")
    catalog.load(shop / "catalog.csv")
    catalog.confirm(shop / "cup.png", "C-1")
    flags = ["--root", shop, "--catalog", "fruit", "--part", "mug", "--geo"]
    async with running(COMMAND, "mcp", "--memory", tmp_path / "memory", *flags) as client:
        tools = (await client.list_tools()).tools
        match = await client.call_tool("catalog", {"action": "match", "source": "cup.png"})
        load = await client.call_tool("catalog", {"action": "load", "source": "catalog.csv"})
        undo = await client.call_tool("catalog", {"action": "undo"})
    assert not any(tool.annotations.destructive_hint for tool in tools)
    offered = tools[1].input_schema["properties"]["action"]["enum"]
    assert offered == ["match", "search", "lookup", "confirm", "compare", "duplicates", "audit"]
    assert '"C-1"' in match.content[0].text
    assert load.is_error
    assert undo.is_error


async def test_the_command_serves_only_the_memory_by_default(tmp_path):
    async with running(COMMAND, "mcp", "--memory", tmp_path / "memory") as client:
        tools = (await client.list_tools()).tools
    assert [tool.name for tool in tools] == ["rover"]


async def test_the_annotations_follow_the_actions_that_are_offered():
    async with running(READ_ONLY_SERVER) as client:
        rover, catalog = (await client.list_tools()).tools
    assert rover.annotations.read_only_hint is True
    assert catalog.annotations.read_only_hint is False
    assert catalog.annotations.destructive_hint is False


@pytest.mark.weights
async def test_the_mcp_server_has_the_tools_actions_and_roots(sample_memory, photos, tmp_path):
    folder = shutil.copytree(sample_memory, tmp_path / "memory")
    words = ["-m", "rover_agent", "mcp", "--memory", str(folder), "--root", str(photos)]
    async with Client(
        StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))
    ) as client:
        (tool,) = (await client.list_tools()).tools
        actions = tool.input_schema["properties"]["action"]["enum"]
        assert "find" in actions
        assert "forget" not in actions
        assert "runtime" not in tool.input_schema["properties"]
        requests = [
            {"action": "find", "query": "cat", "k": 1},
            {"action": "history"},
            {"action": "remember", "source": "desk.png"},
            {"action": "remember", "source": str(ROOT / "docs" / "demo.jpg")},
            {"action": "forget", "source": "desk.png"},
        ]
        results = [await client.call_tool("rover", request) for request in requests]
    assert [result.is_error for result in results] == [False, False, False, True, True]
    found, history = (result.structured_content["evidence"] for result in results[:2])
    assert [hit["id"] for hit in found] == [hit["id"] for hit in history] != []
    assert "outside the allowed folders" in results[3].content[0].text
