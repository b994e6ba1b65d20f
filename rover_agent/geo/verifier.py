"""One edit against one task."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from typing import Any

from langchain_core.language_models import BaseChatModel

from rover_agent.errors import BadImage
from rover_agent.evidence import Box, Evidence, scaled_box
from rover_agent.geo import consistency, guards, quality
from rover_agent.geo.comparing import limits
from rover_agent.geo.deciding import Decider
from rover_agent.geo.grading import PASS_MARK, Grade
from rover_agent.geo.held_pictures import measurable_source
from rover_agent.geo.judge_protocol import INSTRUCTIONS, JudgeFailed, JudgeRequest
from rover_agent.geo.judges import Judge, as_judge
from rover_agent.geo.previews import Previews
from rover_agent.geo.recording import record, remember_edit
from rover_agent.geo.regions import changed_regions
from rover_agent.geo.results import (
    ItemResult,
    Location,
    Verdict,
    package_version,
    reply_for,
    set_previews,
)
from rover_agent.geo.scene import Scene
from rover_agent.geo.task_files import LoadedTask, TaskLike, read_task
from rover_agent.geo.task_scenes import scene_of
from rover_agent.geo.tasks import Task
from rover_agent.geo.viewpoint import settle_view
from rover_agent.media.access import Access
from rover_agent.media.decode import reduced
from rover_agent.media.drawing import with_boxes
from rover_agent.media.rasters import Raster
from rover_agent.media.sources import ImageLike, Source
from rover_agent.memory import Session, VisualMemory, session_of

_MAX_OBJECTS = 100
_JUDGED_SIDE = 1024


def verify_edit(
    task: TaskLike,
    edit: ImageLike,
    judge: Judge | BaseChatModel | str | None = None,
    memory: VisualMemory | None = None,
    *,
    scorer: quality.Scorer | None = None,
) -> Verdict:
    """Measure `edit` against `task`, a file or a dict, and return the `Verdict`.

    A question with no check is measured if its words name one. Otherwise `judge` is asked, and
    without one the edit is compared with the task's reference. With `memory`, the verdict and the
    changed regions are remembered. `scorer` is a learned quality model: a function from a picture
    to a score from 0 to 100.
    """
    source = measurable_source(edit, Access())
    session = None if memory is None else session_of(memory)
    verifier = Verifier(as_judge(judge), session, scorer)
    loaded = read_task(task, Access(), source.name)
    return verifier.verify(loaded, source)


@dataclass(frozen=True)
class Verifier:
    """Verifies edits with one judge, memory and scorer, each of which is optional."""

    judge: Judge | None = None
    session: Session | None = None
    scorer: quality.Scorer | None = None

    def verify(self, loaded: LoadedTask, edit: Source) -> Verdict:
        """Return the verdict on `edit`, and remember it if there is a memory."""
        task = loaded.task
        edit = replace(edit, data=edit.read())
        scene = scene_of(loaded, edit)
        if not scene.valid.any():
            raise BadImage(f"{edit.name} has no data where the input has. Check its nodata value.")
        mode = settle_view(task, scene)
        fakes = guards.unasked_fakes(task, scene)
        changed = self._changed(scene)
        with ExitStack() as opened:
            scene.ground = _EditGrounder(edit, scene.edit, self.session, opened).ground
            decider = Decider(scene, scene.without(guards.union_of(fakes)) if fakes else scene)
            items, prompts = self._answered(loaded, decider, changed)

        consistency_grades = list(consistency.consistency(scene, mode))
        quality_grades = list(quality.quality(scene, self.scorer))
        measures = [_guarded(guard, scene) for guard in guards.guards(task, scene, fakes, items)]
        measures += [_graded(grade, "consistency", scene) for grade in consistency_grades]
        measures += [_graded(grade, "quality", scene) for grade in quality_grades]

        reasoning, reasoning_bounds = _reasoning(items)
        verdict = Verdict(
            task=task.id,
            edit=edit.name,
            reasoning=reasoning,
            reasoning_bounds=reasoning_bounds,
            consistency=_lowest(consistency_grades),
            quality=_lowest(quality_grades),
            passed=_passed(items + measures),
            items=items,
            measures=measures,
            changed=changed,
            size=scene.size,
            judge=self.judge.name if self.judge and prompts else None,
            prompts=prompts,
            thresholds=thresholds_of(task),
            version=package_version(),
        )
        set_previews(
            verdict, Previews.of(scene.as_drawn.image, scene.source, scene.reference_raster)
        )
        if self.session is not None:
            record(self.session, edit, scene.edit, verdict)
        return verdict

    def _changed(self, scene: Scene) -> Location:
        if not scene.has_input:
            return Location()
        device = self.session.perceiver.device if self.session else None
        return scene.located(changed_regions(scene, device))

    def _answered(
        self, loaded: LoadedTask, decider: Decider, changed: Location
    ) -> tuple[list[ItemResult], list[str]]:
        """An answer to each question of the rubric, and the prompts that the judge was sent."""
        rubric = loaded.task.rubric
        items = [decider.by_check(item) for item in rubric]
        unsettled = [
            at for at, item in enumerate(rubric) if not item.check and items[at].answer == "unknown"
        ]
        prompts = []
        if self.judge is not None and unsettled:
            questions = [rubric[at].question for at in unsettled]
            request = _judge_request(loaded, decider.scene, questions, changed.boxes)
            prompts = [INSTRUCTIONS, request.prompt()]
            try:
                answers = self.judge.answer(request)
            except JudgeFailed as fault:
                # Deciding these another way would score editors by different means.
                for at in unsettled:
                    items[at] = items[at].model_copy(update={"reason": str(fault), "advice": ""})
                return items, prompts
            for at, answer in zip(unsettled, answers, strict=True):
                items[at] = decider.by_judge(rubric[at], answer, self.judge.name, changed)
        has_failed = any(item.answer == "no" for item in items)
        for at in unsettled:
            if items[at].answer == "unknown" and decider.scene.has_reference:
                compared = decider.by_reference(rubric[at], has_failed=has_failed)
                if compared.answer != "unknown" or not prompts:
                    items[at] = compared
        return items, prompts


@dataclass
class _EditGrounder:
    """Finds things in an edit. Without a memory, it opens a temporary one when first asked."""

    edit: Source
    raster: Raster
    session: Session | None
    opened: ExitStack

    def ground(self, thing: str) -> list[Evidence]:
        if self.session is None:
            folder = self.opened.enter_context(tempfile.TemporaryDirectory())
            memory = self.opened.enter_context(VisualMemory(folder))
            self.session = session_of(memory)
        name, size = remember_edit(self.session, self.edit, self.raster)
        hits = self.session.ground(
            self.session.description(thing), name, _MAX_OBJECTS, look=None
        ).hits
        return [
            hit.model_copy(update={"box": scaled_box(hit.box, size, self.raster.size)})
            for hit in hits
        ]


def _judge_request(
    loaded: LoadedTask, scene: Scene, questions: list[str], boxes: Sequence[Box]
) -> JudgeRequest:
    rasters = {
        "INPUT": scene.source,
        "REFERENCE": scene.reference_raster,
        "EDIT": scene.edit,
    }
    pictures = {
        caption: reduced(raster.picture, _JUDGED_SIDE)
        for caption, raster in rasters.items()
        if raster is not None
    }
    changes = "Nothing measurable changed." if scene.has_input else "There is no input picture."
    if boxes:
        numbered = [(box, str(number)) for number, box in enumerate(boxes, start=1)]
        marked = with_boxes(scene.as_drawn.image, scene.size, numbered)
        pictures["CHANGED REGIONS, marked on the edit"] = marked
        corners = [[round(value) for value in box] for box in boxes]
        changes = f"Measured changes, as x0, y0, x1, y1 in a picture of {scene.size}: {corners}"
    return JudgeRequest(loaded.task.instruction, questions, pictures, changes)


def _guarded(guard: guards.Guard, scene: Scene) -> ItemResult:
    found = guard.found
    return ItemResult(
        question=guard.question,
        answer=reply_for(found.holds),
        decided_by="check:guard",
        value=found.value,
        unit=found.unit,
        reason=found.reason,
        advice=guard.advice,
        evidence=scene.located(None if found.holds else found.mask),
    )


def _graded(grade: Grade, kind: str, scene: Scene) -> ItemResult:
    holds = None if grade.score is None else grade.score >= PASS_MARK
    return ItemResult(
        question=grade.question,
        answer=reply_for(holds),
        decided_by=None if holds is None else f"check:{kind}",
        value=grade.value,
        unit=grade.unit,
        reason=grade.reason,
        advice=grade.advice,
        evidence=scene.located(None if holds else grade.mask),
    )


def _reasoning(items: Sequence[ItemResult]) -> tuple[float | None, tuple[float, float]]:
    """The score of the decided items, and its bounds with the unknown ones as no and as yes."""
    yes = sum(item.weight for item in items if item.answer == "yes")
    no = sum(item.weight for item in items if item.answer == "no")
    unknown = sum(item.weight for item in items if item.answer == "unknown")
    decided = yes + no
    total = decided + unknown
    score = 100 * yes / decided if decided else None
    return score, (100 * yes / total, 100 * (yes + unknown) / total)


def _lowest(grades: Sequence[Grade]) -> float | None:
    return min((grade.score for grade in grades if grade.score is not None), default=None)


def _passed(results: Sequence[ItemResult]) -> bool | None:
    answers = {result.answer for result in results}
    if "no" in answers:
        return False
    return None if "unknown" in answers else True


def thresholds_of(task: Task) -> dict[str, Any]:
    """Return the limits that a verdict on `task` records."""
    return {
        "pass_mark": PASS_MARK,
        **asdict(consistency.LIMITS),
        **asdict(quality.LIMITS),
        **asdict(guards.LIMITS),
        "against_reference": asdict(limits.SETTINGS),
        "checks": [item.model_dump(mode="json")["check"] for item in task.rubric],
    }
