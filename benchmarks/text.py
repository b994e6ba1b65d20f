"""Reading words and barcodes, the time that it adds, and searching among many lines."""

import json
import logging
import random
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np
from PIL import Image
from sqlalchemy import select

from common import command
from common.metrics import overlaps
from rover_agent import Evidence, VisualMemory, load_image
from rover_agent.evidence import Box
from rover_agent.language.spelling import Wanted, key_of
from rover_agent.memory import session_of
from rover_agent.perception.barcodes import scan
from rover_agent.perception.lines import Line
from rover_agent.store.records import Filters, NewFrame, NewObject, SourceRecord
from rover_agent.store.tables import lines

HITS = 10
SHORTEST_WORD = 4
LINES_IN_A_PHOTO = 20
QUERIES_OF_A_KIND = 25


def labelled_words(data: Path) -> list[tuple[str, str, Box]]:
    """Each word of four or more characters, with its photo and its box."""
    photos = json.loads((data / "text" / "words.json").read_bytes())
    return [
        (str(data / "text" / photo["file_name"]), word["text"], Box(*word["box"]))
        for photo in photos
        for word in photo["words"]
        if len(word["text"]) >= SHORTEST_WORD and key_of(word["text"])
    ]


def english_words(data: Path) -> list[str]:
    """Running text, from phrases that people wrote and from the catalog's descriptions."""
    prose = (data / "scenes" / "wordings.txt").read_text("utf-8")
    prose += " ".join(row["description"] for row in command.rows_of(data / "grocery/catalog.csv"))
    return re.findall(r"[a-z]+", prose.lower())


def score_words(memory: VisualMemory, data: Path) -> dict[str, float]:
    """Absent words are English ones that are in no label, and random codes."""
    remembered = set(memory.sources())
    labelled = [word for word in labelled_words(data) if word[0] in remembered]

    def on_word(photo: str, text: str, box: Box) -> list[Evidence]:
        hits = memory.find(text=text, k=HITS)
        return [hit for hit in hits if hit.source == photo and overlaps(hit.box, [box])[0] > 0]

    found = [on_word(*word) for word in labelled]
    there = " ".join(key_of(text) for _, text, _ in labelled)
    vocabulary = {word for word in english_words(data) if len(word) >= SHORTEST_WORD}
    absent = [memory.find(text=word) for word in sorted(vocabulary) if key_of(word) not in there]
    chance = random.Random(0)
    return {
        "words": len(labelled),
        "found": fmean(map(bool, found)),
        "found_surely": fmean(any(hit.sure for hit in hits) for hits in found),
        "absent_words": len(absent),
        "absent_return_nothing": fmean(not hits for hits in absent),
        "absent_return_nothing_sure": fmean(not any(hit.sure for hit in hits) for hits in absent),
        "absent_codes_return_nothing": fmean(
            not memory.find(text=code(chance)) for _ in range(200)
        ),
    }


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def words(options: Any, folder: Path) -> dict[str, float]:
    first, *photos = sorted((options.data / "text").glob("*.jpg"))
    with VisualMemory(folder / "words", reader=options.reader) as memory:
        memory.remember(first)  # loads the models
        looking = timed(lambda: memory.remember(photos, read=False)) / len(photos)
        reading = timed(lambda: memory.remember(photos)) / len(photos)
        seconds = {"seconds_to_look": looking, "seconds_to_read": reading}
        return score_words(memory, options.data) | seconds


def score_barcodes(memory: VisualMemory, data: Path) -> dict[str, float]:
    codes = json.loads((data / "barcodes" / "codes.json").read_bytes())
    paths = {name: str(data / "barcodes" / name) for name in codes}
    memory.remember(paths.values())
    found = [
        paths[name] in {hit.source for hit in memory.find(text=payload, k=HITS) if hit.sure}
        for name, payload in codes.items()
    ]
    return {"barcodes": len(found), "found": fmean(found)}


def barcodes(options: Any, folder: Path) -> dict[str, float]:
    logging.getLogger("rover_agent.unread").setLevel(logging.ERROR)
    photos = [load_image(path) for path in sorted((options.data / "unlabelled").glob("*.jpg"))]
    found = []
    seconds = timed(lambda: found.extend(map(scan, photos)))
    everyday = {
        "ms_to_scan": 1000 * seconds / len(photos),
        "photos_with_codes": sum(map(bool, found)),
    }
    with VisualMemory(folder / "barcodes", read=False) as memory:
        return score_barcodes(memory, options.data) | {"in_everyday_photos": everyday}


def code(chance: random.Random) -> str:
    letters = "".join(chance.choices("ABCDEFGHJKLMNPRSTUVWXYZ", k=4))
    return f"{letters[:2]} {chance.randrange(100, 10_000)} {letters[2:]}"


def generated_line(chance: random.Random, prose: Sequence[str]) -> str:
    """A few words of running text, a code or a price."""
    kind = chance.random()
    if kind < 0.7:
        return " ".join(chance.choices(prose, k=chance.randint(1, 4)))
    return code(chance) if kind < 0.9 else f"{chance.randrange(200)},{chance.randrange(100):02} €"


def fill(memory: VisualMemory, count: int, prose: Sequence[str]) -> None:
    """Copies of one blank photo's objects, each with lines of its own."""
    (blank,) = memory.remember(Image.new("RGB", (640, 480))).added
    session = session_of(memory)
    store = session._backend.store
    space = store.spaces.active()
    percepts = [NewObject(found.percept) for found in session.objects_in(blank)[:3]]
    chance = random.Random(0)
    with store.writing():
        for number in range(count // LINES_IN_A_PHOTO):
            record = SourceRecord(f"/photos/{number}.jpg", str(number), None, (), True, {}, 0.0)
            source_id = store.sources.add("default", record, "generated", ())
            frame = NewFrame(source_id, (640, 480), b"")
            scene, *_ = store.objects.add_frame("default", space, frame, percepts)
            found = [
                Line(generated_line(chance, prose), Box(20, 24 * row, 300, 24 * row + 20), 0.97)
                for row in range(LINES_IN_A_PHOTO)
            ]
            store.lines.put(store.objects.frames_of([scene])[scene], found, with_text=True)
    memory.forget(blank)


def scanned(memory: VisualMemory, text: str) -> list[int]:
    """The peer. SQL passes over every key for either half of the text, as one error spares one."""
    wanted = Wanted(text)
    half = len(wanted.key) // 2
    parts = [wanted.key[:half], wanted.key[half:]] if wanted.forgiving_pieces else [wanted.key]
    has_a_part = lines.c.key.contains(parts[0])
    for part in parts[1:]:
        has_a_part |= lines.c.key.contains(part)
    query = select(lines.c.object_id, lines.c.text, lines.c.key)
    with session_of(memory)._backend.store.database.reading() as connection:
        # Exact matches come first, so enough of them spare the forgiving pass.
        exact = connection.execute(query.where(lines.c.key == wanted.key).limit(HITS)).all()
        if len(exact) == HITS:
            return [row.object_id for row in exact]
        rows = connection.execute(query.where(has_a_part)).all()
    ranked = [(wanted.closeness(row.text, row.key), row.object_id) for row in rows]
    return [object_id for _, object_id in sorted(row for row in ranked if row[0])[-HITS:]]


def queries(memory: VisualMemory, data: Path) -> dict[str, list[str]]:
    chance = random.Random(1)
    store = session_of(memory)._backend.store
    texts = [stored.line.text for stored in store.lines.within("default", Filters(), 5000)]
    codes = [text for text in texts if text.isupper()]
    prose = set(english_words(data))
    long_words = sorted(word for word in prose if len(word) >= 7)
    signs = sorted({text for _, text, _ in labelled_words(data) if text.lower() not in prose})
    kinds = {
        "codes": codes,
        "words": sorted(word for word in prose if len(word) >= SHORTEST_WORD),
        "misspelt_words": [f"{word[:4]}x{word[5:]}" for word in long_words],
        "other_words": signs,
    }
    return {kind: chance.sample(listed, QUERIES_OF_A_KIND) for kind, listed in kinds.items()}


def search(options: Any, folder: Path) -> dict[str, Any]:
    with VisualMemory(options.memory or folder / "lines", read=False) as memory:
        if not memory.find(text="the"):
            fill(memory, options.lines, english_words(options.data))
        memory.find(text="warming up")
        results: dict[str, Any] = {}
        everything = []
        for kind, texts in queries(memory, options.data).items():
            pairs = [
                (
                    timed(lambda t=text: memory.find(text=t, k=HITS)),
                    timed(lambda t=text: scanned(memory, t)),
                )
                for text in texts
            ]
            results[kind] = speeds(pairs)
            everything += pairs
    return results | {"all": speeds(everything)}


def speeds(pairs: Sequence[tuple[float, float]]) -> dict[str, float]:
    own, peer = 1000 * np.array(pairs).T
    return {
        "mean_ms": fmean(own),
        "median_ms": median(own),
        "scan_mean_ms": fmean(peer),
        "times_as_fast": fmean(peer) / fmean(own),
    }


def main() -> None:
    parts = {part.__name__: part for part in (words, barcodes, search)}
    parser = command.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument(
        "--reader", default=command.packaged_reader(), help="its hub name or folder"
    )
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--memory", help="an empty postgresql:// URL, for the search")
    options = parser.parse_args()
    with command.workspace(options.keep) as folder:
        results = {name: parts[name](options, folder) for name in options.parts}
    command.report(results, options.json)


if __name__ == "__main__":
    main()
