"""Options and output that every benchmark has."""

import argparse
import csv
import json
import os
import re
import resource
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from common import varying

varying.apply_inherited()
# The benchmarks of reading give their own reader. All others measure without one.
os.environ["ROVER_READER"] = "off"

_DEFAULT_DATA = os.environ.get("ROVER_DATA") or Path(__file__).parents[3] / "shared" / "data"


def parser(description: str | None, *, data: bool = True) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--json", action="store_true", help="print one JSON object")
    options.add_argument(
        "--vary",
        type=varying.vary,
        action="append",
        metavar="Class.field=value",
        help="try another value for a tuned setting, such as CutOff.lowest=0.2",
    )
    if data:
        options.add_argument(
            "--data", type=_folder, default=str(_DEFAULT_DATA), help="see docs/benchmarks.md"
        )
        options.add_argument("--keep", type=Path, help="keep the memories here, and reuse them")
    return options


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder; see docs/benchmarks.md")
    return Path(text).resolve()


@contextmanager
def workspace(keep: Path | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as temporary:
        yield keep or Path(temporary)


def packaged_reader() -> str | None:
    """The folder of the PP-OCRv6 small models that come with rapidocr, if that is installed."""
    package = find_spec("rapidocr")
    return package and str(Path(package.origin).parent / "models")


def rows_of(file: Path) -> list[dict[str, str]]:
    with file.open(encoding="utf-8", newline="") as table:
        return list(csv.DictReader(table))


def peak_gigabytes() -> float:
    """This process's own peak. On Linux, `getrusage` would give its parent's if that is higher."""
    if sys.platform == "linux":
        status = Path("/proc/self/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


def report(results: Mapping[str, Any], as_json: bool) -> None:
    print(json.dumps(results, indent=2) if as_json else "\n".join(_lines(results)))


def _lines(results: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    for name, value in results.items():
        if isinstance(value, Mapping):
            yield f"{indent}{name}"
            yield from _lines(value, indent + "  ")
        else:
            yield f"{indent}{name}: {round(value, 3) if isinstance(value, float) else value}"
