"""Remembering photos of about 640 px, and what search then finds in them."""

from pathlib import Path
from typing import Any

from common.releases import Code
from common.scenes import load_scenes
from common.side_by_side import compared


def measure(data: Path, folder: Path, earlier: Code) -> dict[str, Any]:
    return {name: compared(earlier, load_scenes(data, name)) for name in ("indoor", "coco", "lvis")}
