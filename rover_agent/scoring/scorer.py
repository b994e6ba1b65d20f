"""A label folder to the memory's scores on it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from rover_agent.annotations.labels import LabelledImage, LabelSet
from rover_agent.annotations.reading import read_labels
from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import Failure, Progress
from rover_agent.language.phrasing import phrase
from rover_agent.language.structure import Description
from rover_agent.media.filenames import printable
from rover_agent.memory import (
    Filters,
    SearchOptions,
    Session,
    VisualMemory,
    not_examined,
    session_of,
)
from rover_agent.quoting import quoted
from rover_agent.scoring.matching import Matching, Truth, average_precision, matched
from rover_agent.scoring.mistakes import missed_boxes, worst, wrong_hits
from rover_agent.scoring.results import ClassScore, LabelScores, Mistake

# Box AP ranks this many hits of a class, or so many for each of its labelled boxes.
_LEAST_RANKED = 300
_RANKED_PER_BOX = 5


def score_labels(
    memory: VisualMemory,
    labels: str | os.PathLike[str],
    *,
    classes: Iterable[str] | str | None = None,
    progress: Progress | None = None,
) -> LabelScores:
    """Return how well `memory` finds the boxes of a COCO, YOLO or VOC folder by their names.

    The labelled images are remembered first, and `progress(done, total, source)` follows each.
    Only they are searched. What was taught counts, but not in the pictures it was taught from.
    `classes` scores only those.
    """
    session = session_of(memory)
    label_set = read_labels(labels, session.access)
    scorer = _Scorer(session, failed=list(label_set.failed))
    queries = scorer.queries(label_set, classes)
    scorer.remember(label_set.images, list(queries), progress)
    return scorer.scores(queries, printable(os.fsdecode(labels)))


class _Unscorable(Exception):
    """One class's fault, which the others survive."""


@dataclass
class _Scorer:
    session: Session
    failed: list[Failure]
    # By class and source.
    truths: dict[str, dict[str, Truth]] = field(default_factory=dict)
    sizes: dict[str, tuple[int, int]] = field(default_factory=dict)
    mistakes: list[Mistake] = field(default_factory=list)

    def queries(self, labels: LabelSet, wanted: Iterable[str] | str | None) -> dict[str, str]:
        """The words to search for, by the name of each class that has boxes."""
        typed = [wanted] if isinstance(wanted, str) else list(wanted or ())
        if not all(isinstance(name, str) for name in typed):
            raise RoverError(f"`classes` takes names; got {typed!r:.80}.")
        # A class that is known only by its number is searched for by the name that was typed.
        typed_as = {labels.name_like(name): name for name in typed}
        boxed = {note.name for image in labels.images for note in image.annotations}
        queries = {}
        for name in typed_as or labels.names:
            is_unnamed = not name or (name, name) in labels.numbered
            words = typed_as.get(name, "") if is_unnamed else name.replace("_", " ").strip()
            if name not in boxed:
                self._leave_class(name, "It has no boxes.")
            elif not words or (is_unnamed and words.isdigit()):
                self._leave_class(name, "It has no name. Put a classes.txt beside the labels.")
            else:
                queries[name] = words
        if not queries:
            raise self._nothing_scored()
        return queries

    def _leave_class(self, name: str, why: str) -> None:
        reason = f"The class {quoted(name)} was not scored. {why}"
        self.failed.append(Failure(source=name, reason=reason))

    def _nothing_scored(self) -> RoverError:
        reason = self.failed[-1].reason if self.failed else "The labels have no boxes."
        return RoverError(f"Nothing could be scored. {reason}")

    def remember(
        self, images: Sequence[LabelledImage], names: Sequence[str], progress: Progress | None
    ) -> None:
        """Remember the images, and put their labels in pixels."""
        report = self.session.remember([image.path for image in images], progress, read=False)
        self.failed += report.failed
        refused = {failure.source for failure in report.failed}
        self.truths = {name: {} for name in names}
        for image in images:
            scene = self.session.scene(image.path)
            if scene is None or scene.source in refused:
                continue
            try:
                if scene.frame is not None:
                    raise BadImage(f"{scene.source} is a video. Label stills from it.")
                size = self.session.picture_sizes([scene.id])[scene.id]
                own = {
                    name: Truth(image.boxes(name, size), image.ignored(name, size))
                    for name in names
                }
            except BadImage as fault:
                self.failed.append(Failure(source=scene.source, reason=str(fault)))
                continue
            self.sizes[scene.source] = size
            for name, truth in own.items():
                self.truths[name][scene.source] = truth
        self.session.ensure_examined(list(self.sizes), progress)

    def scores(self, queries: Mapping[str, str], labels: str) -> LabelScores:
        classes = []
        for name, words in queries.items() if self.sizes else ():
            try:
                classes.append(self._class_score(name, words))
            except _Unscorable as fault:
                self._leave_class(name, str(fault))
        if not classes:
            raise self._nothing_scored()
        sure_right = sum(one.sure_right for one in classes)
        return LabelScores(
            labels=labels,
            images=len(self.sizes),
            box_ap=fmean(one.box_ap for one in classes),
            sure_precision=_share(sure_right, sum(one.sure_hits for one in classes)),
            sure_recall=sure_right / sum(one.boxes for one in classes),
            classes=sorted(classes, key=lambda one: (one.box_ap, one.name)),
            mistakes=worst(self.mistakes, self.sizes, self.session),
            failed=self.failed,
        )

    def _class_score(self, name: str, words: str) -> ClassScore:
        description = self._description(words)
        taught_from = self.session.teacher.taught_from(words).intersection(self.sizes)
        truth = {
            source: own for source, own in self.truths[name].items() if source not in taught_from
        }
        boxes = sum(len(own.boxes) for own in truth.values())
        if not boxes and taught_from:
            raise _Unscorable("It was taught from these pictures. Score it on others.")
        if not boxes:
            raise _Unscorable("None of its boxes can be used.")
        filters = Filters(sources=tuple(truth))
        findings = self.session.search(description, SearchOptions(filters=filters))
        if findings.unexamined:
            raise _Unscorable(" ".join(not_examined(findings.unexamined)))
        listed = findings.hits
        weak_too = SearchOptions(max(_LEAST_RANKED, _RANKED_PER_BOX * boxes), 0.0, filters)
        ranking = matched(self.session.search(description, weak_too).hits, truth)
        sure = matched([hit for hit in listed if hit.sure], truth)
        self.mistakes += wrong_hits(name, sure, self.truths)
        self.mistakes += missed_boxes(name, matched(listed, truth))
        sure_right = sum(_outcomes(sure))
        return ClassScore(
            name=name,
            searched_as=phrase(description),
            unchecked=findings.unchecked,
            boxes=boxes,
            box_ap=average_precision(_outcomes(ranking), boxes),
            sure_hits=len(sure.judged),
            sure_right=sure_right,
            sure_precision=_share(sure_right, len(sure.judged)),
            sure_recall=sure_right / boxes,
            taught_from=len(taught_from),
        )

    def _description(self, words: str) -> Description:
        try:
            return self.session.description(words)
        except RoverError as fault:
            raise _Unscorable(str(fault)) from None


def _outcomes(matching: Matching) -> list[bool]:
    return [one.is_right for one in matching.judged]


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
