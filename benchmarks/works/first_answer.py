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
# No vector ships for this thing, nor for the materials that "wooden" competes with.
_UNSHIPPED_PHRASE = "wooden salad spoon"
_PHOTOS = 12
_RUNS = 3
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


def _photos_with_cups(data: Path) -> list[str]:
    """So that there are boxes whose attribute must be checked."""
    labels = json.loads((data / "scenes" / "labels.json").read_bytes())
    (cup,) = (category["id"] for category in labels["categories"] if category["name"] == "cup")
    with_cups = {note["image_id"] for note in labels["annotations"] if note["category_id"] == cup}
    names = [image["file_name"] for image in labels["images"] if image["id"] in with_cups]
    return [str(data / "scenes" / name) for name in names[:_PHOTOS]]


def _summary(runs: list[dict[str, Any]]) -> dict[str, float]:
    return {
        "seconds": statistics.median(run["seconds"] for run in runs),
        "peak_gb": max(run["peak_gb"] for run in runs),
    }


def _find(code: Code, memory: Path, phrase: str) -> dict[str, Any]:
    words = ["-m", "rover_agent", "find", *phrase.split(), "--memory", memory]
    return code.call(run_once, words)


def _compare(phrase: str, earlier: Code, theirs: Path, ours: Path) -> dict[str, Any]:
    pairs = [(_find(earlier, theirs, phrase), _find(TODAY, ours, phrase)) for _ in range(_RUNS)]
    before = _summary([pair[0] for pair in pairs])
    after = _summary([pair[1] for pair in pairs])
    return {
        "earlier": before,
        "today": after,
        "times_as_fast": before["seconds"] / after["seconds"],
    }


def measure(data: Path, folder: Path, earlier: Code) -> dict[str, Any]:
    """The earlier code builds the memory, and today's gets a copy, so both rank the same boxes."""
    from rover_agent.perception.hub import DEFAULT_ENCODER, model_folder

    for code in (earlier, TODAY):  # as installing does
        compileall.compile_dir(code.tree / "rover_agent", quiet=2)
    theirs = folder / "earlier"
    ours = folder / "today"
    if not ours.exists():
        earlier.call(remember, theirs, _photos_with_cups(data))
        shutil.copytree(theirs, ours)
    _find(TODAY, ours, _PHRASE)  # not timed, since it may convert the copy
    results = {
        phrase: _compare(phrase, earlier, theirs, ours) for phrase in (_PHRASE, _UNSHIPPED_PHRASE)
    }
    words = ["-c", _PEER, model_folder(DEFAULT_ENCODER), _PHRASE]
    results["transformers_embedding_the_phrase"] = _summary(
        [TODAY.call(run_once, words) for _ in range(_RUNS)]
    )
    return results
