"""Reads what follows a name: places, relations, clothing and the rest, one part at a time."""

from dataclasses import dataclass, field
from typing import cast

from rover_agent.language.attachment import belongs_to_other, can_be_other, is_clothing
from rover_agent.language.draft import Candidate, Draft
from rover_agent.language.inflection import head_word, is_person, singular
from rover_agent.language.leftovers import read_aside, read_leftover
from rover_agent.language.names import STATIONS
from rover_agent.language.noun_phrases import (
    QUALITIES,
    NounPhrase,
    peek_noun_phrase,
    read_noun_phrase,
    read_qualities,
)
from rover_agent.language.places import ORDER_OF_PLACE, peek_place, read_place
from rover_agent.language.reader import Reader
from rover_agent.language.structure import Description, Order, Pick, Relation, RelationKind
from rover_agent.language.tokens import Token
from rover_agent.language.words import POSTURES, Role

# How far others may nest, as in "a dog next to a man with a bag with a strap".
_DEEPEST = 4
_VIEWERS = ("us", "me", "you", "camera", "viewer", "cam", "photographer")
_NEGATIVE_RELATIONS = {"without": "with", "far from": "near"}


@dataclass
class Clauses:
    """Fills in a draft. Each `_read` method that returns False leaves the draft as it was."""

    reader: Reader
    draft: Draft
    depth: int = 0
    # The words that deny the part being read, such as "not" or "without".
    _negation: list[Token] = field(default_factory=list)

    def read_head(self) -> None:
        """Read the noun phrase that names the thing, if the text opens with one."""
        start = self.reader.at
        phrase = peek_noun_phrase(self.reader)
        if phrase and not (phrase.is_garment and self.reader.peek().role is Role.NOT):
            self.draft.name(cast(NounPhrase, read_noun_phrase(self.reader)))
            return
        # As in "the back of a chair", which is a part and not a place.
        self.reader.take_while(Role.DETERMINER)
        part = self.reader.take()
        if (
            part.text in ("top", "bottom", "front", "back", "rear")
            and self.reader.peek().text == "of"
        ):
            self.reader.take()
            if whole := read_noun_phrase(self.reader):
                self.draft.thing = f"{part.text} of {whole.name}" if whole.name else ""
                self.draft.unchecked += whole.tokens if whole.modifiers else []
                return
        self.reader.at = start

    def read_rest(self) -> None:
        while self.reader.peek().role is not Role.END:
            self._read_part()

    def _read_part(self) -> None:
        """Take at least one token, and add what it begins."""
        reader = self.reader
        if reader.peek().role in (Role.COMMA, Role.AND, Role.COPULA, Role.RELATIVE):
            self._read_link()
            return
        self._negation = reader.take_while(Role.NOT)
        start = reader.at
        readings = (
            self._read_place,
            self._read_distance,
            self._read_clothing,
            self._read_relation,
            self._read_posture,
            self._read_loose_phrase,
            self._read_modifiers,
        )
        negation = self._negation
        for read in readings:
            if len(negation) < 2 and read():
                return
            reader.at = start
            self._negation = negation
        is_aside = reader.peek().role in (Role.ASIDE, Role.DETERMINER)
        self.draft.unchecked += negation
        self.draft.unchecked += read_aside(reader) if is_aside else read_leftover(reader)

    def _read_link(self) -> None:
        reader = self.reader
        link = reader.peek()
        names_another = reader.peek(1).role in (Role.NAME, Role.DETERMINER, Role.ASIDE)
        if link.role is Role.RELATIVE and names_another:
            self.draft.unchecked += read_aside(reader)
        elif link.role is Role.AND and self._another_thing_follows():
            self.draft.unchecked.append(reader.take())
            start = reader.at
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

    def _read_place(self) -> bool:
        reader = self.reader
        start = reader.at
        place = read_place(reader)
        if place is None:
            return False
        if reader.peek().text == "of":
            reader.take()
            if place.places[0].value == "middle" and self._read_others("between"):
                return True
            return place.relation is not None and self._read_others(place.relation)
        if self._negation or reader.peek().text == "than":
            return False
        for token in place.places:
            words = reader.since(start) if len(place.places) == 1 else [token]
            self.draft.pick(ORDER_OF_PLACE[token.value], words, place.lead == "from")
        return True

    def _read_distance(self) -> bool:
        """Read "closest to the door", or the "to the door" of "the closest cup to the door"."""
        reader = self.reader
        start = reader.at
        earlier = [each for each in self.draft.candidates if each.tokens[0].role is Role.DISTANCE]
        if reader.peek().text == "the":
            reader.take()
        if reader.peek().role is Role.DISTANCE:
            word = reader.take()
            earlier = []
        elif earlier and reader.peek().text in ("to", "from"):
            word = earlier[0].tokens[0]
        else:
            return False
        if self._negation or reader.peek().text == "than":
            return False
        pick = self._read_origin(cast(Order, word.value))
        if pick is None:
            return False
        for each in earlier:
            self.draft.candidates.remove(each)
        if pick.other or word.value == "farthest" or peek_place(reader) is None:
            self.draft.candidates.append(Candidate(pick, [word, *reader.since(start)]))
        return True

    def _read_origin(self, order: Order) -> Pick | None:
        """Read what a distance is measured from. With nothing named, it is from the viewer."""
        reader = self.reader
        from_viewer = Pick("in front" if order == "nearest" else "at the back")
        if peek_place(reader):
            return from_viewer
        has_preposition = reader.peek().text in ("to", "from")
        if has_preposition:
            reader.take()
        viewer_at = 1 if reader.peek().text == "the" else 0
        if reader.peek(viewer_at).text in _VIEWERS:
            reader.take_many(viewer_at + 1)
            return from_viewer
        if has_preposition or reader.peek().role in (Role.DETERMINER, Role.NAME):
            other = self._read_other("near")
            return Pick(order, other=other) if other else None
        return from_viewer

    def _read_clothing(self) -> bool:
        reader = self.reader
        opener = reader.peek()
        if opener.role is Role.WEARING or opener.value in ("in", "with", "without"):
            reader.take()
        elif not self._negation:
            return False
        if opener.value == "without" or reader.peek().text == "no":
            if self._negation:
                return False
            self._negation = [opener, *reader.take_while(Role.NOT)]
        if not is_clothing(reader, opener, self.draft.thing):
            return False
        self.draft.thing = self.draft.thing or "person"
        self._read_worn(opener)
        while self._is_list_going_on() and is_clothing(reader, opener, self.draft.thing, 1):
            reader.take()
            self._read_worn(opener)
        self._skip_closing_word()
        return True

    def _read_worn(self, opener: Token) -> None:
        reader = self.reader
        phrase = peek_noun_phrase(reader)
        is_thing = phrase and phrase.nouns and phrase.nouns[-1].role is not Role.COLOUR
        if phrase and is_thing and (phrase.is_worn or opener.role is Role.WEARING):
            read_noun_phrase(reader)
        else:
            reader.take_while(Role.DETERMINER)
            phrase = NounPhrase(read_qualities(reader))
        self.draft.dress(phrase, self._negation)

    def _is_list_going_on(self) -> bool:
        token = self.reader.peek()
        if token.role is Role.OR or token.text == "nor":
            return bool(self._negation)
        is_link = token.role in (Role.AND, Role.COMMA) and token.text != "but"
        return is_link and self.reader.peek(1).role not in (Role.NOT, Role.VERB, Role.STATE)

    def _skip_closing_word(self) -> None:
        """Skip the end of "with a hat on" and of "with food in it"."""
        reader = self.reader
        if reader.peek().text not in ("on", "in", "inside"):
            return
        if reader.peek(1).text in ("it", "them"):
            reader.take_many(2)
        elif reader.peek(1).role in (Role.END, Role.COMMA, Role.AND, Role.RELATION):
            reader.take()

    def _read_relation(self) -> bool:
        reader = self.reader
        token = reader.peek()
        if token.role is Role.RELATION:
            reader.take()
            kind = token.value
        elif token.text == "at" and (other := peek_noun_phrase(reader, 1)):
            reader.take()
            return head_word(other.name) in STATIONS and self._read_others("near")
        elif self._negation and self._negation[0].text == "no" and self.draft.thing:
            kind = "with"
        else:
            return False
        if kind in _NEGATIVE_RELATIONS or reader.peek().role is Role.NOT:
            if self._negation:
                return False
            self._negation = [token, *reader.take_while(Role.NOT)]
        kind = _NEGATIVE_RELATIONS.get(kind, kind)
        if kind == "with" and reader.peek().role is Role.PATTERN and not peek_noun_phrase(reader):
            self.draft.modify([*reader.since(reader.at)[:0], *self._not(), reader.take()])
            return True
        return self._read_others(cast(RelationKind, kind))

    def _not(self) -> list[Token]:
        return [Token(each.text, Role.NOT, "not", each.index) for each in self._negation[-1:]]

    def _read_others(self, kind: RelationKind) -> bool:
        reader = self.reader
        start = reader.at
        negated = bool(self._negation)
        other = self._read_other(kind)
        if other and kind == "between":
            if others := self._read_pair(other):
                self.draft.relations.append(Relation(kind, others, negated))
                return True
            other = None
        if other is None:
            reader.at = start
            return False
        while other:
            self.draft.relations.append(Relation(kind, (other,), negated))
            other = self._read_next_other(kind)
        if kind == "with":
            self._skip_closing_word()
        return True

    def _read_next_other(self, kind: RelationKind) -> Description | None:
        """Read the "and a fork" of "next to a plate and a fork"."""
        phrase = peek_noun_phrase(self.reader, 1)
        if not self._is_list_going_on() or phrase is None or not can_be_other(phrase, kind):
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
        if self.reader.peek().role is Role.AND:
            self.reader.take()
            second = self._read_other("between")
            return (first, second) if second else None
        one = singular(first.thing)
        if one == first.thing and "two" not in first.unchecked:
            return None
        unchecked = tuple(words for words in first.unchecked if words not in ("two", "2"))
        each = Description(one, first.attributes, first.relations, first.pick, unchecked)
        return each, each

    def _read_other(self, kind: RelationKind) -> Description | None:
        reader = self.reader
        phrase = peek_noun_phrase(reader)
        if phrase is None or self.depth >= _DEEPEST or not can_be_other(phrase, kind):
            return None
        # In "the cow left of the white one", the other is a cow too.
        is_same_kind = phrase.stand_in is not None and phrase.stand_in.text in ("one", "ones")
        if not phrase.nouns and not (is_same_kind and self.draft.thing):
            return None
        read_noun_phrase(reader)
        # A thing is never its own other, so these words are checked.
        phrase.modifiers = [each for each in phrase.modifiers if each.text not in _ANOTHER]
        other = Clauses(reader, Draft(self.draft.thing), self.depth + 1)
        other.draft.name(phrase)
        while belongs_to_other(reader, self.draft, kind, other.draft):
            reader.take_while(Role.RELATIVE)
            reader.take_while(Role.COPULA)
            other._read_part()
        return other.draft.finished()

    def _read_posture(self) -> bool:
        """Read a posture, which of a thing that has none is only a way to say "is"."""
        reader = self.reader
        if reader.peek().value not in POSTURES or reader.peek().role is not Role.STATE:
            return False
        if not self.draft.thing and peek_noun_phrase(reader):
            return False
        posture = reader.take()
        says_where = reader.peek().role is Role.RELATION or peek_place(reader) is not None
        if says_where and self._negation:
            # "Not standing near the truck" denies the two together.
            self.draft.unchecked += [*self._negation, posture, *read_leftover(reader)]
        elif reader.peek().role in (Role.DETERMINER, Role.NAME) and not says_where:
            self.draft.unchecked += [*self._negation, posture, *read_leftover(reader)]
        else:
            is_idle = posture.value in ("standing", "sitting", "lying") and says_where
            if not (is_idle and self.draft.thing and not self.draft.is_animate):
                self.draft.modify([*self._negation, posture])
        return True

    def _read_loose_phrase(self) -> bool:
        """Read a noun phrase that no preposition leads to, as in "man red shirt"."""
        reader = self.reader
        start = reader.at
        if self._negation or reader.peek().role is Role.VERB:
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

    def _read_modifiers(self) -> bool:
        reader = self.reader
        reader.take_while(Role.DETERMINER)
        token = reader.peek()
        if token.role in (Role.ORDINAL, Role.SUPERLATIVE):
            modifiers = [reader.take()]
        elif token.role in QUALITIES and token.role is not Role.ADJECTIVE:
            modifiers = read_qualities(reader)
        else:
            return False
        if reader.peek().text == "than":
            return False
        self.draft.modify([*self._negation, *modifiers])
        return True


_ANOTHER = ("other", "another")
