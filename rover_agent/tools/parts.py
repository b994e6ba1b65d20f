"""The flat arguments that say more of a thing than its name, as a model sends them."""

from dataclasses import dataclass
from typing import Any

from rover_agent.language.phrasing import phrase, unchecked_words
from rover_agent.language.structure import Description
from rover_agent.memory import Session, checked_text
from rover_agent.tools.schema import is_word_for_none


@dataclass(frozen=True)
class Parts:
    attributes: list[str] | None
    relation: str
    other: str
    pick: str
    text: str = ""

    @property
    def are_given(self) -> bool:
        texts = [*(self.attributes or ()), self.relation, self.other, self.pick]
        return any(map(_meant, texts)) or bool(self.text.strip())

    def added_to(self, words: str, session: Session) -> Description:
        return session.description(words, **self.as_fields(), says=self.text.strip() or None)

    def optional_description(self, words: str, session: Session) -> Description | None:
        """None with no words, which stands for everything that is tracked."""
        return session.optional_description(words or None, **self.as_fields())

    def as_fields(self) -> dict[str, Any]:
        """The four parts by name, without a model's fillers."""
        return {
            "attributes": [one for one in self.attributes or () if _meant(one)],
            "relation": _meant(self.relation),
            "other": _meant(self.other),
            "pick": _meant(self.pick),
        }

    def question(self, query: str, description: Description) -> str:
        """The model's own words, unless these arguments have added to them."""
        return in_words(description) if self.are_given else checked_text(query, "query")


def in_words(description: Description) -> str:
    return ", ".join([phrase(description), *unchecked_words(description)])


def _meant(text: str) -> str | None:
    return None if is_word_for_none(text) else text or None
