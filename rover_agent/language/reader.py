"""A position in a list of tokens."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from rover_agent.language.tokens import Token
from rover_agent.language.words import Role

END = Token("", Role.END, "")
NOUNS = (Role.NAME, Role.GARMENT)

_Part = TypeVar("_Part")


class Reader:
    """Hands out tokens in order. To go back, set `at` to what it was."""

    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = [replace(token, index=index) for index, token in enumerate(tokens)]
        self.at = 0

    def peek(self, ahead: int = 0) -> Token:
        """Return the token this far from the next one, or `END` where there is none."""
        at = self.at + ahead
        return self.tokens[at] if 0 <= at < len(self.tokens) else END

    def preview(self, read: Callable[["Reader"], _Part], ahead: int = 0) -> _Part:
        """Return what `read` finds this many tokens ahead, and take nothing."""
        start = self.at
        self.at += ahead
        part = read(self)
        self.at = start
        return part

    def take(self) -> Token:
        token = self.peek()
        self.at = min(self.at + 1, len(self.tokens))
        return token

    def skip(self, *texts: str) -> bool:
        """Take the next token if it is one of `texts`, and return whether it was."""
        is_next = self.peek().text in texts
        if is_next:
            self.take()
        return is_next

    def take_many(self, count: int) -> list[Token]:
        return [self.take() for _ in range(count)]

    def take_while(self, *roles: Role) -> list[Token]:
        start = self.at
        while self.peek().role in roles:
            self.take()
        return self.since(start)

    def since(self, start: int) -> list[Token]:
        """Return the tokens that were taken from position `start` on."""
        return self.tokens[start : self.at]
