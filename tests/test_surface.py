"""Whatever a release offered is still offered, in the same place and with the same default."""

import json
import runpy

import pytest

from tests.helpers import ROOT

RELEASES = sorted((ROOT / "tests" / "fixtures" / "surface").glob("*.json"))


@pytest.fixture(scope="module")
def surface():
    return runpy.run_path(str(ROOT / "scripts" / "write_surface.py"))["surface"]()


def flat(tree, path=()):
    for name, value in tree.items():
        if isinstance(value, dict):
            yield (*path, name), "present"
            yield from flat(value, (*path, name))
        else:
            yield (*path, name), value


@pytest.mark.parametrize("release", RELEASES, ids=lambda file: file.stem)
def test_the_released_surface_is_all_there(release, surface):
    then = dict(flat(json.loads(release.read_bytes())))
    now = dict(flat(surface))
    relaxed = {path for path in then if (then[path], now.get(path)) == ("required", "optional")}
    assert {path: "required" if path in relaxed else now.get(path) for path in then} == then
    newly_required = [
        path
        for path, value in now.items()
        if path not in then and path[:-1] in then and value.endswith("required")
    ]
    assert newly_required == []


@pytest.mark.parametrize("name", ["describe", "inventory", "compare", "outline", "sources"])
def test_a_method_is_also_an_action_and_a_command(surface, name):
    assert name in surface["python"]["VisualMemory"]
    assert name in surface["tools"]["RoverTool"]["actions"]
    assert "--json" in surface["commands"][name]
