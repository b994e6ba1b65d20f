"""Reads what follows a name: places, relations, clothing and the rest, one part at a time."""

from dataclasses import dataclass, replace
from typing import cast

from rover_agent.language.attachment import belongs_to_other, can_be_other
from rover_agent.language.clothing import read_clothing
from rover_agent.language.draft import Candidate, Draft
from rover_agent.language.inflection import head_word, is_person, singular
from rover_agent.language.leftovers import read_aside, read_leftover
from rover_agent.language.links import list_goes_on, skip_closing_word
from rover_agent.language.names import STATIONS
from rover_agent.language.noun_phrases import (
    CHECKABLE_QUALITIES,
    peek_noun_phrase,
    read_noun_phrase,
    read_qualities,
)
from rover_agent.language.places import ORDER_OF_DISTANCE, ORDER_OF_PLACE, peek_place, read_place
from rover_agent.language.reader import Reader
from rover_agent.language.structure import Description, Order, Pick, Relation, RelationKind
from rover_agent.language.tokens import Token
from rover_agent.language.words import POSTURES, Role

# How far others may nest, as in "a dog next to a man with a bag with a strap". Each level
# multiplies the readings to try.
_DEEPEST = 3
_VIEWERS = ("us", "me", "you", "camera", "viewer", "cam", "photographer")
_NEGATIVE_RELATIONS = {"without": "with", "far from": "near"}
# A thing is never its own other, so these words need no check.
_ANOTHER = ("other", "another")


@dataclass
class Clauses:
    """Fills in a draft from a reader.

    Each way of reading a part is given the word that denies the part, if there is one. It returns
    whether it fits, and leaves the draft as it was if it does not.
    """

    reader: Reader
    draft: Draft
    depth: int = 0

    def read_rest(self) -> None:
        """Add all that is left of the text to the draft."""
        while self.reader.peek().role is not Role.END:
            self._read_part()

    def _read_part(self) -> None:
        """Take at least one token, and add what it begins."""
        reader = self.reader
        if reader.peek().role in (Role.COMMA, Role.AND, Role.COPULA, Role.RELATIVE):
            self._read_link()
            return
        negation = reader.take_while(Role.NOT)
        if len(negation) < 2 and self._read_checkable(negation):
            return
        is_aside = reader.peek().role in (Role.ASIDE, Role.DETERMINER)
        self.draft.unchecked += negation
        self.draft.unchecked += read_aside(reader) if is_aside else read_leftover(reader)

    def _read_checkable(self, negation: list[Token]) -> bool:
        start = self.reader.at
        readings = (
            self._read_place,
            self._read_distance,
            lambda negation: read_clothing(self.reader, self.draft, negation),
            self._read_relation,
            self._read_posture,
            self._read_loose_phrase,
            self._read_modifiers,
        )
        for read in readings:
            if read(negation):
                return True
            self.reader.at = start
        return False

    def _read_link(self) -> None:
        reader = self.reader
        start = reader.at
        link = reader.peek()
        names_another = reader.peek(1).role in (Role.NAME, Role.DETERMINER, Role.ASIDE)
        is_exception = link.text == "but" and peek_noun_phrase(reader, 1) is not None
        if is_exception or (link.role is Role.RELATIVE and names_another):
            self.draft.unchecked += read_aside(reader)
        elif link.role is Role.AND and self._another_thing_follows():
            reader.take()
            read_noun_phrase(reader)
            self.draft.unchecked += reader.since(start)
        else:
            reader.take()

    def _another_thing_follows(self) -> bool:
        phrase = peek_noun_phrase(self.reader, 1)
        if not self.draft.thing or phrase is None:
            return False
        if self.reader.peek(1).role in (Role.VERB, Role.NOT):
            return False
        return not (phrase.is_worn and self.draft.is_animate)

    def _read_place(self, negation: list[Token]) -> bool:
        reader = self.reader
        start = reader.at
        place = read_place(reader)
        if place is None:
            return False
        if reader.peek().text == "of":
            reader.take()
            return place.relation is not None and self._read_others(place.relation, bool(negation))
        if negation or reader.peek().text == "than":
            return False
        for token in place.places:
            words = reader.since(start) if len(place.places) == 1 else [token]
            self.draft.pick(ORDER_OF_PLACE[token.value], words, place.lead == "from")
        return True

    def _read_distance(self, negation: list[Token]) -> bool:
        """Read "closest to the door", or the "to the door" of "the closest cup to the door"."""
        reader = self.reader
        start = reader.at
        reader.skip("the")
        earlier = None
        if reader.peek().role is Role.DISTANCE:
            word = reader.take()
        elif reader.peek().text in ("to", "from") and (earlier := self.draft.bare_distance):
            word = earlier.tokens[0]
        else:
            return False
        if negation or reader.peek().text == "than":
            return False
        pick = self._read_origin(cast(Order, word.value))
        if pick is None:
            return False
        if earlier:
            self.draft.candidates.remove(earlier)
        self.draft.candidates.append(Candidate(pick, [word, *reader.since(start)]))
        return True

    def _read_origin(self, order: Order) -> Pick | None:
        """Read what a distance is measured from. With nothing named, it is from the viewer."""
        reader = self.reader
        from_viewer = Pick(ORDER_OF_DISTANCE[order])
        if peek_place(reader):
            return from_viewer
        has_preposition = reader.skip("to", "from")
        viewer_at = 1 if reader.peek().text == "the" else 0
        if reader.peek(viewer_at).text in _VIEWERS:
            reader.take_many(viewer_at + 1)
            return from_viewer
        if has_preposition or reader.peek().role in (Role.DETERMINER, Role.NAME):
            other = self._read_other("near")
            return Pick(order, other=other) if other else None
        return from_viewer

    def _read_relation(self, negation: list[Token]) -> bool:
        reader = self.reader
        token = reader.peek()
        if token.role is Role.RELATION:
            kind = reader.take().value
        elif token.text == "at" and (other := peek_noun_phrase(reader, 1)):
            reader.take()
            return head_word(other.name) in STATIONS and self._read_others("near", bool(negation))
        elif negation and negation[0].text == "no" and self.draft.thing:
            kind = "with"
        else:
            return False
        if kind in _NEGATIVE_RELATIONS:
            negation = [*negation, replace(token, role=Role.NOT)]
            kind = _NEGATIVE_RELATIONS[kind]
        negation = [*negation, *reader.take_while(Role.NOT)]
        if len(negation) > 1:
            return False
        if kind == "with" and reader.peek().role is Role.PATTERN and not peek_noun_phrase(reader):
            self.draft.modify([*negation, reader.take()])
            return True
        if not self._read_others(cast(RelationKind, kind), bool(negation)):
            return False
        if token.role is Role.RELATION and token.is_narrower:
            self.draft.unchecked += [*negation, token]
        return True

    def _read_others(self, kind: RelationKind, negated: bool) -> bool:
        other = self._read_other(kind)
        if other is None:
            return False
        if kind == "between":
            pair = self._read_pair(other)
            if pair:
                self.draft.relations.append(Relation(kind, pair, negated))
            return pair is not None
        while other:
            self.draft.relations.append(Relation(kind, (other,), negated))
            other = self._read_next_other(kind, negated)
        if kind == "with":
            skip_closing_word(self.reader)
        return True

    def _read_next_other(self, kind: RelationKind, negated: bool) -> Description | None:
        """Read the "and a fork" of "next to a plate and a fork"."""
        phrase = peek_noun_phrase(self.reader, 1)
        if phrase is None or not list_goes_on(self.reader, negated):
            return None
        if phrase.is_worn and is_person(self.draft.thing) and kind != "holding":
            return None
        start = self.reader.at
        self.reader.take()
        other = self._read_other(kind)
        if other is None:
            self.reader.at = start
        return other

    def _read_pair(self, first: Description) -> tuple[Description, Description] | None:
        """Read the second thing of "between". A plural, as in "two chairs", is both of them."""
        if self.reader.skip("and", "&"):
            second = self._read_other("between")
            return (first, second) if second else None
        unchecked = tuple(words for words in first.unchecked if words not in ("two", "2"))
        each = replace(first, thing=singular(first.thing), unchecked=unchecked)
        return None if each == first else (each, each)

    def _read_other(self, kind: RelationKind) -> Description | None:
        reader = self.reader
        phrase = read_noun_phrase(reader)
        if phrase is None or self.depth >= _DEEPEST or not can_be_other(phrase, kind):
            return None
        # In "the cow left of the white one", the other is a cow too.
        is_same_kind = phrase.stand_in is not None and phrase.stand_in.text in ("one", "ones")
        if not phrase.nouns and not (is_same_kind and self.draft.thing and kind != "in"):
            return None
        phrase.modifiers = [each for each in phrase.modifiers if each.text not in _ANOTHER]
        other = Clauses(reader, Draft(self.draft.thing), self.depth + 1)
        other.draft.name(phrase)
        while belongs_to_other(reader, self.draft, kind, other.draft):
            if reader.peek().role is Role.RELATIVE:
                other._read_link()
            reader.take_while(Role.COPULA)
            other._read_part()
        return other.draft.finished()

    def _read_posture(self, negation: list[Token]) -> bool:
        reader = self.reader
        if reader.peek().value not in POSTURES or reader.peek().role is not Role.STATE:
            return False
        if not self.draft.thing and peek_noun_phrase(reader):
            return False
        posture = reader.take()
        says_where = reader.peek().role is Role.RELATION or peek_place(reader) is not None
        has_object = reader.peek().role in (Role.DETERMINER, Role.NAME) and not says_where
        # "Walking a dog" is no posture, and "not standing near the truck" denies the two together.
        if has_object or (says_where and negation):
            self.draft.unchecked += [*negation, posture, *read_leftover(reader)]
        elif self.draft.is_animate or not self.draft.thing or not says_where:
            self.draft.modify([*negation, posture])
        elif posture.value != "sitting":
            # A cup that sits on a table is only there, but one that lies there may have fallen.
            self.draft.unchecked.append(posture)
        return True

    def _read_loose_phrase(self, negation: list[Token]) -> bool:
        """Read a noun phrase that no preposition leads to, as in "man red shirt"."""
        reader = self.reader
        start = reader.at
        if negation or reader.peek().role is Role.VERB:
            return False
        is_aside = reader.peek().role is Role.DETERMINER and reader.peek(-1).role is Role.NAME
        phrase = read_noun_phrase(reader)
        if phrase is None:
            return False
        if not self.draft.thing or not phrase.nouns:
            self.draft.name(phrase)
        elif phrase.is_worn and self.draft.is_animate:
            self.draft.dress(phrase)
        elif is_aside or phrase.nouns[-1].role in (Role.COLOUR, Role.MATERIAL):
            return False
        else:
            self.draft.unchecked += reader.since(start)
        return True

    def _read_modifiers(self, negation: list[Token]) -> bool:
        reader = self.reader
        reader.take_while(Role.DETERMINER)
        role = reader.peek().role
        if role in (Role.ORDINAL, Role.SUPERLATIVE):
            modifiers = [reader.take()]
        elif role in CHECKABLE_QUALITIES:
            modifiers = read_qualities(reader)
        else:
            return False
        if reader.peek().text == "than":
            return False
        self.draft.modify([*negation, *modifiers])
        return True
