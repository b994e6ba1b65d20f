import os
import subprocess
import sys

from tests.helpers import ROOT

BENCHMARK = """
import subprocess, sys
from common import command
from rover_agent.search.queries import CUT_OFF

command.parser("", data=False).parse_args()
print(CUT_OFF.lowest, CUT_OFF.highest, flush=True)
if len(sys.argv) > 1:
    subprocess.run([sys.executable, sys.argv[0]], check=True)
"""


def test_a_benchmark_varies_settings_in_its_own_processes_too(tmp_path):
    (tmp_path / "benchmark.py").write_text(BENCHMARK)
    paths = {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "benchmarks")])}

    def run(*arguments):
        command = [sys.executable, tmp_path / "benchmark.py", *arguments]
        return subprocess.run(command, env=os.environ | paths, capture_output=True, text=True)

    varied = run("--vary", "CutOff.lowest=0.2", "--vary", "CutOff.highest=0.9")
    assert varied.stdout.splitlines() == ["0.2 0.9", "0.2 0.9"]
    assert "and no lowets" in run("--vary", "CutOff.lowets=0.2").stderr
