"""A cold `rover-agent find yellow mug`: a new process, with the files in the system's cache."""

import compileall
import json
import resource
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from common.releases import TODAY, Code

_PHRASE = "yellow mug"
_PHOTOS = 36
_RUNS = 3
# What a memory must lack for the thing to be absent, and for its colour to go unchecked.
_DRINKING_THINGS = {"cup", "wine glass", "bowl", "bottle", "vase", "dining table"}
_PEER = """
import sys, torch
from transformers import AutoTokenizer, SiglipTextModel
name, phrase = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(name, local_files_only=True)
model = SiglipTextModel.from_pretrained(name, local_files_only=True)
tokens = tokenizer([phrase], padding="max_length", max_length=64, return_tensors="pt")
with torch.inference_mode():
    model(tokens.input_ids)
"""


def remember(memory: str, photos: list[str]) -> None:
    from rover_agent import VisualMemory

    with VisualMemory(memory) as opened:
        opened.remember(photos)


def run_once(words: list[str]) -> dict[str, Any]:
    """Run Python. A child's peak starts from its parent's, so call this in a small process."""
    started = time.perf_counter()
    finished = subprocess.run([sys.executable, *words], capture_output=True, text=True)
    seconds = time.perf_counter() - started
    if finished.returncode:
        raise SystemExit(finished.stderr)
    unit = 1024 if sys.platform == "linux" else 1
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit
    return {"seconds": seconds, "peak_gb": peak / 1e9}


def _photo_sets(data: Path) -> dict[str, list[str]]:
    labels = json.loads((data / "scenes" / "labels.json").read_bytes())
    names = {category["id"]: category["name"] for category in labels["categories"]}
    contents: dict[int, set[str]] = {image["id"]: set() for image in labels["images"]}
    for note in labels["annotations"]:
        contents[note["image_id"]].add(names[note["category_id"]])
    paths = {image["id"]: str(data / "scenes" / image["file_name"]) for image in labels["images"]}
    cups_first = sorted(contents, key=lambda image: "cup" not in contents[image])
    without = [image for image, held in contents.items() if not held & _DRINKING_THINGS]
    return {
        "with_cups": [paths[image] for image in cups_first[:_PHOTOS]],
        "without_cups": [paths[image] for image in without[:_PHOTOS]],
    }


def _summary(runs: list[dict[str, Any]]) -> dict[str, float]:
    return {
        "seconds": statistics.median(run["seconds"] for run in runs),
        "peak_gb": max(run["peak_gb"] for run in runs),
    }


def _find(code: Code, memory: Path) -> dict[str, Any]:
    words = ["-m", "rover_agent", "find", *_PHRASE.split(), "--memory", memory]
    return code.call(run_once, words)


def _compare(photos: list[str], folder: Path, earlier: Code) -> dict[str, Any]:
    """The earlier code builds the memory, and today's gets a copy, so both rank the same boxes."""
    theirs = folder / "earlier"
    ours = folder / "today"
    earlier.call(remember, theirs, photos)
    shutil.copytree(theirs, ours, dirs_exist_ok=True)
    # Not timed: it converts the copy, and caches the tokenizer as today's `remember` would have.
    _find(TODAY, ours)
    pairs = [(_find(earlier, theirs), _find(TODAY, ours)) for _ in range(_RUNS)]
    before = _summary([pair[0] for pair in pairs])
    after = _summary([pair[1] for pair in pairs])
    return {
        "earlier": before,
        "today": after,
        "times_as_fast": before["seconds"] / after["seconds"],
    }


def measure(data: Path, folder: Path, earlier: Code) -> dict[str, Any]:
    from rover_agent.perception.hub import DEFAULT_ENCODER, model_folder

    for code in (earlier, TODAY):  # as installing does
        compileall.compile_dir(code.tree / "rover_agent", quiet=2)
    results = {
        name: _compare(photos, folder / name, earlier) for name, photos in _photo_sets(data).items()
    }
    words = ["-c", _PEER, model_folder(DEFAULT_ENCODER), _PHRASE]
    results["transformers_embedding_the_phrase"] = _summary(
        [TODAY.call(run_once, words) for _ in range(_RUNS)]
    )
    return results
