"""Write tests/fixtures/format_N for the current format. Once committed, it is never rewritten."""

import json
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw

from rover_agent import RoverTool, VisualMemory
from rover_agent.memory.schema import FORMAT_VERSION
from rover_agent.memory.visual_memory import scope_of

TARGET = Path(__file__).parents[1] / "tests" / "fixtures" / f"format_{FORMAT_VERSION}"


def drawing(with_sign: bool) -> Image.Image:
    image = Image.new("RGB", (400, 300), "skyblue")
    draw = ImageDraw.Draw(image)
    if with_sign:
        draw.rectangle((114, 150, 126, 300), "grey")
        draw.regular_polygon((120, 110, 75), 8, fill="red", outline="white", width=4)
        draw.text((120, 110), "STOP", "white", anchor="mm", font_size=44)
    else:
        draw.ellipse((220, 70, 360, 210), "white", "black", 6)
        draw.line((290, 90, 290, 140, 325, 160), "black", 6)
    return image


def main() -> None:
    TARGET.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as folder, VisualMemory(TARGET) as memory:
        drawing(with_sign=True).save(path := Path(folder) / "café sign.png")
        memory.remember(path, metadata={"site": "north", "tags": ["road"]})
        with scope_of(memory).backend.database.writing() as sql:
            sql.execute("UPDATE sources SET name = ?", (f"/photos/{path.name}",))
        memory.remember(drawing(with_sign=False), boxes=[(220, 70, 360, 210)])
        tool = RoverTool(memory=memory)
        for query in ("stop sign", "clock", "stop sign"):
            request = {"action": "find", "query": query, "k": 1}
            tool.invoke(request, {"configurable": {"thread_id": "first"}})
        entries = [entry.model_dump(mode="json") for entry in memory.working_space("first")]
        expected = {"sources": memory.sources(), "working_space": entries}
    with VisualMemory(TARGET, "other") as memory:
        expected["other_sources"] = memory.remember(drawing(with_sign=False)).added
    (TARGET / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
