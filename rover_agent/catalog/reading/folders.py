"""A catalog with a folder for each product. A photo that lies loose is a product of its own."""

import os
import re
from collections import Counter, defaultdict
from pathlib import Path

from rover_agent.catalog.reading.entries import Listing, Listings, Photo
from rover_agent.catalog.reading.wording import phrase_for
from rover_agent.errors import RoverError
from rover_agent.evidence import Failure
from rover_agent.media.access import Access
from rover_agent.media.discovery import discover
from rover_agent.media.filenames import printable
from rover_agent.media.sources import Source

_TABLE = re.compile(r"(catalog|product|feed).*\.(csv|tsv|xlsx|jsonl|xml)", re.IGNORECASE)


def read_folders(folder: Path, access: Access) -> Listings:
    """Return a product for each folder of photos, and for each loose photo."""
    found = Listings()
    shown = printable(str(folder))
    groups: dict[Path, list[Photo]] = defaultdict(list)
    for item in discover(folder, access):
        if isinstance(item, Failure):
            found.failed.append(item)
            found.unread_rows += 1
        elif not isinstance(item, Source):
            _refuse_table(Path(item.name), shown)
        elif item.path is not None and not item.is_footage():
            is_loose = item.path.parent == folder
            place = item.path.with_suffix("") if is_loose else item.path.parent
            groups[place].append((str(item.path), None))
    uses = Counter(place.name for place in groups)
    for place, photos in groups.items():
        name = printable(place.name)
        sku = name
        if uses[place.name] > 1:
            sku = printable(Path(os.path.relpath(place, folder)).as_posix())
        found.products.append(Listing(sku, sku, name, phrase_for(name), photos=photos))
    if not found.products:
        raise RoverError(f"{shown} holds no photos. Give a folder per product, or a catalog file.")
    return found


def _refuse_table(file: Path, folder: str) -> None:
    if str(file.parent) == folder and _TABLE.fullmatch(file.name):
        raise RoverError(
            f"{folder} holds the table {file.name}. Load that file, or move it out to load one "
            "product per folder."
        )
