"""An action of your own: it tells an agent what colour a remembered thing is."""

import tempfile
from pathlib import Path

import numpy as np
from skimage import data

from rover_agent import MemoryView, RoverTool, VisualMemory, action

COLOURS = {
    "black": (20, 20, 20),
    "white": (235, 235, 235),
    "brown": (140, 100, 70),
    "red": (210, 30, 30),
    "yellow": (230, 210, 40),
    "green": (40, 160, 60),
    "blue": (40, 60, 200),
}


@action(read_only=True)
def colour(memory: MemoryView, query: str, source: str = "") -> str:
    """Say what colour `query` is, in any remembered image or only in `source`."""
    hits = memory.find(query, k=1, source=source)
    if not hits:
        return "Not seen."
    best = hits[0]
    pixels = np.asarray(memory.image(best.source).crop(best.box))
    typical = np.median(pixels, axis=(0, 1))
    name = min(COLOURS, key=lambda name: np.linalg.norm(typical - COLOURS[name]))
    return f"It is mostly {name}."


if __name__ == "__main__":
    photo = Path(data.__file__).with_name("chelsea.png")
    with tempfile.TemporaryDirectory() as folder, VisualMemory(folder) as memory:
        memory.remember(photo)
        tool = RoverTool(memory=memory, actions=["find", colour])
        print(tool.invoke({"action": "colour", "query": "cat"}))
        print(tool.invoke({"action": "colour", "query": "giraffe"}))
        print(tool.invoke({"action": "colour", "query": "cat", "near": "sofa"}))
