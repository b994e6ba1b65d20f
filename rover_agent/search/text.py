"""Finding lines by what they say, and the objects that they are on."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rover_agent.evidence import Box, Evidence
from rover_agent.geometry import areas, box_area, gaps
from rover_agent.language.spelling import Closeness, Piece, Wanted, key_of
from rover_agent.perception.lines import in_reading_order
from rover_agent.store.records import Filters, StoredObject
from rover_agent.store.store import Store
from rover_agent.store.text_records import StoredLine

# Of a common word, only this many lines for each wanted hit are fetched at first.
_FETCHED_PER_HIT = 20
_WIDENING = 16
# A phrase of up to this many words may run over several lines.
_MOST_WRAPPED_WORDS = 30


@dataclass(frozen=True)
class LineScoring:
    """Tuned with benchmarks/text.py."""

    # From this confidence on, a line is surely read right.
    sure_confidence: float = 0.98
    # A line that has just the words that were asked for needs less, since that is no accident.
    sure_confidence_if_asked: float = 0.8
    # What a line's score loses if it has no confidence at all.
    doubt_weight: float = 0.1
    # The next line of a phrase is within this many line heights of the last.
    wrap_reach: float = 1.5


@dataclass(frozen=True)
class Carrying:
    """Which object a line is on. Tuned by eye, with benchmarks/text.py's photos."""

    # The share of the line that lies within the object's box.
    held_share: float = 0.75
    least_quality: float = 0.2
    # The smallest such object is taken, of those with this share of the best one's quality.
    share_of_best: float = 0.5


LINE_SCORING = LineScoring()
CARRYING = Carrying()
_SCORES = {
    Closeness.WHOLE_LINE: 1.0,
    Closeness.WHOLE_WORDS: 0.9,
    Closeness.PART_OF_WORD: 0.75,
    Closeness.LOOK_ALIKE: 0.65,
    Closeness.ONE_WRONG: 0.55,
}


class LineHit(NamedTuple):
    """A line that matches. For a phrase over several lines, the first, with all their text."""

    stored: StoredLine
    closeness: Closeness

    @property
    def score(self) -> float:
        doubt = 1 - self.stored.line.confidence
        return _SCORES[self.closeness] - LINE_SCORING.doubt_weight * doubt

    @property
    def is_sure(self) -> bool:
        is_clear = self.stored.line.confidence >= LINE_SCORING.sure_confidence_if_asked
        return is_clear and self.closeness >= Closeness.WHOLE_WORDS


@dataclass(frozen=True)
class TextSearch:
    """Searches the lines of some namespaces. Call it within one read transaction."""

    store: Store
    namespaces: Sequence[str]

    def find(
        self, text: str, filters: Filters, k: int | None = None, *, all_hits: bool = False
    ) -> list[LineHit]:
        """Return the best `k` lines, the exact ones first. A video gives each text once."""
        wanted = Wanted(text)
        hits: dict[object, LineHit] = {}
        if not wanted.key:
            return []
        for stage, best_left in self._stages(wanted, of_pictures(filters), k):
            for hit in stage:
                key = hit.stored.id if all_hits else _identity(hit.stored)
                if key not in hits or hit.score > hits[key].score:
                    hits[key] = hit
            if k is not None and sum(hit.closeness >= best_left for hit in hits.values()) >= k:
                break
        return sorted(hits.values(), key=lambda hit: (-hit.score, hit.stored.id))[:k]

    def _stages(
        self, wanted: Wanted, filters: Filters, k: int | None
    ) -> Iterator[tuple[Iterable[LineHit], Closeness]]:
        """Ever wider searches, each with the best closeness that a later one may still find."""
        limit = None if k is None else k * _FETCHED_PER_HIT
        for namespace in self.namespaces if limit else ():
            equal = self.store.lines.with_key(namespace, filters, wanted.key, limit)
            yield _matching(wanted, equal), Closeness.WHOLE_LINE
        for lines in self._widening(wanted.exact_pieces, filters, limit):
            yield _matching(wanted, lines), Closeness.WHOLE_WORDS
        yield self._wrapped(wanted, filters), Closeness.ONE_WRONG
        for lines in self._widening(wanted.forgiving_pieces, filters, limit):
            yield _matching(wanted, lines), Closeness.ONE_WRONG

    def _widening(
        self, pieces: Sequence[Piece], filters: Filters, limit: int | None
    ) -> Iterator[list[StoredLine]]:
        """The first lines with these pieces, and then more and more, until there are no more."""
        while True:
            yield (lines := self._candidates(pieces, filters, limit))
            if limit is None or len(lines) < limit:
                return
            limit *= _WIDENING

    def _candidates(
        self, pieces: Sequence[Piece], filters: Filters, limit: int | None = None
    ) -> list[StoredLine]:
        with_pieces = self.store.lines.with_pieces
        return [
            one for name in self.namespaces for one in with_pieces(name, filters, pieces, limit)
        ]

    def _wrapped(self, wanted: Wanted, filters: Filters) -> Iterator[LineHit]:
        """Phrases whose words are in several lines, each next to the one before."""
        words = [word for word in wanted.text.split() if key_of(word)]
        if not 2 <= len(words) <= _MOST_WRAPPED_WORDS:
            return
        # The longest word is likely to be the rarest.
        keys = [key_of(word) for word in words]
        at = max(range(len(keys)), key=lambda at: len(keys[at]))
        before = "".join(keys[:at])
        after = "".join(keys[at + 1 :])
        found = self._candidates([Piece(keys[at])], filters)
        frame_ids = {
            one.frame_id for one in found if _may_be_part(one.key, before, keys[at], after)
        }
        for lines in _by_frame(self.store.lines.in_frames(frame_ids) if frame_ids else ()).values():
            if chain := _chain(words, [], lines):
                joined = _joined([hit.stored for hit in chain])
                closeness = min(Closeness.WHOLE_WORDS, *(hit.closeness for hit in chain))
                yield LineHit(joined, closeness)

    def listed(self, filters: Filters, limit: int | None = None) -> list[StoredLine]:
        """Return the lines that the filters keep, picture by picture, in reading order."""
        within = self.store.lines.within
        kept = of_pictures(filters)
        found = [line for name in self.namespaces for line in within(name, kept, limit)]
        ordered = [
            stored
            for _, lines in sorted(_by_frame(found).items())
            for stored in in_reading_order(lines, lambda stored: stored.line.box)
        ]
        return ordered[:limit]

    def unread_count(self, filters: Filters) -> int:
        """Return how many of the pictures that the filters keep have not been read."""
        count = self.store.lines.unread_count
        return sum(count(namespace, of_pictures(filters)) for namespace in self.namespaces)

    def unread_frames(self, filters: Filters) -> list[int]:
        if not self.unread_count(filters):
            return []
        unread = self.store.lines.unread
        return [one.id for name in self.namespaces for one in unread(name, of_pictures(filters))]

    def objects(self, lines: Sequence[StoredLine]) -> dict[int, StoredObject]:
        """Return the lines as objects, by id."""
        if not lines or (space := self.store.spaces.active()) is None:
            return {}
        held = self.store.lines.as_objects(self.namespaces, space, [one.id for one in lines])
        by_id = {found.id: found for found in held}
        # A phrase over several lines has more to it than its first line.
        return {
            stored.id: replace(
                by_id[stored.id],
                text=stored.line.text,
                percept=replace(by_id[stored.id].percept, box=stored.line.box),
            )
            for stored in lines
        }

    def evidence(self, lines: Sequence[StoredLine]) -> list[Evidence]:
        """Return the lines as they were read, each as sure as its reading."""
        objects = self.objects(lines)
        carriers = self.carriers(objects.values())
        hits = []
        for stored in lines:
            confidence = stored.line.confidence
            hit = objects[stored.id].evidence(confidence)
            is_sure = confidence >= LINE_SCORING.sure_confidence
            hits.append(hit.model_copy(update={"sure": is_sure, "on": carriers.get(hit.id)}))
        return hits

    def carriers(self, lines: Iterable[StoredObject]) -> dict[int, Evidence]:
        """Return the object that each line is on, by the line's id. Some are on none."""
        wanted = list(lines)
        if not wanted or (space := self.store.spaces.active()) is None:
            return {}
        rows = defaultdict(list)
        frame_ids = {line.frame_id for line in wanted}
        for row in self.store.objects.boxes_in(frame_ids, CARRYING.least_quality):
            rows[row.frame_id].append(row)
        chosen = {}
        for line in wanted:
            holding = [
                row for row in rows[line.frame_id] if holds(Box(*row[-4:]), line.percept.box)
            ]
            if holding:
                least = CARRYING.share_of_best * max(row.quality for row in holding)
                clear = [row for row in holding if row.quality >= least]
                sizes = areas(np.array([row[-4:] for row in clear], np.float32))
                chosen[line.id] = clear[int(sizes.argmin())].id
        held = self.store.objects.get(self.namespaces, space, chosen.values())
        hits = {found.id: found.evidence(found.percept.quality) for found in held}
        return {line_id: hits[object_id] for line_id, object_id in chosen.items()}


def holds(box: Box, line: Box) -> bool:
    """Return whether a line lies on the object in `box`."""
    width = min(box.x1, line.x1) - max(box.x0, line.x0)
    height = min(box.y1, line.y1) - max(box.y0, line.y0)
    area = box_area(line)
    return width > 0 and height > 0 and width * height >= CARRYING.held_share * area


def of_pictures(filters: Filters) -> Filters:
    """Return the filters without those that only an object can meet."""
    return replace(filters, object_ids=None, labels=None, entities=None, tracked_only=False)


def once_in_a_video(lines: Sequence[StoredLine]) -> list[StoredLine]:
    """Return the lines, with only the clearest reading of each text in a video."""
    clearest_last = sorted(lines, key=lambda stored: (stored.line.confidence, -stored.id))
    kept = {_identity(stored): stored.id for stored in clearest_last}
    return [stored for stored in lines if kept[_identity(stored)] == stored.id]


def _identity(stored: StoredLine) -> object:
    return stored.id if stored.video is None else (stored.video, stored.key)


def _matching(wanted: Wanted, lines: Iterable[StoredLine]) -> Iterator[LineHit]:
    for stored in lines:
        if closeness := wanted.closeness(stored.line.text, stored.key, is_code=stored.line.is_code):
            yield LineHit(stored, closeness)


def _by_frame(lines: Iterable[StoredLine]) -> dict[int, list[StoredLine]]:
    frames = defaultdict(list)
    for stored in lines:
        frames[stored.frame_id].append(stored)
    return frames


def _may_be_part(key: str, before: str, word: str, after: str) -> bool:
    """Whether a line breaks off within the phrase, and up to there agrees with it around `word`."""
    left, _, right = key.partition(word)
    agrees_before = left.endswith(before) or before.endswith(left)
    agrees_after = right.startswith(after) or after.startswith(right)
    return agrees_before and agrees_after and (len(left) < len(before) or len(right) < len(after))


def _chain(words: list[str], chain: list[LineHit], lines: list[StoredLine]) -> list[LineHit] | None:
    """`chain`, continued by further lines that together hold the `words`, or None."""
    if not words:
        return chain
    used = {hit.stored.id for hit in chain}
    following = [
        stored
        for stored in lines
        if stored.id not in used and (not chain or _follows(stored, chain[-1].stored))
    ]
    # All the words in one line would have been found already.
    for count in range(len(words) - (not chain), 0, -1):
        for hit in _matching(Wanted(" ".join(words[:count])), following):
            if whole := _chain(words[count:], [*chain, hit], lines):
                return whole
            if chain:  # only a phrase's start is tried in several places, which bounds the work
                return None
    return None


def _follows(later: StoredLine, earlier: StoredLine) -> bool:
    first = earlier.line.box
    second = later.line.box
    height = max(first.y1 - first.y0, second.y1 - second.y0)
    gap = gaps(np.array([first], np.float32), np.array([second], np.float32)).item()
    is_below = second.y0 + second.y1 > first.y0 + first.y1 + height / 2
    is_to_the_right = second.x0 > first.x0 and second.y1 > first.y0
    return gap <= LINE_SCORING.wrap_reach * height and (is_below or is_to_the_right)


def _joined(lines: Sequence[StoredLine]) -> StoredLine:
    corners = np.array([stored.line.box for stored in lines])
    line = lines[0].line._replace(
        text=" ".join(stored.line.text for stored in lines),
        box=Box(*corners[:, :2].min(axis=0).tolist(), *corners[:, 2:].max(axis=0).tolist()),
        confidence=min(stored.line.confidence for stored in lines),
    )
    return lines[0]._replace(key="".join(stored.key for stored in lines), line=line)
