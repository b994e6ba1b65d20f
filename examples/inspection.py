"""Inspect parts against a few good ones, and write a report. No API key is needed.

python examples/inspection.py                  # on sample pictures of a brick wall
python examples/inspection.py good/ today/     # on your own images, folder or video
"""

import argparse
from pathlib import Path

from langgraph.checkpoint.memory import InMemorySaver
from PIL import Image, ImageDraw, ImageFilter
from skimage import data
from terminal import converse

from rover_agent import InspectionTool, VisualMemory, inspection_graph


def sample_parts(folder: Path) -> tuple[Path, Path]:
    """Write good crops of a wall into one folder, and four shots to inspect into another."""
    good = folder / "good"
    today = folder / "today"
    wall = Image.fromarray(data.brick())
    good.mkdir(parents=True, exist_ok=True)
    today.mkdir(exist_ok=True)
    corners = [(0, 0), (250, 0), (0, 250), (250, 250), (120, 60), (60, 190)]
    for number, (left, top) in enumerate(corners):
        wall.crop((left, top, left + 256, top + 256)).save(good / f"{number}.png")
    piece = wall.crop((170, 130, 426, 386))
    piece.save(today / "1-sound.png")
    piece.filter(ImageFilter.GaussianBlur(4)).save(today / "4-blurred.png")
    for name, radius in (("2-chipped", 9), ("3-chipped-more", 22)):
        ImageDraw.Draw(piece).regular_polygon((150, 100, radius), 5, fill=15)
        piece.save(today / f"{name}.png")
    return good, today


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("good", nargs="?", type=Path)
    parser.add_argument("parts", nargs="?", type=Path)
    parser.add_argument("--model", help="a chat model, as PROVIDER:MODEL")
    options = parser.parse_args()
    if options.good and not options.parts:
        parser.error("give the parts to inspect too")
    if options.good:
        good = options.good
        parts = options.parts
    else:
        good, parts = sample_parts(Path("rover-samples/wall"))
    with VisualMemory("rover-memory") as memory:
        tool = InspectionTool(memory=memory, part=str(good.resolve()), roots=[good, parts])
        agent = inspection_graph(tool, options.model, checkpointer=InMemorySaver())
        converse(agent, f"enroll {good}")
        converse(agent, f"inspect {parts}")


if __name__ == "__main__":
    main()
