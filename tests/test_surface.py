"""Whatever a release offered is still offered, in the same place and with the same default."""

import json
import runpy

import pytest

from tests.helpers import ROOT

RELEASES = sorted((ROOT / "tests" / "fixtures" / "surface").glob("*.json"))


def flat(tree, path=()):
    for name, value in tree.items():
        if isinstance(value, dict):
            yield (*path, name), "present"
            yield from flat(value, (*path, name))
        else:
            yield (*path, name), value


@pytest.mark.parametrize("release", RELEASES, ids=lambda file: file.stem)
def test_the_released_surface_is_all_there(release):
    then = dict(flat(json.loads(release.read_bytes())))
    now = dict(flat(runpy.run_path(str(ROOT / "scripts" / "write_surface.py"))["surface"]()))
    assert {path: now.get(path) for path in then} == then
    newly_required = [
        path
        for path, value in now.items()
        if path not in then and path[:-1] in then and value.endswith("required")
    ]
    assert newly_required == []
