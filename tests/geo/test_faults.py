import numpy as np
import pytest
from PIL import Image, ImageDraw

from rover_agent.geo.checks.sections import FaultOffset, fault_like_reference
from rover_agent.geo.faults import new_faults
from tests.geo.drawings import busy_map, delivered, faulted, folded, scene, section

BEDS = section()
NORMAL = faulted(BEDS)


@pytest.mark.parametrize(
    ("slip", "kind", "dips", "down"),
    [
        ({"angle": 60}, "normal", "right", "right"),
        ({"angle": 120, "pen": 0, "along_dip": False}, "reverse", "left", "right"),
        ({"angle": 35, "right": -0.08}, "reverse", "right", "left"),
        ({"angle": 110, "left": 0.04, "right": -0.04, "pen": 5}, "normal", "left", "left"),
        ({"angle": 90, "pen": 0}, None, None, "right"),
    ],
)
def test_a_fault_is_measured_though_its_texture_is_redrawn(slip, kind, dips, down):
    edit = delivered(faulted(section(grain_seed=1), **slip))
    (fault,) = new_faults(scene(BEDS, edit))
    assert (fault.kind, fault.dips, fault.down, fault.cuts_every_bed) == (kind, dips, down, True)
    assert fault.dip_degrees == pytest.approx(90 - abs(90 - slip["angle"]), abs=4)
    assert fault.throw == pytest.approx(0.08 * BEDS.height, rel=0.2)


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (BEDS, "not displaced"),
        (faulted(BEDS, right=0), "not displaced"),
        (folded(BEDS), "a fold"),
        (faulted(folded(BEDS, limb=0.15), right=0), "a fold"),
        (faulted(BEDS, right=-0.08), "right block should be"),
        (faulted(BEDS, 120), "should be a normal fault"),
        (faulted(BEDS, below=0.45), "uncut"),
    ],
)
def test_what_is_not_the_fault_asked_for_fails(edit, reason):
    check = FaultOffset(down="right", kind="normal", cuts_every_bed=True)
    found = check.measure(scene(BEDS, edit))
    assert found.holds is False
    assert reason in found.reason


@pytest.mark.parametrize("edit", [faulted(BEDS, 120), faulted(BEDS, below=0.45)])
def test_the_reference_supplies_what_the_task_leaves_out(edit):
    edited = scene(BEDS, edit, NORMAL)
    assert FaultOffset().measure(edited).holds is False
    assert fault_like_reference(edited).holds is False


def test_another_fault_of_the_same_kind_passes():
    edited = scene(BEDS, faulted(BEDS, 72, left=-0.06, right=0, at=0.45), NORMAL)
    assert FaultOffset(layer="blue", down="right").measure(edited).holds is True
    assert fault_like_reference(edited).holds is True


def test_the_task_outranks_the_reference():
    edited = scene(BEDS, faulted(BEDS, 30, right=-0.08), NORMAL)
    assert FaultOffset(kind="Thrust", dips="right", dip_degrees=30).measure(edited).holds is True
    assert FaultOffset(kind="reverse", dips="right", dip_degrees=60).measure(edited).holds is False


def test_only_new_slip_counts():
    (fault,) = new_faults(scene(faulted(BEDS, right=0.12), faulted(BEDS, right=0.05)))
    assert fault.down == "left"


def test_a_graben_has_two_normal_faults_and_no_one_lower_side():
    graben = faulted(faulted(BEDS, 70, at=0.3), 110, right=-0.08, at=0.7, along_dip=False)
    edited = scene(BEDS, graben)
    assert FaultOffset(kind="normal").measure(edited).holds is True
    assert FaultOffset(down="left").measure(edited).holds is None


def test_a_marker_bed_decides_a_ragged_fault():
    rows, columns = np.indices(BEDS.size[::-1])
    is_right = columns > 190 + 25 * np.sin(rows / 9)
    edit = Image.composite(faulted(BEDS, 90, at=0, pen=0), BEDS, Image.fromarray(is_right))
    edited = scene(BEDS, edit)
    assert FaultOffset(layer="blue", down="right").measure(edited).holds is True
    assert FaultOffset(layer="blue", down="left").measure(edited).holds is False


def test_without_an_input_the_edit_alone_shows_the_fault():
    assert FaultOffset(kind="normal").measure(scene(None, NORMAL)).holds is True
    assert FaultOffset().measure(scene(None, folded(BEDS))).holds is None


def test_a_reference_without_a_fault_is_left_alone():
    painted = BEDS.copy()
    ImageDraw.Draw(painted).polygon([(150, 40), (200, 40), (280, 300), (230, 300)], "red")
    assert fault_like_reference(scene(BEDS, NORMAL, painted)) is None
    assert fault_like_reference(scene(BEDS, NORMAL, folded(BEDS))) is None
    assert fault_like_reference(scene(busy_map(), busy_map(), busy_map(1))) is None
