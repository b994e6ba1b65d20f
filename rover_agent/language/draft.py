"""A description while its parts are gathered. Words that fit no part are kept as unchecked."""

from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import cast

from rover_agent.language.inflection import is_animate, is_person
from rover_agent.language.noun_phrases import NounPhrase
from rover_agent.language.places import ORDER_OF_DISTANCE, ORDER_OF_PLACE
from rover_agent.language.structure import (
    Attribute,
    AttributeKind,
    Description,
    Order,
    Pick,
    Relation,
)
from rover_agent.language.tokens import Token, text_of
from rover_agent.language.words import Role

_KINDS: dict[Role, AttributeKind] = {
    Role.COLOUR: "colour",
    Role.MATERIAL: "material",
    Role.PATTERN: "pattern",
    Role.STATE: "state",
}
_CORNERS: dict[frozenset[Order], Order] = {
    frozenset({"top", "leftmost"}): "top left",
    frozenset({"top", "rightmost"}): "top right",
    frozenset({"bottom", "leftmost"}): "bottom left",
    frozenset({"bottom", "rightmost"}): "bottom right",
}
# Said of a person, these do not mean the clothes.
_SKIN_COLOURS = ("black", "white", "brown")
_JOINERS = (Role.AND, Role.COMMA)


@dataclass
class Candidate:
    """One of the picks that a text makes. A description has room for one."""

    pick: Pick
    tokens: list[Token]
    # Whether it follows "from", and so is what an ordinal counts from.
    is_origin: bool = False


@dataclass
class Draft:
    thing: str = ""
    attributes: list[Attribute] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)
    ordinals: list[Token] = field(default_factory=list)
    unchecked: list[Token] = field(default_factory=list)

    def name(self, phrase: NounPhrase) -> None:
        """Take `phrase` as what the description is of."""
        self.thing = phrase.name or self.thing
        self.modify(phrase.modifiers)
        self.unchecked += phrase.unchecked
        for feature in phrase.features:
            self.dress(feature)

    def modify(self, modifiers: list[Token]) -> None:
        """Add what modifiers such as "left", "not red" and "old" say of the thing."""
        negation: list[Token] = []
        for at, token in enumerate(modifiers):
            neighbours = modifiers[max(at - 1, 0) : at + 2]
            if token.role is Role.NOT:
                self.unchecked += negation
                negation = [token]
            elif token.role is Role.OR and _is_denied(modifiers[:at]):
                negation = [token]
            elif token.role in _JOINERS:
                continue
            elif _is_alternative(neighbours) and not _is_denied(modifiers[:at]):
                self.unchecked.append(token)
            else:
                if not self._add_modifier(token, bool(negation)):
                    self.unchecked += [*negation, token]
                negation = []
        self.unchecked += negation

    def _add_modifier(self, token: Token, negated: bool) -> bool:
        """Add what `token` says, and return whether all of that can be checked."""
        # What is not navy may still be blue.
        if negated and token.is_narrower:
            return False
        if token.role is Role.COLOUR and is_person(self.thing):
            if token.value in _SKIN_COLOURS:
                return False
            self.attributes.append(Attribute("clothing", "", token.value, negated))
        elif token.role in _KINDS:
            self.attributes.append(Attribute(_KINDS[token.role], token.value, negated=negated))
        elif negated:
            return False
        elif token.role is Role.ORDINAL:
            self.ordinals.append(token)
        elif token.role is Role.PLACE:
            self.pick(ORDER_OF_PLACE[token.value], [token])
        elif token.role is Role.SUPERLATIVE:
            self.pick(cast(Order, token.value), [token])
        elif token.role is Role.DISTANCE:
            self.pick(ORDER_OF_DISTANCE[token.value], [token])
        else:
            return False
        return not token.is_narrower

    def pick(self, order: Order, tokens: list[Token], is_origin: bool = False) -> None:
        self.candidates.append(Candidate(Pick(order), tokens, is_origin))

    def dress(self, phrase: NounPhrase, negation: list[Token] | None = None) -> None:
        """Add that the thing wears `phrase`, or with the words of a negation, that it does not."""
        negation = negation or []
        if phrase.is_body_part:
            self.unchecked += [*negation, *phrase.tokens]
        elif is_person(self.thing) and (phrase.is_garment or not phrase.nouns):
            self._add_clothing(phrase, negation)
        elif phrase.nouns:
            worn = Draft()
            worn.name(phrase)
            self.relations.append(Relation("with", (worn.finished(),), bool(negation)))
        else:
            self.modify([*negation, *phrase.modifiers])

    def _add_clothing(self, phrase: NounPhrase, negation: list[Token]) -> None:
        garment = phrase.nouns[-1].value if phrase.nouns else ""
        colours: list[str | None] = []
        if not any(token.role in (Role.OR, Role.NOT) for token in phrase.modifiers):
            colours += [token.value for token in phrase.modifiers if token.role is Role.COLOUR]
        said = [token for token in phrase.modifiers if token.role not in _JOINERS]
        is_whole = len(said) == len(colours) and len(phrase.nouns) <= 1
        narrower = [token for token in phrase.tokens if token.is_narrower]
        # "No cowboy hat" does not rule out every hat, so no part of it can be checked.
        if negation and (not is_whole or narrower or len(colours) > 1):
            self.unchecked += [*negation, *phrase.tokens]
            return
        if garment and not colours:
            colours = [None]
        for colour in colours:
            self.attributes.append(Attribute("clothing", garment, colour, bool(negation)))
        self.unchecked += narrower if is_whole else phrase.tokens

    @property
    def is_animate(self) -> bool:
        return is_animate(self.thing)

    @property
    def bare_distance(self) -> Candidate | None:
        """The "closest" of "the closest cup", which a later "to the door" completes."""
        bare = (each for each in self.candidates if each.pick.other is None)
        return next((each for each in bare if each.tokens[0].role is Role.DISTANCE), None)

    def finished(self) -> Description:
        pick, spare = self._chosen_pick()
        return Description(
            self.thing,
            tuple(dict.fromkeys(self.attributes)),
            tuple(dict.fromkeys(self.relations)),
            pick,
            _runs([*self.unchecked, *spare]),
        )

    def _chosen_pick(self) -> tuple[Pick | None, list[Token]]:
        """Return the pick, and the words of those for which there is no room."""
        if not self.candidates:
            return None, self.ordinals
        first = next((each for each in self.candidates if each.is_origin), self.candidates[0])
        pick = first.pick
        rest = [each for each in self.candidates if each.pick != pick]
        ordinals = self.ordinals
        if ordinals and pick.order != "middle":
            pick = replace(pick, rank=int(ordinals[0].value))
            ordinals = ordinals[1:]
        for each in rest:
            corner = _CORNERS.get(frozenset({pick.order, each.pick.order}))
            if corner and (pick.rank == 1 or each.is_origin):
                pick = replace(pick, order=corner)
                rest = [other for other in rest if other.pick != each.pick]
        return pick, [*ordinals, *(token for each in rest for token in each.tokens)]


def _is_denied(earlier: list[Token]) -> bool:
    return any(token.role is Role.NOT for token in earlier)


def _is_alternative(neighbours: list[Token]) -> bool:
    """Attributes must all hold, so neither half of "red or blue" may become one."""
    return any(token.role is Role.OR for token in neighbours)


def _runs(tokens: list[Token]) -> tuple[str, ...]:
    """Return the text of each run of neighbouring tokens, in the order of the text."""
    ordered = sorted(set(tokens), key=lambda token: token.index)
    runs = groupby(enumerate(ordered), lambda pair: pair[1].index - pair[0])
    texts = (text_of([token for _, token in run]).strip(", ") for _, run in runs)
    return tuple(dict.fromkeys(text for text in texts if text))
