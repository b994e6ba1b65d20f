"""Write tests/fixtures/postgres_N for the current format. Once committed, it is never rewritten.

    PYTHONPATH=. python scripts/write_postgres_fixture.py postgresql://.../an_empty_database

It needs pg_dump on PATH.
"""

import gzip
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import psycopg
from PIL import ExifTags, Image
from pydantic_core import to_jsonable_python

from rover_agent import Catalog, Inspector, RoverTool, VisualMemory
from scripts.write_format_fixture import add_judged_thread, cameras
from tests.clips import walk, write_video
from tests.fakes import LEFT, MIDDLE, RIGHT, WHOLE, BoxWidth, ColourSurface, open_memory, picture
from tests.printing import with_code

FIXTURES = Path(__file__).parents[1] / "tests" / "fixtures"
# Where the files seem to have been, in place of the temporary folder.
HOME = "/rover-fixture"
THINGS = ("apple", "cup", "banana", "cactus")


def add_photos(memory: VisualMemory, folder: Path) -> None:
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "S", 2: (33, 30, 0), 3: "E", 4: (151, 15, 0)})
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2020:05:17 10:30:00"
    picture(apple=LEFT, cup=MIDDLE).save(folder / "café desk.jpg", exif=exif, quality=95)
    picture(apple=LEFT, cup=RIGHT).save(folder / "hall.png")
    memory.remember(folder / "café desk.jpg", metadata={"site": "north", "tags": ["é", "it's"]})
    memory.remember(folder / "hall.png", metadata={"site": "south", "floor": 2})
    memory.remember(picture(cactus=LEFT), boxes=[RIGHT])
    memory.remember(with_code(picture(), "Crate Nº 7", "QRCode"))


def merge_apples(memory: VisualMemory) -> str:
    """Returns the id of the entity that was merged into the other."""
    first, second = memory.find("apple")
    memory.name(first, "my apple")
    merged = memory.split(second)
    memory.merge(first, merged)
    return merged


def add_recordings(memory: VisualMemory, folder: Path) -> None:
    memory.remember(write_video(folder / "clip.mp4", walk("banana", frames=16)))
    memory.name(memory.tracks(folder / "clip.mp4")[0], "lunch")
    memory.zone("door", [(55, 0), (55, 240)], source="gate")
    memory.watch("cactus", zone="door")
    with memory.stream("gate") as stream:
        for position, frame in enumerate(walk("cactus", frames=6)):
            stream.push(frame, position / 4)


def add_thread(memory: VisualMemory) -> None:
    tool = RoverTool(memory=memory)
    for query in ("cup", "apple", "cup"):
        request = {"action": "find", "query": query, "k": 1}
        tool.invoke(request, {"configurable": {"thread_id": "first"}})


def add_catalog(memory: VisualMemory, folder: Path) -> None:
    picture(apple=WHOLE).save(folder / "apple.png")
    picture(cup=WHOLE).save(folder / "cup.png")
    listing = "sku,name,price,image\n007,apple,1.50,apple.png\nC-1,cup,2,cup.png\n"
    (folder / "shop.csv").write_text(listing + "OLD,saucer,3,\n")
    catalog = Catalog(memory, "shop")
    catalog.load(folder / "shop.csv")
    (folder / "shop.csv").write_text(listing)
    catalog.load(folder / "shop.csv", retire=True)
    # Only this feedback can make a banana match.
    catalog.confirm(picture(banana=WHOLE), "007")


def add_part(memory: VisualMemory) -> int | None:
    inspector = Inspector(memory, "plate", model=ColourSurface())
    inspector.enroll(picture(cup=RIGHT))
    (defect,) = inspector.inspect(picture(cup=RIGHT, apple=LEFT), unit="A1").defects
    return inspector.label(defect, "dent").id


def add_and_forget(memory: VisualMemory) -> dict[str, Any]:
    """Last of all, so that the highest ids are in no row."""
    (source,) = memory.remember(picture(cup=RIGHT, serial=9)).added
    (hit,) = memory.find("cup", 1, source=source)
    memory.forget(source)
    return {"source": source, "id": hit.id}


def answers(url: str, defect: int) -> dict[str, Any]:
    """What the public API says of the memory, which it leaves as it is. The tests ask again."""
    with open_memory(url) as memory, open_memory(url, "other") as other:
        catalog = Catalog(memory, "shop")
        inspector = Inspector(memory, "plate", model=ColourSurface())
        inspection = inspector.inspect(picture(cup=RIGHT, apple=LEFT, serial=1), remember=False)
        said = {
            "sources": memory.sources(),
            "found": {thing: memory.find(thing, 20) for thing in THINGS},
            "by_example": memory.find(example=picture(cup=LEFT), box=LEFT),
            "by_text": memory.find(text="crate"),
            "by_metadata": memory.find("cup", where={"tags": "é"}),
            "by_time": memory.find("cup", until="2021-01-01"),
            "by_name": memory.timeline("my apple"),
            "video": memory.tracks(f"{HOME}/clip.mp4"),
            "stream": memory.tracks("stream:gate"),
            "working_space": memory.working_space("first"),
            "products": catalog.products(),
            "matched": catalog.match(picture(cup=WHOLE)),
            "matched_by_feedback": catalog.match(picture(banana=WHOLE)),
            "defect": inspector.history(defect),
            "inspection": inspection.defects,
            **cameras(memory),
            "other_sources": other.sources(),
            "other_found": other.find("cup"),
        }
    return to_jsonable_python(said)


def without_sureness(said: Any) -> Any:
    """A search judges its hits afresh, and a later release may judge them better."""
    if isinstance(said, list):
        return [without_sureness(item) for item in said]
    if isinstance(said, dict):
        kept = [key for key in said if key not in ("sure", "unchecked")]
        return {key: without_sureness(said[key]) for key in kept}
    return said


def hide_folder(url: str, folder: Path) -> None:
    columns = {"sources": "name", "exemplars": "source", "products": "details"}
    with psycopg.connect(url) as connection:
        for table, column in columns.items():
            statement = f"UPDATE rover.{table} SET {column} = replace({column}, %s, %s)"
            connection.execute(statement, (str(folder), HOME))


def dump(url: str) -> str:
    """Plain SQL without psql's own commands, for any client and any supported server."""
    options = ["--schema=rover", "--inserts", "--no-owner", "--no-privileges"]
    printed = subprocess.check_output(["pg_dump", *options, url], encoding="utf-8")
    statements = re.sub(r"(?m)^(\\(un)?restrict |SET transaction_timeout ).*\n", "", printed)
    return "CREATE EXTENSION IF NOT EXISTS vector SCHEMA public;\n" + statements


def main(url: str) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        with open_memory(url, "other") as other:
            other.remember(picture(cup=LEFT, serial=3))
        with open_memory(url) as memory:
            add_photos(memory, folder)
            merged = merge_apples(memory)
            add_recordings(memory, folder)
            add_thread(memory)
            judged = add_judged_thread(memory)
            add_catalog(memory, folder)
            defect = add_part(memory)
            signals = {"apple": memory.measure(BoxWidth(), memory.find("apple"))}
            forgotten = add_and_forget(memory)
    hide_folder(url, folder)
    statements = dump(url)
    assert folder.name not in statements
    with psycopg.connect(url) as connection:
        [(version,)] = connection.execute("SELECT version FROM rover.format")
    expected = {
        "defect": defect,
        "merged": merged,
        "signals": signals,
        "forgotten": forgotten,
        "judged": judged,
        "answers": without_sureness(answers(url, defect)),
    }
    target = FIXTURES / f"postgres_{version}"
    target.mkdir()
    (target / "memory.sql.gz").write_bytes(gzip.compress(statements.encode(), mtime=0))
    (target / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
