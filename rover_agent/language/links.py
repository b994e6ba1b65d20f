"""The small words that join one part of a description to the next, or close it."""

from rover_agent.language.reader import Reader
from rover_agent.language.words import Role


def list_goes_on(reader: Reader, negated: bool) -> bool:
    """Return whether the next token leads to one more item of a list, all of which must hold."""
    token = reader.peek()
    # "No hat or gloves" denies both, but "a hat or gloves" promises neither.
    if token.role is Role.OR or token.text == "nor":
        return negated
    is_link = token.role in (Role.AND, Role.COMMA) and token.text != "but"
    return is_link and reader.peek(1).role not in (Role.NOT, Role.VERB, Role.STATE)


def skip_closing_word(reader: Reader) -> None:
    """Skip the end of "with a hat on" and of "with food in it"."""
    if reader.peek().text not in ("on", "in", "inside"):
        return
    if reader.peek(1).text in ("it", "them"):
        reader.take_many(2)
    elif reader.peek(1).role in (Role.END, Role.COMMA, Role.AND, Role.RELATION):
        reader.take()
