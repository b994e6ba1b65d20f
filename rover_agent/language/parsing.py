"""Reads an English description of a thing into its parts."""

from rover_agent.language.clauses import Clauses
from rover_agent.language.context import reader_of
from rover_agent.language.draft import Draft
from rover_agent.language.structure import Description


def parse(text: str) -> Description:
    """Return what `text` says of one thing, as in "the red mug left of the laptop".

    Any text is accepted. A plain name comes back in lower case, without its article. Words that
    make a claim which cannot be checked are listed in `unchecked`, and `thing` is empty if no
    thing is named.
    """
    clauses = Clauses(reader_of(text), Draft())
    clauses.read_head()
    clauses.read_rest()
    return clauses.draft.finished()


def parse_about(thing: str, text: str) -> Description:
    """Return what `text`, such as "not open" or "yellow jacket", says of a thing already named."""
    clauses = Clauses(reader_of(text), Draft(thing))
    clauses.read_rest()
    return clauses.draft.finished()
