"""The page's requests in a library of 50,000 photos, beside the same in one of 500.

Every photo is a copy of one that the real models have read, cut to its first few objects.
Equal vectors would say nothing of searching, which scale.py measures.
"""

import threading
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import httpx

from common import command, synthetic
from rover_agent import VisualMemory
from rover_agent.media.decode import preview_of, reduced
from rover_agent.memory import session_of
from rover_agent.store.records import Perceived
from rover_agent.store.store import Store
from rover_agent.web.jobs import Jobs
from rover_agent.web.served import Served
from rover_agent.web.server import listening_socket, page_server

SMALL = 500
OBJECTS_PER_PHOTO = 4
PREVIEW_SIDE = 96
REPEATS = 9


def name_of(number: int) -> str:
    return f"/photos/{number:07}.jpg"


def fill(memory: VisualMemory, folder: Path, numbers: range) -> None:
    photo = synthetic.sample_photos()[1]
    report = memory.remember(photo)
    (handle,) = report.added + report.unchanged
    session = session_of(memory)
    record = session.own_record(handle)
    percepts = [found.percept for found in session.objects_in(handle)[:OBJECTS_PER_PHOTO]]
    work = Perceived(photo.size, preview_of(reduced(photo, PREVIEW_SIDE)), percepts, "copied", ())
    with closing(Store.open(folder)) as store, store.writing():
        space = store.spaces.active()
        for number in numbers:
            copy = replace(record, name=name_of(number), digest=str(number))
            store.put_photo("default", space, copy, work, None)


def measured(client: httpx.Client, count: int) -> dict[str, dict[str, float]]:
    """The median time and the size of each request, after one that warms up."""
    source = name_of(count // 2)
    requests = {
        "first_page": ("sources", {}),
        "last_page": ("sources", {"start": count - 48}),
        "filtered_page": ("sources", {"containing": "00001"}),
        "thumbnail": ("picture", {"source": source, "side": 480}),
        "objects": ("objects", {"source": source}),
        "text": ("text", {"source": source}),
    }
    results = {}
    for job, (name, values) in requests.items():
        size = len(client.get(name, params=values).raise_for_status().content)
        seconds = []
        for _ in range(REPEATS):
            start = time.perf_counter()
            client.get(name, params=values)
            seconds.append(time.perf_counter() - start)
        results[job] = {"milliseconds": 1000 * median(seconds), "kilobytes": size / 1000}
    return results


def served(memory: VisualMemory, count: int) -> dict[str, dict[str, float]]:
    with listening_socket(0) as listener, closing(Jobs()) as jobs:
        server, address = page_server(Served(memory, jobs), listener)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(base_url=f"{address}api/", trust_env=False, timeout=None) as client:
                return measured(client, count)
        finally:
            server.should_exit = True
            thread.join()


def main() -> None:
    parser = command.parser(__doc__, data=False)
    parser.add_argument("--photos", type=int, default=50_000)
    options = parser.parse_args()
    with command.workspace(None) as folder, VisualMemory(folder) as memory:
        fill(memory, folder, range(SMALL))
        small = served(memory, SMALL)
        fill(memory, folder, range(SMALL, options.photos))
        large = served(memory, options.photos)
    results: dict[str, Any] = {}
    for job, figures in large.items():
        slowdown = figures["milliseconds"] / small[job]["milliseconds"]
        results[job] = figures | {"times_the_small_library": slowdown}
    command.report(results, options.json)


if __name__ == "__main__":
    main()
