"""Whether a task keeps the input's view. One that does not say leaves it to its reference."""

from rover_agent.geo import layout, wording
from rover_agent.geo.consistency import is_same_place
from rover_agent.geo.scene import Scene
from rover_agent.geo.tasks import Task

# A larger share of the picture than drawn arrows would change.
_MUCH_CHANGED = 0.15


def settle_view(task: Task, scene: Scene) -> str:
    """Return the kind of consistency to ask for, and tell `scene` if tones cannot be matched."""
    if not (scene.keeps_layout and scene.has_input and scene.has_reference):
        return task.consistency
    is_other_kind = layout.changes_view(scene)
    # A round storm looks much like its mirror image, and has moved all the same.
    has_turned = may_turn(task) and scene.expected.change.mask.mean() > _MUCH_CHANGED
    has_moved = not is_other_kind and (has_turned or not is_same_place(scene.expected))
    # If the reference is only tinted, a tint is what was asked for.
    if is_other_kind or has_moved or layout.is_only_tinted(scene.expected):
        scene.keep_colours()
    if "consistency" in task.model_fields_set:
        return task.consistency
    if is_other_kind:
        return "none"
    return "style" if has_moved and may_turn(task) else task.consistency


def may_turn(task: Task) -> bool:
    """Return whether a right edit may be turned: a storm of the other hemisphere is mirrored."""
    if any(item.check and item.check.name in ("rotation", "layer_order") for item in task.rubric):
        return True
    questions = [item.question for item in task.rubric]
    return wording.asks_for_turn(" ".join([task.instruction, *questions]))
