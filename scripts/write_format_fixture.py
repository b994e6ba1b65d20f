"""Write tests/fixtures/format_N for the current format. Once committed, it is never rewritten.

PYTHONPATH=. python scripts/write_format_fixture.py
"""

import json
import tempfile
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw
from pydantic_core import to_jsonable_python
from sqlalchemy import Update

from rover_agent import Catalog, Inspector, RoverTool, VisualMemory
from rover_agent.memory import Call, session_of
from rover_agent.store.migrations import FORMAT_VERSION
from rover_agent.store.store import Store
from rover_agent.store.tables import exemplars, sources
from tests.fakes import BoxWidth

TARGET = Path(__file__).parents[1] / "tests" / "fixtures" / f"format_{FORMAT_VERSION}"
READER = Path(find_spec("rapidocr").origin).parent / "models"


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


def traffic_light(left: int) -> Image.Image:
    image = Image.new("RGB", (400, 300), "skyblue")
    draw = ImageDraw.Draw(image)
    draw.rectangle((left + 30, 200, left + 40, 300), "grey")
    draw.rounded_rectangle((left, 30, left + 70, 210), 12, "black")
    for top, colour in ((40, "red"), (97, "orange"), (154, "lime")):
        draw.ellipse((left + 12, top, left + 58, top + 46), colour)
    return image


def rewrite(statement: Update) -> None:
    """So that the fixture holds no path of the machine that wrote it."""
    with closing(Store.open(TARGET)) as store, store.database.writing() as connection:
        connection.execute(statement)


def add_catalog(memory: VisualMemory, folder: Path) -> list[dict[str, Any]]:
    traffic_light(100).save(folder / "light.png")
    (folder / "shop.csv").write_text("sku,name,price,image\n007,traffic light,9.50,light.png\n")
    catalog = Catalog(memory, "shop")
    catalog.load(folder / "shop.csv")
    catalog.confirm(traffic_light(200), "007")
    is_photo = exemplars.c.source.endswith(".png")
    rewrite(exemplars.update().where(is_photo).values(source="/shop/light.png"))
    return [product.model_dump() for product in catalog.products()]


def add_defect(memory: VisualMemory) -> int | None:
    """Against a template, since a good image's patches would take megabytes."""
    inspector = Inspector(memory, "lamp")
    dented = traffic_light(100)
    ImageDraw.Draw(dented).ellipse((250, 200, 270, 220), "brown")
    (defect,) = inspector.inspect(dented, traffic_light(100)).defects
    return inspector.label(defect, "dent").id


def add_judged_thread(memory: VisualMemory) -> list[list[Any]]:
    """A thread with a sure and an unsure entry. Returns `sure` and `unchecked` for each."""
    first, second, *_ = [entry.evidence for entry in memory.working_space("first")]
    hits = [
        first.model_copy(update={"sure": True, "unchecked": ()}),
        second.model_copy(update={"sure": False, "unchecked": ("rétro", "my own")}),
    ]
    session_of(memory).record_call("judged", Call("turn"), "things", hits, searched=True)
    return [[hit.sure, list(hit.unchecked)] for hit in hits]


def cameras(memory: VisualMemory) -> dict[str, Any]:
    kept = {"zones": memory.zones(), "watches": memory.watches(), "alerts": memory.alerts()}
    return to_jsonable_python(kept)


def main() -> None:
    TARGET.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as folder, VisualMemory(TARGET, reader=READER) as memory:
        drawing(with_sign=True).save(path := Path(folder) / "café sign.png")
        memory.remember(path, metadata={"site": "north", "tags": ["road"]})
        rewrite(sources.update().values(name=f"/photos/{path.name}"))
        memory.remember(drawing(with_sign=False), boxes=[(220, 70, 360, 210)])
        memory.zone("road", [(0, 100), (400, 100), (400, 300), (0, 300)], source="gate")
        memory.watch("traffic light", zone="road")
        with memory.stream("gate") as stream:
            for at in range(4):
                stream.push(traffic_light(60 + 12 * at), at / 4)
        memory.name(memory.tracks("stream:gate")[0], "north light")
        tool = RoverTool(memory=memory)
        for query in ("stop sign", "clock", "stop sign"):
            request = {"action": "find", "query": query, "k": 1}
            tool.invoke(request, {"configurable": {"thread_id": "first"}})
        entries = [entry.model_dump(mode="json") for entry in memory.working_space("first")]
        expected = {"sources": memory.sources(), "working_space": entries}
        paths = [
            [t.entity, t.name, [h.frame for h in t.sightings]] for t in memory.tracks("stream:gate")
        ]
        expected["catalog"] = add_catalog(memory, Path(folder))
        expected["signals"] = {"clock": memory.measure(BoxWidth(), memory.find("clock", 1))}
        expected["defect"] = add_defect(memory)
        expected["judged"] = add_judged_thread(memory)
        expected["sources"] = memory.sources()
        expected["lines"] = [[hit.id, hit.text] for hit in memory.find(text="stop")]
        expected["cameras"] = cameras(memory)
        expected["tracks"] = {"stream:gate": paths}
    with VisualMemory(TARGET, "other") as memory:
        expected["other_sources"] = memory.remember(drawing(with_sign=False)).added
    (TARGET / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
