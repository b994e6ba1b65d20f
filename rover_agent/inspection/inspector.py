"""The public face of inspection."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import Failure, Progress
from rover_agent.inspection import feeds, masks
from rover_agent.inspection.defects import DEFECT, FALSE_ALARM, LABELLED, Defects, as_defect
from rover_agent.inspection.history import Histories
from rover_agent.inspection.judging import Judge
from rover_agent.inspection.part import GOOD, Part
from rover_agent.inspection.reporting import report_of
from rover_agent.inspection.results import Defect, Enrolment, History, Inspection
from rover_agent.media.sources import ImageLike, describe, locate, path_text
from rover_agent.memory import (
    PART,
    Session,
    VisualMemory,
    checked_amount,
    checked_text,
    session_of,
)
from rover_agent.perception.hub import DEFAULT_SURFACE_MODEL, model_name
from rover_agent.perception.protocols import SurfaceModel

DEFAULT_FALSE_ALARM_RATE = 0.05
_UNUSUAL = 1.5


class Inspector:
    """Finds defects in the part called `name`, from good images of it or from a template.

    `false_alarm_rate` is the share of good parts that may be flagged.
    """

    def __init__(
        self,
        memory: VisualMemory | Session,
        name: str,
        *,
        false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE,
        model: str | os.PathLike[str] | SurfaceModel = DEFAULT_SURFACE_MODEL,
    ) -> None:
        if not isinstance(false_alarm_rate, int | float) or not 0 < false_alarm_rate <= 0.5:
            raise RoverError(
                f"`false_alarm_rate` is a share above 0 and up to 0.5; got {false_alarm_rate!r}."
            )
        self._session = session = memory if isinstance(memory, Session) else session_of(memory)
        self._name, self._rate, self._given_model = (
            checked_text(name, "name"),
            false_alarm_rate,
            model,
        )
        self._own = session.collection(PART, self._name)
        self._defects = Defects(session.marks(f"{PART}:{self._name}"))
        self._histories = Histories(self._defects)

    @cached_property
    def _model(self) -> SurfaceModel:
        if not isinstance(self._given_model, str | os.PathLike):
            return self._given_model
        from rover_agent.perception.dino import shared_surface_model

        device = self._session.perceiver.device
        return shared_surface_model(model_name(self._given_model), device)

    def _judge(self, unit: str | None, remember: bool) -> Judge:
        held = (replace(self._own, namespace=namespace) for namespace in self._session.readable)
        enrolled = next((part for part in held if part.exemplars(GOOD)), self._own)
        parts = Part(enrolled, self._model), Part(self._own, self._model)
        serial = None if unit is None else checked_text(str(unit), "unit")
        return Judge(self._session, *parts, self._defects, self._rate, serial, remember)

    def enroll(
        self, sources: ImageLike | Iterable[ImageLike], *, progress: Progress | None = None
    ) -> Enrolment:
        """Add good images, folders of them, or videos (a frame a second) to the part."""
        found = feeds.listed(sources, self._session)
        part = Part(self._own, self._model)
        added: list[str] = []
        unchanged: list[str] = []
        failed = []
        for taken in feeds.shots_of(found, self._session, 1, progress):
            if isinstance(taken, Failure):
                failed.append(taken)
                continue
            taken = part.settle_range(taken)
            name = taken.source.name + ("" if taken.frame is None else f"/{taken.frame}")
            try:
                is_new = part.add_good(name, taken.image)
            except BadImage as fault:
                failed.append(Failure(source=name, reason=str(fault)))
            else:
                (added if is_new else unchanged).append(name)
        if not added and not unchanged:
            raise RoverError(
                f"Nothing was enrolled. {failed[0].reason if failed else 'Give images.'}"
            )
        standard = part.calibrate()
        odd = np.array(standard.held_out) > _UNUSUAL * np.median(standard.held_out)
        return Enrolment(
            added=added,
            unchanged=unchanged,
            failed=failed,
            images=len(standard.sources),
            vouched=1 / (len(standard.sources) + 1),
            unusual=[standard.sources[at] for at in np.flatnonzero(odd)],
        )

    def mask(self, areas: Iterable[Iterable[float]] | ImageLike | None) -> None:
        """Ignore these boxes, or what is white in this image, from now on. None ignores nothing."""
        self._own.configure(mask=masks.stored_mask(areas, self._session))
        Part(self._own, self._model).calibrate()

    def inspect(
        self,
        image: ImageLike,
        template: ImageLike | None = None,
        *,
        unit: str | None = None,
        remember: bool = True,
    ) -> Inspection:
        """Judge one image. `unit` is the piece's serial number, by which growth is followed."""
        found = feeds.listed([image], self._session)
        if len(found) > 1 or (not isinstance(found[0], Failure) and found[0].is_footage()):
            raise RoverError(f"{describe(image)} is a folder or a video. Use `inspect_all`.")
        if isinstance(taken := next(feeds.shots_of(found, self._session, 1)), Failure):
            raise BadImage(taken.reason)
        return self._judge(unit, remember).inspect(taken, self._template(template, taken))

    def inspect_all(
        self,
        sources: ImageLike | Iterable[ImageLike],
        template: ImageLike | None = None,
        *,
        unit: str | None = None,
        remember: bool = True,
        fps: float = 1.0,
        progress: Progress | None = None,
    ) -> list[Inspection]:
        """Judge images, folders and videos. A folder of templates is matched by file name."""
        rate = checked_amount(fps, "fps") or 1.0
        judge = self._judge(unit, remember)
        found = feeds.listed(sources, self._session)
        results = []
        for taken in feeds.shots_of(found, self._session, rate, progress):
            try:
                if isinstance(taken, Failure):
                    raise BadImage(taken.reason)
                results.append(judge.inspect(taken, self._template(template, taken)))
            except BadImage as fault:
                name = taken.source if isinstance(taken, Failure) else taken.source.name
                results.append(Inspection(source=name, verdict="unreadable", reason=str(fault)))
        return results

    def _template(self, template: ImageLike | None, taken: feeds.Taken) -> feeds.Taken | None:
        if template is None:
            return None
        text, access = path_text(template), self._session.access
        if text and any(path.is_dir() for path in access.candidates(text)):
            stem = Path(taken.source.name).stem.casefold()
            files = [f for f in locate(text, access).iterdir() if f.stem.casefold() == stem]
            if len(files) != 1:
                raise BadImage(f"{text} holds {len(files)} templates called {stem}. Give it one.")
            template = files[0]
        return feeds.one_shot(template, self._session)

    def history(self, defect: Defect | int) -> History:
        """Earlier defects like this one, and whether it is growing."""
        return self._histories.of(defect)

    def label(self, defect: Defect | int, label: str) -> Defect:
        """Name a defect, or call it a "false alarm". Later inspections follow it at once."""
        name = " ".join(checked_text(label, "label").lower().replace("_", " ").split())
        found, mark = self._defects.one(defect)
        key = f"harmless:{found.id}"
        kind = DEFECT
        harmless = None
        if name.replace("-", " ") == FALSE_ALARM:
            kind = name = FALSE_ALARM
            shot = feeds.remembered_shot(found.source, self._session)
            part = Part(self._own, self._model)
            shot = shot.in_range(self._judge(None, False).part.sample_range())
            harmless = part.false_alarm(key, found.source, shot.image, shot.size, mark.box)
        # One transaction, so that a label and what it teaches agree, whoever else writes.
        with self._session.writing():
            found, mark = self._defects.one(found.id)  # refuses one that was forgotten meanwhile
            self._own.remove(exemplar.id for exemplar in self._own.exemplars(key))
            if harmless is not None:
                harmless.add_to(self._own)
            mark = replace(mark, kind=kind, label=name, details={**mark.details, LABELLED: True})
            self._defects.marks.revise(found.id, mark)
        return as_defect(mark, found.source, found)

    def report(
        self, results: Inspection | Iterable[Inspection], path: str | os.PathLike[str]
    ) -> Path:
        """Write one self-contained .html file, or a .csv file."""

        def history(defect: Defect) -> History | None:
            with suppress(RoverError):  # not remembered, or forgotten since
                return self.history(defect)
            return None

        listed = [results] if isinstance(results, Inspection) else list(results)
        return report_of(self._name, listed, history).save(path)
