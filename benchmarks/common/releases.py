"""Running the same work on today's code and on an earlier commit, each in a process of its own."""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_BENCHMARKS = Path(__file__).parents[1]
_CALL = """
import importlib, json, pathlib, sys
import common.command
module, function, arguments, answer = sys.argv[1:]
work = getattr(importlib.import_module(module), function)
result = work(*json.loads(arguments))
pathlib.Path(answer).write_text(json.dumps(result))
"""


@dataclass(frozen=True)
class Code:
    """A folder that holds the `rover_agent` package."""

    tree: Path

    @property
    def environment(self) -> dict[str, str]:
        """The variables under which Python imports this code. `--vary` changes only today's."""
        variables = dict(os.environ, PYTHONPATH=f"{self.tree}{os.pathsep}{_BENCHMARKS}")
        variables["PYTHONSAFEPATH"] = "1"
        if self != TODAY:
            variables.pop("ROVER_BENCHMARK_VARY", None)
        return variables

    def call(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Return `work(*arguments)`, as JSON carries both. Paths arrive as text.

        The module of `work` may import only what this code has.
        """
        with tempfile.TemporaryDirectory() as folder:
            answer = Path(folder) / "answer.json"
            words = [work.__module__, work.__name__, json.dumps(arguments, default=str), answer]
            subprocess.run([sys.executable, "-c", _CALL, *words], env=self.environment, check=True)
            return json.loads(answer.read_bytes())


TODAY = Code(_BENCHMARKS.parent)


def checked_out(commit: str, folder: Path) -> Code:
    """Write the package as it was at a commit of this clone into a folder."""
    command = ["git", "-C", str(TODAY.tree), "archive", commit, "rover_agent"]
    archive = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return Code(folder)
