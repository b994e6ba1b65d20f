"""How evidence is put into words for the model. Names are quoted, so that they stay data."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from rover_agent.answering.wording import absence, further_doubts
from rover_agent.evidence import (
    Answer,
    Appearance,
    Box,
    Evidence,
    InventoryEntry,
    Move,
    WorkingEntry,
)
from rover_agent.memory import Findings, Grounding
from rover_agent.perception.lines import CODE_LABEL, TEXT_LABEL
from rover_agent.quoting import as_data, on_one_line, quoted
from rover_agent.tools.wording import clock, counted, listed, rounded

_PLACES = (
    ("top left", "top", "top right"),
    ("left", "centre", "right"),
    ("bottom left", "bottom", "bottom right"),
)
# A box with this share of the picture's area has no place within it.
_WHOLE_SHARE = 0.9
_WORDED_MISSES = 3


def place(box: Box, size: tuple[int, int]) -> str:
    """Which ninth of the picture holds the box's middle, such as "top left"."""
    width, height = size
    if (box.x1 - box.x0) * (box.y1 - box.y0) >= _WHOLE_SHARE * width * height:
        return "whole picture"
    column = _third((box.x0 + box.x1) / 2, width)
    row = _third((box.y0 + box.y1) / 2, height)
    return _PLACES[row][column]


def _third(position: float, extent: int) -> int:
    return max(0, min(2, int(3 * position / extent)))


@dataclass(frozen=True)
class EvidenceWording:
    """The lines of one reply.

    Where a method takes `searched`, it says that a search has judged the hits. Other evidence is
    not `sure` either, but nothing was claimed of it, so it is not called unsure.
    """

    # From a source's name to what the model is shown.
    path: Callable[[str], str]
    # The size of each hit's picture, by the hit's id.
    sizes: Mapping[int, tuple[int, int]]
    # The colours that are sure, by the hit's id.
    colours: Mapping[int, str] = field(default_factory=dict)
    # The ids of the hits that are only thought to be their entity.
    weakly_linked: Collection[int] = ()

    def _identity(self, hit: Evidence) -> str:
        text = ""
        if hit.entity:
            text += f", {hit.entity}"
        if hit.name:
            hedge = "perhaps the one " if hit.id in self.weakly_linked else ""
            text += f", {hedge}named {quoted(hit.name)}"
        if hit.gps:
            text += f", GPS {hit.gps}"
        return text

    def _traits(self, hit: Evidence) -> list[str]:
        """What a glance at the hit would tell, in a word or two each."""
        traits = []
        if hit.id in self.sizes:
            traits.append(place(hit.box, self.sizes[hit.id]))
        if hit.id in self.colours:
            traits.append(self.colours[hit.id])
        return traits

    def _picture(self, hit: Evidence) -> str:
        return f"{quoted(self.path(hit.source))}{_moment(hit)}"

    def subject(self, hit: Evidence, *, searched: bool) -> str:
        """Which object is meant, for a sentence about it."""
        return f"#{hit.id}{_doubts(hit, searched)} {quoted(hit.label)} in {self._picture(hit)}"

    def thing(self, hit: Evidence) -> str:
        """A line for a list whose heading names the source."""
        subject = f"#{hit.id}{_doubts(hit, True)} {quoted(hit.label)}"
        name = f"{subject}{self._identity(hit)}{_moment(hit)}"
        return ", ".join([name, *self._traits(hit), f"box {rounded(hit.box)}"])

    def move(self, move: Move) -> str:
        after = move.after
        now = [f"#{after.id}{_doubts(after, True)}", *self._traits(after)]
        return f"{self.thing(move.before)}; now {', '.join(now)}, box {rounded(after.box)}"

    def kind(self, kind: InventoryEntry) -> str:
        unsure = kind.count - kind.sure_count
        doubt = f" ({unsure:,} unsure)" if unsure else ""
        sources = counted(len({hit.source for hit in kind.evidence}), "source")
        clearest = kind.evidence[0]
        distinct = f"; different ones: {kind.distinct.in_words()}" if kind.distinct else ""
        return (
            f"{quoted(kind.name)}: {kind.count:,}{doubt} in {sources}, "
            f"such as #{clearest.id} in {self._picture(clearest)}{distinct}"
        )

    def sighting(self, hit: Evidence, *, searched: bool) -> str:
        parts = [
            f"#{hit.id}{_doubts(hit, searched)} in {self._picture(hit)}",
            *self._traits(hit),
            f"box {rounded(hit.box)} score {hit.score:.2f}",
            self._content(hit),
        ]
        return ", ".join(parts)

    def line(self, hit: Evidence) -> str:
        """A line of text or a barcode, for a list whose heading names the source."""
        subject = f"#{hit.id}{_doubts(hit, True)} {self._content(hit)}{_moment(hit)}"
        return ", ".join([subject, *self._traits(hit), f"box {rounded(hit.box)}"])

    def _content(self, hit: Evidence) -> str:
        """What a picture says is quoted, so that it stays data."""
        looks = f"looks like {quoted(hit.label)}{self._identity(hit)}"
        if hit.text is None:
            return looks
        if hit.label not in (TEXT_LABEL, CODE_LABEL):
            return f"{looks}, says {quoted(hit.text)}"
        if hit.on is None:
            return f"{hit.label} {quoted(hit.text)}"
        return f"{hit.label} {quoted(hit.text)} on #{hit.on.id}, which {self._content(hit.on)}"

    def appearance(self, seen: Appearance, route: str = "", *, searched: bool) -> str:
        """A track's `route` takes the place of the traits of its one view."""
        hit = seen.evidence
        span = "" if seen.start is None else f" from {seen.start:.1f} s to {seen.end:.1f} s"
        link = "" if seen.link_score is None else f", linked with score {seen.link_score:.2f}"
        subject = f"#{hit.id}{_doubts(hit, searched)} {quoted(seen.label)}"
        subject += f"{self._identity(hit)}{link}"
        parts = [clock(seen.first_seen), f"in {quoted(self.path(seen.source))}{span}"]
        parts += [route] if route else self._traits(hit)
        if hit.text is not None:
            parts.append(f"says {quoted(hit.text)}")
        return f"{subject}: {', '.join(parts)}"

    def found(self, entries: Sequence[WorkingEntry], k: int | None, *, searched: bool) -> str:
        """A heading and a line for each entry. `k` is the limit that the search had, if any."""
        first = entries[0]
        more = " (there may be more: raise k)" if len(entries) == k else ""
        heading = f"Step {first.step}, {quoted(first.question)}: {len(entries)} found{more}."
        return "\n".join([heading, *(self._record(entry, searched) for entry in entries)])

    def not_seen(self, question: str, scope: str, findings: Findings) -> str:
        """What was not seen, what was seen in its place, and which words played no part."""
        within = f" in {scope}" if scope else ""
        sentences = [f"{absence(findings.unexamined)}: nothing{within} matches {quoted(question)}."]
        for hit, seen in findings.misses[:_WORDED_MISSES]:
            sentences.append(f"There is {on_one_line(seen)}, in {self._picture(hit)} (#{hit.id}).")
        return " ".join(sentences) + _not_checked(findings.unchecked)

    def answered(self, answer: Answer, entries: Sequence[WorkingEntry], *, searched: bool) -> str:
        doubts = "".join(f" {sentence}" for sentence in further_doubts(answer))
        if not entries and answer.kind == "computed":
            return on_one_line(answer.text) + doubts
        heading = f"Answer ({answer.kind}): {as_data(answer.text)}{doubts}"
        return "\n".join([heading, *(self._record(entry, searched) for entry in entries)])

    def history(
        self, entries: Sequence[WorkingEntry], groundings: Sequence[Grounding], left_out: int
    ) -> str:
        """`groundings` are those of the entries, which alone know if a search judged them."""
        if not entries:
            return "No evidence has been found in this conversation yet."
        lines = []
        if left_out:
            lines.append(f"({left_out} earlier entries are left out; give `query` to narrow.)")
        for entry, grounding in zip(entries, groundings, strict=True):
            sighting = self.sighting(entry.evidence, searched=grounding.sure is not None)
            lines.append(f"Step {entry.step}, {quoted(entry.question)}: {sighting}")
        return "\n".join(lines)

    def _record(self, entry: WorkingEntry, searched: bool) -> str:
        parts = [self.sighting(entry.evidence, searched=searched)]
        if entry.surroundings:
            parts.append(f"around it: {', '.join(map(quoted, entry.surroundings))}")
        links = []
        for link in entry.related:
            other = link.evidence
            links.append(f"#{other.id} {quoted(other.label)} (step {link.step}, {link.relation})")
        if links:
            parts.append(f"earlier: {', '.join(links)}")
        return "; ".join(parts)


def _moment(hit: Evidence) -> str:
    return "" if hit.time is None else f" at {hit.time:.1f} s"


def _not_checked(words: Sequence[str]) -> str:
    """A sentence to follow another."""
    return f" Not checked: {listed(words)}." if words else ""


def _doubts(hit: Evidence, searched: bool) -> str:
    doubts = []
    if searched and not hit.sure:
        doubts.append("unsure")
    if hit.unchecked:
        doubts.append(f"not checked: {', '.join(map(quoted, hit.unchecked))}")
    return f" ({'; '.join(doubts)})" if doubts else ""
