"""One edit against one task."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from langchain_core.language_models import BaseChatModel

from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import Box, Evidence, checked_box, scaled_box
from rover_agent.geo import consistency, quality
from rover_agent.geo.grading import PASS_MARK, Grade
from rover_agent.geo.judge_protocol import INSTRUCTIONS, JudgeFailed, JudgeRequest
from rover_agent.geo.judges import Judge, as_judge
from rover_agent.geo.rasters import read_raster
from rover_agent.geo.recording import record, remembered
from rover_agent.geo.regions import changed_regions
from rover_agent.geo.results import Located, Outcome, Reply, Verdict
from rover_agent.geo.scene import Scene, Undecidable, resized
from rover_agent.geo.task_files import Placed, TaskLike, read_task
from rover_agent.geo.tasks import Item
from rover_agent.media.access import Access
from rover_agent.media.alignment import Mask, grey
from rover_agent.media.decode import encode, reduced
from rover_agent.media.drawing import with_boxes
from rover_agent.media.rasters import Raster
from rover_agent.media.sources import ImageLike, Source, one_source
from rover_agent.memory import Session, VisualMemory, session_of

_REPLIES: dict[bool | None, Reply] = {True: "yes", False: "no", None: "unknown"}
_MOST_OBJECTS, _PREVIEW_SIDE, _MIN_SIDE = 100, 512, 8


def verify_edit(
    task: TaskLike,
    edit: ImageLike,
    judge: Judge | BaseChatModel | str | None = None,
    memory: VisualMemory | None = None,
    *,
    scorer: quality.Scorer | None = None,
) -> Verdict:
    """Measure `edit` against `task`, a file or a dict, and ask `judge` what cannot be measured.

    With `memory`, the verdict and the changed regions are remembered. `scorer` is a learned
    quality model: a function from a picture to a score from 0 to 100.
    """
    source, session = one_source(edit, Access()), None if memory is None else session_of(memory)
    return Verifier(as_judge(judge), session, scorer).verify(
        read_task(task, Access(), source.name), source
    )


def _raster(
    placed: Placed, field: str, name: str | None, like: Raster | None = None
) -> Raster | None:
    if name is None:
        return None
    try:
        bands = {
            str(role): n for role, n in placed.task.bands.items() if field in ("input", "reference")
        }
        return read_raster(placed.file(name, field), bands, like)
    except BadImage as fault:  # the task's fault, which must not count against an editor
        raise RoverError(f"{placed.origin}, {field}: {fault}") from None


def input_of(placed: Placed) -> Raster | None:
    source, side = _raster(placed, "input", placed.task.input), placed.task.pixel_size
    return replace(source, pixel=(side, side)) if source and side else source


def scene_of(placed: Placed, edit: Source) -> Scene:
    task, source = placed.task, input_of(placed)
    drawn = read_raster(edit, {str(r): n for r, n in task.bands.items()} if source else {}, source)
    if min(drawn.size) < _MIN_SIDE:
        raise BadImage(
            f"{edit.name} is only {drawn.size[0]}x{drawn.size[1]} pixels. Give the edit."
        )
    reference = _raster(placed, "reference", task.reference, source)
    scene = Scene(source, drawn, reference, _raster(placed, "elevation", task.elevation))

    def mask_file(name: str, field: str = "check") -> Mask:
        raster = _raster(placed, field, name)
        assert raster is not None
        values = grey(raster.picture) if raster.values is None else raster.values
        return resized(values > values.max() / 2, scene.shape) > 0.5

    scene.mask_file, scene.keeps_layout = mask_file, task.consistency == "overall"
    if isinstance(task.region, str):
        scene.region = mask_file(task.region, "region")
    elif task.region is not None:
        try:
            box = scaled_box(checked_box(task.region, scene.size), scene.size, scene.shape[::-1])
        except BadImage as fault:
            raise RoverError(f"{placed.origin}, region: {fault}") from None
        scene.region = np.zeros(scene.shape, bool)
        scene.region[int(box.y0) : round(box.y1), int(box.x0) : round(box.x1)] = True
    return scene


@dataclass(frozen=True)
class Verifier:
    judge: Judge | None = None
    session: Session | None = None
    scorer: quality.Scorer | None = None

    def verify(self, placed: Placed, edit: Source) -> Verdict:
        task, edit = placed.task, replace(edit, data=edit.read())
        scene = scene_of(placed, edit)
        if not scene.valid.any():
            raise BadImage(f"{edit.name} has no data where the input has. Check its nodata value.")
        with ExitStack() as opened:
            scene.ground = partial(self._ground, edit, scene, opened)
            items = [_measured(item, scene) for item in task.rubric]
        device = self.session.perceiver.device if self.session else None
        changed = scene.located(changed_regions(scene, device)) if scene.has_input else Located()
        items, prompts = self._judged(placed, scene, items, changed)
        kept, looks = (
            list(consistency.consistency(scene, task.consistency)),
            list(quality.quality(scene, self.scorer)),
        )
        measures = [
            _outcome(g, kind, scene)
            for kind, own in (("consistency", kept), ("quality", looks))
            for g in own
        ]
        answers = {outcome.answer for outcome in items + measures}
        yes, no, unknown = (
            sum(o.weight for o in items if o.answer == reply) for reply in _REPLIES.values()
        )
        verdict = Verdict(
            task=task.id,
            edit=edit.name,
            reasoning=100 * yes / (yes + no) if yes + no else None,
            reasoning_bounds=(
                100 * yes / (yes + no + unknown),
                100 * (yes + unknown) / (yes + no + unknown),
            ),
            consistency=_lowest(kept),
            quality=_lowest(looks),
            passed=False if "no" in answers else None if "unknown" in answers else True,
            items=items,
            measures=measures,
            changed=changed,
            size=scene.size,
            judge=self.judge.name if self.judge and prompts else None,
            prompts=prompts,
            thresholds={
                "pass_mark": PASS_MARK,
                **consistency.LIMITS,
                **quality.LIMITS,
                "checks": [item.model_dump(mode="json")["check"] for item in task.rubric],
            },
        )
        verdict._preview = encode(reduced(scene.as_drawn.image, _PREVIEW_SIDE), "JPEG", quality=85)
        if self.session is not None:
            record(self.session, edit, scene.edit, verdict)
        return verdict

    def _ground(self, edit: Source, scene: Scene, opened: ExitStack, thing: str) -> list[Evidence]:
        if (session := self.session) is None:
            folder = opened.enter_context(tempfile.TemporaryDirectory())
            session = session_of(opened.enter_context(VisualMemory(folder)))
            scene.ground = partial(replace(self, session=session)._ground, edit, scene, opened)
        name, size = remembered(session, edit, scene.edit)
        hits = session.ground(thing, name, _MOST_OBJECTS)
        return [
            h.model_copy(update={"box": scaled_box(h.box, size, scene.edit.size)}) for h in hits
        ]

    def _judged(
        self, placed: Placed, scene: Scene, items: list[Outcome], changed: Located
    ) -> tuple[list[Outcome], list[str]]:
        open_items = [at for at, item in enumerate(placed.task.rubric) if item.check is None]
        if self.judge is None or not open_items:
            return items, []
        case = _case(placed, scene, [items[at].question for at in open_items], changed.boxes)
        try:
            updates = [
                {
                    "answer": a.answer,
                    "reason": a.reason,
                    "decided_by": f"judge:{self.judge.name}",
                    "evidence": changed,
                }
                for a in self.judge.answer(case)
            ]
        except JudgeFailed as fault:
            updates = [{"reason": str(fault)}] * len(open_items)
        by_place = dict(zip(open_items, updates, strict=True))
        items = [item.model_copy(update=by_place.get(at)) for at, item in enumerate(items)]
        return items, [INSTRUCTIONS, case.prompt()]


def _case(placed: Placed, scene: Scene, questions: list[str], boxes: Sequence[Box]) -> JudgeRequest:
    reference = _raster(placed, "reference", placed.task.reference, scene.source)
    rasters = {"INPUT": scene.source, "REFERENCE": reference, "EDIT": scene.edit}
    pictures = {caption: reduced(r.picture, 1024) for caption, r in rasters.items() if r}
    changes = "Nothing measurable changed." if scene.has_input else "There is no input picture."
    if boxes:
        numbered = [(box, str(number)) for number, box in enumerate(boxes, start=1)]
        pictures["CHANGED REGIONS, marked on the edit"] = with_boxes(
            scene.as_drawn.image, scene.size, numbered
        )
        corners = [[round(value) for value in box] for box in boxes]
        changes = f"Measured changes, as x0, y0, x1, y1 in a picture of {scene.size}: {corners}"
    return JudgeRequest(placed.task.instruction, questions, pictures, changes)


def _measured(item: Item, scene: Scene) -> Outcome:
    unknown = Outcome(
        question=item.question,
        answer="unknown",
        weight=item.weight,
        reason="It has no check, and no judge was given.",
        advice=f"Change the picture so that the answer is yes: {item.question}",
    )
    if item.check is None:
        return unknown
    try:
        found = item.check.measure(scene)
    except Undecidable as why:
        return unknown.model_copy(update={"reason": str(why)})
    return Outcome(
        question=item.question,
        answer=_REPLIES[None if found.holds is None else bool(found.holds)],
        weight=item.weight,
        decided_by=None if found.holds is None else f"check:{item.check.name}",
        value=found.value,
        unit=found.unit,
        reason=found.reason,
        advice=item.check.advice() or unknown.advice,
        evidence=scene.located(found.mask, found.boxes),
    )


def _outcome(found: Grade, kind: str, scene: Scene) -> Outcome:
    holds = None if found.score is None else found.score >= PASS_MARK
    return Outcome(
        question=found.question,
        answer=_REPLIES[holds],
        decided_by=None if holds is None else f"check:{kind}",
        value=found.value,
        unit=found.unit,
        reason=found.reason,
        advice=found.advice,
        evidence=scene.located(None if holds else found.mask),
    )


def _lowest(grades: Sequence[Grade]) -> float | None:
    return min((found.score for found in grades if found.score is not None), default=None)
