"""The public face of inspection."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import Failure, Progress
from rover_agent.inspection.batches import for_enrolling, for_inspecting
from rover_agent.inspection.defects import Defects
from rover_agent.inspection.feedback import Feedback
from rover_agent.inspection.history import Histories
from rover_agent.inspection.judging import HIGHEST_FALSE_ALARM_RATE, ShotGrader
from rover_agent.inspection.masks import stored_mask
from rover_agent.inspection.part import GOOD, EnrolledPart
from rover_agent.inspection.reporting import report_of
from rover_agent.inspection.results import Defect, Enrolment, History, Inspection
from rover_agent.inspection.shots import Shot, list_sources, one_shot, read_shots
from rover_agent.media.discovery import as_items
from rover_agent.media.sources import ImageLike, describe, locate, path_text
from rover_agent.memory import (
    PART,
    Session,
    VisualMemory,
    checked_amount,
    checked_text,
    matching_names,
    session_of,
)
from rover_agent.perception.hub import DEFAULT_SURFACE_MODEL, model_name
from rover_agent.perception.protocols import SurfaceModel

DEFAULT_FALSE_ALARM_RATE = 0.05


class Inspector:
    """Finds defects in the part called `name`, from good images of it or from a template.

    `false_alarm_rate` is the share of good parts that may be flagged. `model` is the name or folder
    of a DINOv2 checkpoint, or a `SurfaceModel`. It is loaded when it is first needed.
    """

    def __init__(
        self,
        memory: VisualMemory | Session,
        name: str,
        *,
        false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE,
        model: str | os.PathLike[str] | SurfaceModel = DEFAULT_SURFACE_MODEL,
    ) -> None:
        is_number = isinstance(false_alarm_rate, int | float)
        if not is_number or not 0 < false_alarm_rate <= HIGHEST_FALSE_ALARM_RATE:
            raise RoverError(
                f"`false_alarm_rate` is a share above 0 and up to {HIGHEST_FALSE_ALARM_RATE}; "
                f"got {false_alarm_rate!r}."
            )
        self._session = memory if isinstance(memory, Session) else session_of(memory)
        self._name = checked_text(name, "name")
        self._false_alarm_rate = false_alarm_rate
        self._given_model = model
        self._collection = self._session.collection(PART, self._name)
        self._defects = Defects(self._session.marks(f"{PART}:{self._name}"))
        self._histories = Histories(self._defects)

    @cached_property
    def _model(self) -> SurfaceModel:
        if not isinstance(self._given_model, str | os.PathLike):
            return self._given_model
        from rover_agent.perception.dino import shared_surface_model

        device = self._session.perceiver.device
        return shared_surface_model(model_name(self._given_model), device)

    def _own_part(self) -> EnrolledPart:
        return EnrolledPart(self._collection, self._model)

    def _part_with_good_images(self) -> EnrolledPart:
        """The part in the first readable namespace that has good images, else the caller's own."""
        for namespace in self._session.readable:
            collection = replace(self._collection, namespace=namespace)
            if collection.exemplars(GOOD):
                return EnrolledPart(collection, self._model)
        return self._own_part()

    def _feedback(self) -> Feedback:
        part = self._part_with_good_images()
        return Feedback(self._session, self._defects, part, self._own_part())

    def _grader(self, unit: str | None, remember: bool, has_template: bool) -> ShotGrader:
        if not has_template:
            self._feedback().adopt_old_labels()
        return ShotGrader(
            session=self._session,
            part=self._part_with_good_images(),
            own_part=self._own_part(),
            defects=self._defects,
            false_alarm_rate=self._false_alarm_rate,
            unit=None if unit is None else checked_text(str(unit), "unit"),
            remember=remember,
        )

    def enroll(
        self, sources: ImageLike | Iterable[ImageLike], *, progress: Progress | None = None
    ) -> Enrolment:
        """Add good images, folders of them, or videos (a frame a second) to the part.

        Returns what was added and what failed. Raises RoverError if no image could be used.
        """
        found = list_sources(sources, self._session)
        part = self._own_part()
        added = []
        unchanged = []
        failed = []
        batching = for_enrolling(part)
        for shot in read_shots(found, self._session, progress=progress, batching=batching):
            if isinstance(shot, Failure):
                failed.append(shot)
                continue
            shot = part.settle_range(shot)
            name = shot.source.name if shot.frame is None else f"{shot.source.name}/{shot.frame}"
            try:
                if part.add_good(name, shot.image, shot.patches):
                    added.append(name)
                else:
                    unchanged.append(name)
            except BadImage as fault:
                failed.append(Failure(source=name, reason=str(fault)))
        if not added and not unchanged:
            reason = failed[0].reason if failed else "Give images."
            raise RoverError(f"Nothing was enrolled. {reason}")
        baseline = part.calibrate()
        return Enrolment(
            added=added,
            unchanged=unchanged,
            failed=failed,
            images=len(baseline.sources),
            vouched=1 / (len(baseline.sources) + 1),
            unusual=baseline.unusual_sources(),
        )

    def unenroll(self, sources: ImageLike | Iterable[ImageLike]) -> list[str]:
        """Remove good images, folders, patterns or videos from the part. The files may be gone.

        Returns the names removed. If a source is not enrolled, raises RoverError and removes none.
        """
        names = {name for item in as_items(sources) for name in self._enrolled_names(item)}
        if not names:
            raise RoverError("Nothing was unenrolled. Give good images of the part.")
        with self._collection.writing():
            held = self._collection.exemplars(GOOD)
            self._collection.remove(good.id for good in held if good.source in names)
        self._own_part().calibrate()
        return sorted(names)

    def _enrolled_names(self, item: object) -> list[str]:
        """The caller's own good images that `item` names, or else the one with its pixels."""
        part = self._own_part()
        enrolled = {good.source for good in self._collection.exemplars(GOOD)}
        if names := matching_names(item, enrolled, self._session.access):
            return names
        with suppress(RoverError):  # no image
            shot = one_shot(item, self._session).in_range(part.sample_range())
            if name := part.enrolled_as(shot):
                return [name]
        raise RoverError(
            f"Nothing was unenrolled: {describe(item)} is not a good image of the part "
            f"{self._name} in this namespace."
        )

    def mask(self, areas: Iterable[Iterable[float]] | ImageLike | None) -> None:
        """Ignore these boxes, or what is white in this image, from now on. None ignores nothing."""
        self._collection.configure(mask=stored_mask(areas, self._session))
        self._own_part().calibrate()

    def inspect(
        self,
        image: ImageLike,
        template: ImageLike | None = None,
        *,
        unit: str | None = None,
        remember: bool = True,
    ) -> Inspection:
        """Return the verdict on one image, against `template` or else against the good images.

        `unit` is the piece's serial number, by which growth is followed. With `remember`, a
        defective image and its defects are stored. An unreadable image raises BadImage.
        """
        shot = self._only_shot(image, "Use `inspect_all`.")
        grader = self._grader(unit, remember, template is not None)
        return grader.inspect(shot, self._template_for(shot, template))

    def _only_shot(self, image: ImageLike, remedy: str) -> Shot:
        first, *others = list_sources([image], self._session)
        if others or (not isinstance(first, Failure) and first.is_footage()):
            raise RoverError(f"{describe(image)} is a folder or a video. {remedy}")
        shot = next(read_shots([first], self._session))
        if isinstance(shot, Failure):
            raise BadImage(shot.reason)
        return shot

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
        """Return a verdict on each image in `sources`, and on `fps` frames a second of each video.

        A folder of templates is matched by file name. A bad image gets the verdict "unreadable".
        """
        fps = checked_amount(fps, "fps") or 1.0
        grader = self._grader(unit, remember, template is not None)
        found = list_sources(sources, self._session)
        # Against a template, the surface model sees only the spots that are found.
        batching = for_inspecting(grader.part) if template is None else None
        results = []
        for shot in read_shots(found, self._session, fps, progress, batching):
            if isinstance(shot, Failure):
                results.append(_unreadable(shot.source, shot.reason))
                continue
            try:
                results.append(grader.inspect(shot, self._template_for(shot, template)))
            except BadImage as fault:
                results.append(_unreadable(shot.source.name, str(fault)))
        return results

    def _template_for(self, shot: Shot, template: ImageLike | None) -> Shot | None:
        """The template itself, or from a folder the one with the shot's file name."""
        if template is None:
            return None
        access = self._session.access
        text = path_text(template)
        if text and any(path.is_dir() for path in access.candidates(text)):
            stem = Path(shot.source.name).stem.casefold()
            folder = locate(text, access)
            files = [file for file in folder.iterdir() if file.stem.casefold() == stem]
            if len(files) != 1:
                raise BadImage(f"{text} holds {len(files)} templates called {stem}. Give it one.")
            template = files[0]
        return one_shot(template, self._session)

    def history(self, defect: Defect | int | str) -> History:
        """Return the earlier defects like this one, and whether it is growing."""
        return self._histories.of(defect)

    def label(self, defect: Defect | int | str, label: str) -> Defect:
        """Name a defect, or call it a "false alarm", and return it as it now is.

        Later inspections follow the label at once. A named defect is confirmed, as by `mark`.
        """
        return self._feedback().label(defect, label)

    def mark(
        self,
        image: ImageLike,
        boxes: Iterable[float] | Iterable[Iterable[float]],
        label: str | None = None,
    ) -> list[Defect]:
        """Confirm a defect in one box of an image, or in each of several, and return the defects.

        The image is remembered. Later inspections against good images find such defects more
        readily. Against a template, a mark only passes on its `label`. Raises RoverError, and
        stores no mark, if the image is a good one or a box is empty or outside it.
        """
        shot = self._only_shot(image, "Give the one image that the box is in.")
        return self._feedback().mark(shot, boxes, label)

    def marks(self) -> list[Defect]:
        """Return the defects that have been confirmed with `mark` or `label`."""
        return self._feedback().marks()

    def unmark(self, defect: Defect | int | str) -> Defect:
        """Take back a mark or a label with what it taught, and return the defect as it was."""
        return self._feedback().unmark(defect)

    def report(
        self, results: Inspection | Iterable[Inspection], path: str | os.PathLike[str]
    ) -> Path:
        """Write the results as one self-contained .html file or a .csv file. Returns its path."""

        def history(defect: Defect) -> History | None:
            with suppress(RoverError):  # not remembered, or forgotten since
                return self.history(defect)
            return None

        listed = [results] if isinstance(results, Inspection) else list(results)
        return report_of(self._name, listed, history).save(path)


def _unreadable(source: str, reason: str) -> Inspection:
    return Inspection(source=source, verdict="unreadable", reason=reason)
