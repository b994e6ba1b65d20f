"""The phrases that computed answers share."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import TypeAlias

from rover_agent.answering.lookup import Outcome, grouped_by_source
from rover_agent.evidence import Answer, Evidence
from rover_agent.language.phrasing import phrase, singular, unchecked_words
from rover_agent.language.structure import Description
from rover_agent.memory import GLANCED, UNREAD, not_examined, only_glanced
from rover_agent.quoting import on_one_line, quoted

AnswerValue: TypeAlias = bool | int | list[str] | None

MAX_CITED = 50
MAX_LISTED = 10
_MOST_NAMED = 3
IN_EACH_PHOTO = "An object in several photos counts in each."
MAY_BE_MORE = "There may be more that are too faint to tell."
_STATES_DOUBT = re.compile(r"(?:^| )(?:Unsure[:,] |This is not sure\.)")


def cite(hits: Iterable[Evidence]) -> str:
    """Return the citations of `hits`, such as "[#3][#12]"."""
    return "".join(f"[#{hit.id}]" for hit in hits)


def named(description: Description) -> str:
    """Return the checked parts of a description in words, in the singular."""
    # Only a name that the user gave keeps its capitals, and "James" is no plural.
    if description.thing.islower():
        description = replace(description, thing=singular(description.thing))
    return phrase(description)


def all_named(things: Iterable[Description], *, either: bool) -> str:
    """Return such words as "red cup and laptop"."""
    return (" or " if either else " and ").join(map(named, things))


def verdict(holds: bool, *, sure: bool) -> str:
    """Return the words that open the answer to a question of yes or no."""
    if sure:
        return "Yes" if holds else "No"
    return "Unsure, but it seems so" if holds else "Unsure, but it seems not"


def further_doubts(answer: Answer) -> list[str]:
    """Return sentences for the doubts that an answer's fields hold and its text does not."""
    doubts = []
    if not answer.sure and not _STATES_DOUBT.search(answer.text):
        doubts.append("This answer is unsure.")
    if answer.unchecked and could_not_check(answer.unchecked) not in answer.text:
        doubts.append(could_not_check(answer.unchecked))
    return doubts


def could_not_check(words: Sequence[str]) -> str:
    return f"Could not check: {', '.join(map(quoted, words))}."


def absence(unexamined: Mapping[str, int]) -> str:
    """Return the word that opens a reply with no hits. What was not read cannot be denied."""
    return "Unsure" if UNREAD in unexamined else "Not seen"


def file_name(source: str) -> str:
    return on_one_line(PurePath(source).name)


def listed(items: Sequence[str], limit: int = MAX_LISTED) -> str:
    """Return the first of `items`, and how many more there are."""
    text = ", ".join(items[:limit])
    return text if len(items) <= limit else f"{text} and {len(items) - limit:,} more"


class Draft:
    """A computed answer as it is written. What it cites becomes its evidence."""

    def __init__(
        self, outcomes: Sequence[Outcome] = (), unexamined: Mapping[str, int] | None = None
    ) -> None:
        """It will name the unchecked words and unexamined pictures of the searches behind it."""
        words = (word for outcome in outcomes for word in unchecked_words(outcome.description))
        self._unchecked = tuple(dict.fromkeys(words))
        self._unexamined = dict(unexamined or {})
        for outcome in outcomes:
            # Where searches cover different pictures, the widest comes first.
            self._unexamined = {**outcome.unexamined, **self._unexamined}
        self._sentences: list[str] = []
        self._cited: dict[int, Evidence] = {}

    @property
    def is_all_checked(self) -> bool:
        return not self._unchecked

    def lacks(self, kind: str) -> bool:
        """Whether pictures of this kind are left: `GLANCED`, `UNREAD`, or a taught name."""
        return kind in self._unexamined

    @property
    def absence(self) -> str:
        return absence(self._unexamined)

    def say(self, sentence: str) -> None:
        self._sentences.append(sentence)

    def citing(self, words: str, hits: Iterable[Evidence]) -> str:
        """Return `words` with the citations of as many of `hits` as there is room for."""
        cited = []
        for hit in hits:
            if len(self._cited) == MAX_CITED:
                break
            cited.append(self._cited.setdefault(hit.id, hit))
        return f"{words} {cite(cited)}".strip()

    def places(self, hits: Iterable[Evidence], sources: Sequence[str] | None = None) -> str:
        """Return the names of `sources`, by default those of the hits, each with its citations."""
        groups = grouped_by_source(hits)
        names = list(groups) if sources is None else sources
        return listed([self.citing(file_name(name), groups.get(name, ())) for name in names])

    def answer(self, value: AnswerValue, *, sure: bool) -> Answer:
        sentences = list(self._sentences)
        # An answer that is sure, such as a yes, holds whatever the other pictures show.
        if not sure:
            sentences += not_examined(self._unexamined)
        elif GLANCED in self._unexamined:
            sentences.append(only_glanced(self._unexamined[GLANCED]))
        if self._unchecked:
            sentences.append(could_not_check(self._unchecked))
        return Answer(
            text=" ".join(sentences),
            kind="computed",
            value=value,
            evidence=list(self._cited.values()),
            sure=sure and not self._unchecked,
            unchecked=self._unchecked,
        )


def not_seen(
    subject: str, value: AnswerValue, outcomes: Sequence[Outcome], *, sure: bool
) -> Answer:
    """Return the answer for no hits. It says what nearly fits, but does not cite it."""
    draft = Draft(outcomes)
    draft.say(f"{draft.absence}: nothing in {_searched(outcomes)} matches {subject}.")
    instead: dict[str, list[str]] = {}
    for outcome in outcomes:
        for miss in outcome.misses:
            instead.setdefault(miss.seen, []).append(file_name(miss.evidence.source))
    if instead:
        seen = [f"{what}, in {listed(sorted(set(names)))}" for what, names in instead.items()]
        draft.say(f"Seen instead: {'; '.join(seen)}.")
    if not sure:
        draft.say("This is not sure.")
    return draft.answer(value, sure=sure)


def _searched(outcomes: Sequence[Outcome]) -> str:
    """What is not in the images that were named may well be in others."""
    if not outcomes or any(outcome.sources is None for outcome in outcomes):
        return "the remembered images"
    sources = {source for outcome in outcomes for source in outcome.sources or ()}
    if 0 < len(sources) <= _MOST_NAMED:
        return " or ".join(sorted(map(file_name, sources)))
    return f"the {len(sources):,} files that were searched"
