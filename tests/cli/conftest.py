import json
import sys
from types import SimpleNamespace

import pytest

from rover_agent.cli.app import main


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ROVER_MEMORY", raising=False)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rover-agent", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        parsed = json.loads(out) if "--json" in arguments and out else None
        return SimpleNamespace(code=ended.value.code, out=out, err=err, json=parsed)

    return run
