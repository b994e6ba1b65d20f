"""The store's format, as numbered scripts for each database. A released script is never edited."""

from importlib.resources import files
from typing import Literal

APPLICATION_ID = 0x524F5652  # "ROVR"
FORMAT_VERSION = 7


def scripts_after(version: int, database: Literal["sqlite", "postgresql"]) -> list[str]:
    """The scripts that take a store from format `version` to the current one, in order."""
    folder = files(__name__) / database
    numbers = range(version + 1, FORMAT_VERSION + 1)
    return [(folder / f"{number}.sql").read_text("utf-8") for number in numbers]
