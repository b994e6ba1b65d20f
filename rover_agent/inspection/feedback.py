"""What a person says about defects: marks, labels, and taking them back."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from rover_agent.errors import RoverError
from rover_agent.evidence import Box, checked_box
from rover_agent.geometry import inside
from rover_agent.inspection.confirmed import Confirmed, ReadShot, confirmed_in
from rover_agent.inspection.defects import (
    DEFECT,
    DRAWN,
    FALSE_ALARM,
    LABELLED,
    WITHDRAWN,
    Defects,
    as_defect,
    defect_number,
    drawn_mark,
)
from rover_agent.inspection.learning import LEARNING
from rover_agent.inspection.part import GOOD, HARMLESS, EnrolledPart, PreparedExemplar
from rover_agent.inspection.results import Defect
from rover_agent.inspection.shots import Shot, remembered_shot
from rover_agent.media.discovery import as_items
from rover_agent.memory import Session, checked_text

_log = logging.getLogger("rover_agent")

_MOST_BOXES = 50
# A box with more than this share of it inside a false alarm contradicts that.
_SAME_SPOT_SHARE = 0.5


@dataclass(frozen=True)
class Feedback:
    """Changes a defect and what it teaches in one transaction, whoever else writes."""

    session: Session
    defects: Defects
    # Holds the good images, and may be in a shared namespace.
    part: EnrolledPart
    own_part: EnrolledPart

    def mark(self, shot: Shot, boxes: object, label: str | None) -> list[Defect]:
        """Confirm a defect in each box. If one box is refused, none is stored."""
        name = None if label is None else _tidy(label)
        if name == FALSE_ALARM:
            raise RoverError("A mark is a defect. To dismiss a spot, `label` it a false alarm.")
        checked = _checked_boxes(boxes, shot.size)
        shot = shot.in_range(self.part.sample_range())
        source = shot.source.name
        self._refuse_if_good(shot)
        if not shot.source.is_remembered:
            self.session.remember_photo(shot.source, tiling=False)
        elif self.session.own_record(source) is None:
            raise RoverError(f"{source} is in a shared namespace. Give the image itself.")
        self._refuse_false_alarms(source, checked)

        read = ReadShot.of(shot, self.own_part)
        marks = [drawn_mark(box, shot, self.own_part.model) for box in checked]
        ids = self.defects.marks.put(source, shot.image, shot.size, marks)
        marked = []
        with self.session.writing():
            for defect_id, box in zip(ids, checked, strict=True):
                defect = self._settle(defect_id, name, read.defect(defect_id, box))
                marked.append(defect.model_copy(update={"box": box}))
        if not self.part.collection.exemplars(GOOD):
            _log.warning(
                "The part %r has no good images yet. Check its name, or enrol some.",
                self.part.collection.name,
            )
        return marked

    def _refuse_if_good(self, shot: Shot) -> None:
        if good := self.part.enrolled_as(shot):
            raise RoverError(
                f"{shot.source.name} is enrolled as a good image ({good}), so it cannot have a "
                "defect. Unenroll it first."
            )

    def _refuse_false_alarms(self, source: str, boxes: Sequence[Box]) -> None:
        for stored, mark in self.defects.marks.read(source):
            shares = inside(np.array(boxes, np.float32), np.array([mark.box], np.float32))
            if mark.kind == FALSE_ALARM and shares.max() > _SAME_SPOT_SHARE:
                raise RoverError(
                    f"That spot is #{stored.id}, which is labelled a false alarm. "
                    "Give it another label, or unmark it first."
                )

    def label(self, defect: object, label: str) -> Defect:
        """Confirm a remembered defect under this name, or dismiss it as a false alarm."""
        name = _tidy(label)
        stored, mark = self.defects.one(defect)
        if name == FALSE_ALARM:
            shot = self._remembered(stored.source)
            key = f"{HARMLESS}:{stored.id}"
            lesson = self.own_part.false_alarm(key, stored.source, shot, mark.box)
        else:
            read = ReadShot.of(self._remembered(stored.source), self.own_part)
            drawn = self._confirmed().get(stored.id)
            lesson = read.defect(stored.id, drawn.box if drawn else mark.box)
        with self.session.writing():
            return self._settle(stored.id, name, lesson)

    def _remembered(self, source: str) -> Shot:
        return remembered_shot(source, self.session).in_range(self.part.sample_range())

    def _settle(self, defect_id: int, name: str | None, lesson: PreparedExemplar) -> Defect:
        """Within a transaction. Without a name, the defect keeps the one it has."""
        stored, mark = self.defects.one(defect_id)  # refuses one that was forgotten meanwhile
        self._unlearn(defect_id)
        lesson.add_to(self.own_part.collection)
        mark = replace(
            mark,
            kind=FALSE_ALARM if name == FALSE_ALARM else DEFECT,
            label=name or mark.label,
            details={**mark.details, LABELLED: True},
        )
        self.defects.marks.revise(defect_id, mark)
        return as_defect(mark, stored.source, stored)

    def _unlearn(self, defect_id: int) -> None:
        collection = self.own_part.collection
        taught = collection.exemplars(f"{HARMLESS}:{defect_id}")
        if confirmed := self._confirmed().get(defect_id):
            taught.append(confirmed.exemplar)
        collection.remove(exemplar.id for exemplar in taught)

    def _confirmed(self) -> dict[int, Confirmed]:
        return {one.defect_id: one for one in confirmed_in(self.own_part.collection)}

    def marks(self) -> list[Defect]:
        """The confirmed defects, in the order in which they were first seen."""
        with self.defects.marks.reading():
            labelled = self.defects.marks.flagged(LABELLED)
            confirmed = self._confirmed()
        listed = {
            stored.id: as_defect(mark, stored.source, stored)
            for stored, mark in labelled
            if mark.kind == DEFECT
        }
        for defect_id, one in confirmed.items():
            defect = listed.get(defect_id) or _outlasting(one)
            listed[defect_id] = defect.model_copy(update={"box": one.box})
        return [listed[defect_id] for defect_id in sorted(listed)]

    def unmark(self, defect: object) -> Defect:
        """Take back a mark or a label, and return the defect as it was."""
        with self.session.writing():
            number = defect_number(defect)
            confirmed = self._confirmed().get(number) if number else None
            if confirmed and not self.defects.marks.with_ids([confirmed.defect_id]):
                self._unlearn(confirmed.defect_id)
                return _outlasting(confirmed)
            stored, mark = self.defects.one(defect)
            if not mark.details.get(LABELLED):
                raise RoverError(
                    f"#{stored.id} has no mark or label to take back. "
                    'To dismiss it, label it a "false alarm".'
                )
            self._unlearn(stored.id)
            # Ids stay valid, so a drawn box is kept, as something that is no defect.
            kind = WITHDRAWN if mark.details.get(DRAWN) else DEFECT
            details = {**mark.details, LABELLED: False}
            self.defects.marks.revise(
                stored.id, replace(mark, kind=kind, label=kind, details=details)
            )
        return as_defect(mark, stored.source, stored)

    def adopt_old_labels(self) -> None:
        """Learn from the defects that were labelled by a release which kept no exemplar of them."""
        if self.session.is_read_only:
            return
        with self.defects.marks.reading():
            labelled = self.defects.marks.flagged(LABELLED)
            confirmed = self._confirmed()
        named = [(stored, mark) for stored, mark in labelled if mark.kind == DEFECT]
        for stored, mark in named[-LEARNING.most_defects :]:
            if stored.id in confirmed:
                continue
            with suppress(RoverError):  # forgotten meanwhile
                read = ReadShot.of(self._remembered(stored.source), self.own_part)
                with self.session.writing():
                    _, current = self.defects.one(stored.id)
                    if current.kind == DEFECT and current.details.get(LABELLED):
                        self._settle(stored.id, None, read.defect(stored.id, mark.box))


def _outlasting(confirmed: Confirmed) -> Defect:
    """A defect whose file has been remembered again with other pixels. It still teaches."""
    left, top, right, bottom = confirmed.box
    width, height = confirmed.size
    return Defect(
        id=confirmed.defect_id,
        source=confirmed.exemplar.source,
        box=confirmed.box,
        score=1.0,
        label=DEFECT,
        area=(right - left) * (bottom - top) / (width * height),
    )


def _tidy(label: str) -> str:
    name = " ".join(checked_text(label, "label").lower().replace("_", " ").split())
    return FALSE_ALARM if name.replace("-", " ") == FALSE_ALARM else name


def _checked_boxes(boxes: object, size: tuple[int, int]) -> list[Box]:
    """One box or several, clipped to an image of `size`, each once."""
    given = boxes.tolist() if isinstance(boxes, np.ndarray) else boxes
    listed = [] if given is None else list(as_items(given))
    if not listed:
        raise RoverError("Give the defect's box, in pixels, as x0, y0, x1, y1.")
    if isinstance(listed[0], Real):
        listed = [listed]
    if len(listed) > _MOST_BOXES:
        raise RoverError(f"An image takes up to {_MOST_BOXES} boxes at once; got {len(listed):,}.")
    checked = []
    for corners in listed:
        if isinstance(corners, str) or not isinstance(corners, Iterable):
            raise RoverError(f"A box is four numbers, x0, y0, x1, y1; got {corners!r:.80}.")
        box = checked_box(corners, size)
        if min(box.x1 - box.x0, box.y1 - box.y0) < 1 or max(box) <= 1:
            raise RoverError(
                f"The box {list(box)} is a pixel across or less. Give its corners in pixels, "
                "not as shares of the image."
            )
        checked.append(box)
    return list(dict.fromkeys(checked))
