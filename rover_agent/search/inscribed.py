"""Finding things by what is printed on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from rover_agent.geometry import box_area
from rover_agent.language.inscriptions import is_code, is_sign
from rover_agent.language.phrasing import phrase, singular, text_phrase, with_article
from rover_agent.language.structure import Description
from rover_agent.search.matches import Check, Match
from rover_agent.search.merging import Hit, one_per_object
from rover_agent.search.ranking import SearchOptions
from rover_agent.search.text import LineHit, TextSearch, holds, of_pictures

# What the score is multiplied by, of an object whose picture has not been read...
_UNREAD_WEIGHT = 0.3
# ...of one that lacks the text, and of a line that is not on the thing.
_FAILED_WEIGHT = 0.05
# That of a line which stands for its sign.
_STAND_IN_WEIGHT = 0.8


@dataclass(frozen=True)
class InscribedSearch:
    texts: TextSearch
    # Finds the thing by its name alone.
    named: Callable[[SearchOptions], list[Match]]

    def lines(self, text: str, options: SearchOptions) -> list[Match]:
        """Return the lines themselves, best first."""
        hits = self.texts.find(text, options.filters, options.k, all_hits=options.all_hits)
        return self._as_matches(hits)

    def _as_matches(self, hits: Sequence[LineHit]) -> list[Match]:
        objects = self.texts.objects([hit.stored for hit in hits])
        return [
            Match(objects[hit.stored.id], hit.score, hit.is_sure, text=hit.stored.line.text)
            for hit in hits
        ]

    def things(
        self, description: Description, options: SearchOptions
    ) -> tuple[list[Match], list[Match]]:
        """Return the things, checked for their text, and the lines that are on none of them."""
        text = description.text
        assert text is not None
        hits = self.texts.find(text, options.filters, all_hits=True)
        if is_code(description.thing):
            codes = self._as_matches([hit for hit in hits if hit.stored.line.is_code])
            # A code has no vector to check any other part by.
            is_just_named = description == Description(description.thing, text=text)
            if is_just_named and options.filters == of_pictures(options.filters):
                return [], codes if options.all_hits else _once_in_a_video(codes)
        candidates = self._in_frames({hit.stored.frame_id for hit in hits}, options)
        said: dict[int, LineHit] = {}
        stray = []
        for hit in hits:
            if (carrier := _carrier(hit, candidates)) is None:
                stray.append(hit)
            else:
                said.setdefault(carrier.found.id, hit)
        matches = [_checked(match, said.get(match.found.id), text) for match in candidates]
        unknown = Check(_UNREAD_WEIGHT, holds=True, sure=False)
        matches += [
            replace(match.after(text_phrase(text), unknown), unchecked=(text_phrase(text),))
            for match in self._in_frames(set(self.texts.unread_frames(options.filters)), options)
            if description.thing and match.is_instance and match.found.id not in said
        ]
        matches = list({match.found.id: match for match in matches}.values())
        may_stand_in = options.filters == of_pictures(options.filters)
        lines = [_stray(line, description, may_stand_in) for line in self._as_matches(stray)]
        if not options.all_hits:
            return _once_in_a_video(matches), _once_in_a_video(lines)
        return matches, lines

    def _in_frames(self, frame_ids: set[int], options: SearchOptions) -> list[Match]:
        """With every view of a track, since only one of them may show the text."""
        if not frame_ids:
            return []
        filters = replace(options.filters, frame_ids=tuple(frame_ids))
        return self.named(replace(options, filters=filters, all_hits=True))


def _carrier(hit: LineHit, candidates: Sequence[Match]) -> Match | None:
    """The smallest clear object that holds the line, or else the best of the faint ones."""
    holding = [
        match
        for match in candidates
        if match.found.frame_id == hit.stored.frame_id
        and holds(match.found.percept.box, hit.stored.line.box)
    ]
    clear = [match for match in holding if match.is_instance]
    return min(clear, key=_area) if clear else next(iter(holding), None)


def _area(match: Match) -> float:
    return box_area(match.found.percept.box)


def _checked(match: Match, hit: LineHit | None, text: str) -> Match:
    saying = text_phrase(text)
    if hit is None:
        # A reader misses too much for this to be sure.
        return match.after(saying, Check(_FAILED_WEIGHT, False, False, f"not {saying}"))
    checked = match.after(saying, Check(hit.score, holds=True, sure=hit.is_sure))
    # The text singles it out, however faint it is beside others of its kind.
    return replace(checked, text=hit.stored.line.text, is_instance=True)


def _stray(line: Match, description: Description, may_stand_in: bool) -> Match:
    """A sign is often missed as an object. Its text then stands for it, but not surely."""
    thing = description.thing
    is_just_named = description == Description(thing, text=description.text)
    if may_stand_in and is_just_named and is_sign(thing):
        return replace(line.after(thing, Check(_STAND_IN_WEIGHT, True, False)), unchecked=(thing,))
    wanted = with_article(singular(phrase(Description(thing))))
    return line.after(thing, Check(_FAILED_WEIGHT, False, False, f"not seen to be on {wanted}"))


def _once_in_a_video(matches: Sequence[Match]) -> list[Match]:
    by_id = {match.found.id: match for match in matches}
    best_first = sorted(matches, key=lambda match: -match.score)
    kept = one_per_object([Hit(match.found, match.score) for match in best_first])
    return [by_id[hit.found.id] for hit in kept]
