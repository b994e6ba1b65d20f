"""The MCP server with fake models, through the real client."""

import base64
import io
import os
import sys

from mcp import Client, StdioServerParameters
from PIL import Image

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


def connected(folder, allow_forget=False):
    words = ["-c", SERVER, str(folder), str(allow_forget)]
    server = StdioServerParameters(
        command=sys.executable, args=words, env=dict(os.environ), cwd=ROOT
    )
    return Client(server)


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
