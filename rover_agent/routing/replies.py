"""One reply as it is being written: its tokens, its patterns, and the boxes that are supplied."""

import re
from dataclasses import dataclass, replace

from rover_agent.routing.patterns import MENTION, Grounder, find_patterns, grounded_box, rescaled
from rover_agent.routing.policy import Policy
from rover_agent.routing.transcript import Event, Item, Supplied, Transcript

# A token may run past the end of a mention. If it opens a tag, the model is writing its own box.
_OPEN_MENTION = re.compile(rf"{MENTION.pattern}([^<]*)$")
# One that the model writes after it has been given the memory's.
_SECOND_BOX = re.compile(r"^\s*<box>[^<>]*</box>")


@dataclass(frozen=True)
class Generation:
    """A reply, both as text and as the prompt's transcript with its reply filled in."""

    transcript: Transcript
    # Its boxes are in pixels of the original images.
    text: str
    # One for each token that the model wrote.
    log_probabilities: list[float]
    prompt_tokens: int
    # What the model wrote, and what the memory and the plug-in put into it.
    reply_tokens: int


class Reply:
    """With `ground`, a policy that was trained for it gets a box after each mention."""

    def __init__(self, policy: Policy, prompt: Transcript, ground: Grounder | None) -> None:
        self._policy = policy
        self._prompt = prompt
        self._frames = policy.frames(prompt.images)
        self._ground = ground if policy.is_supplied else None
        self._items: list[Item] = []
        self.log_probabilities: list[float] = []
        # The text up to the end of the last pattern, in pixels.
        self._settled = ""
        # What follows it: the rest of that pattern's last token, and the later tokens.
        self._overhang = ""
        self._ids: list[int] = []

    def write(self, token: int, log_probability: float) -> list[Item]:
        """Add the model's next token. Returns it, with all that must be read after it."""
        self.log_probabilities.append(log_probability)
        self._ids.append(token)
        text = self._unsettled()
        new: list[Item] = [token, *(self._own_events(text) or self._supply(text))]
        self._items += new
        return new

    def _unsettled(self) -> str:
        return self._overhang + self._policy.backbone.text_of(self._ids)

    def _in_pixels(self, text: str) -> str:
        if self._ground is not None and self._settled:
            text = _SECOND_BOX.sub("", text)
        return rescaled(text, self._frames, self._prompt.sizes)

    def _own_events(self, text: str) -> list[Item]:
        """The events of the patterns that the model has just completed by itself."""
        written = list(find_patterns(text, self._frames))
        if not written:
            return []
        end = written[-1].end
        settled = self._in_pixels(text[:end])
        self._settle(settled, text[end:])
        return list(self._events_in(settled))

    def _supply(self, text: str) -> list[Item]:
        mention = _OPEN_MENTION.search(text)
        if self._ground is None or mention is None:
            return []
        phrase, overhang = mention.groups()
        opening = f"<obj>{phrase}</obj>"
        pattern = opening + grounded_box(phrase, self._prompt.sizes, self._ground)
        if pattern == opening:
            return []
        self._settle(self._in_pixels(text[: mention.start()]) + pattern, overhang)
        box = rescaled(pattern, self._prompt.sizes, self._frames).removeprefix(opening)
        return [*map(Supplied, self._policy.backbone.text_ids(box)), *self._events_in(pattern)]

    def _events_in(self, text: str) -> list[Event]:
        images = self._prompt.images
        patterns = find_patterns(text, self._prompt.sizes)
        return [Event(images[found.image], found.box, found.phrase) for found in patterns]

    def _settle(self, text: str, overhang: str) -> None:
        self._settled += text
        self._overhang = overhang
        self._ids = []

    def finished(self, prompt_tokens: int) -> Generation:
        events = sum(isinstance(item, Event) for item in self._items)
        return Generation(
            transcript=replace(self._prompt, reply=self._items),
            text=(self._settled + self._in_pixels(self._unsettled())).strip(),
            log_probabilities=self.log_probabilities,
            prompt_tokens=prompt_tokens,
            reply_tokens=len(self._items) + events * (self._policy.tokens_per_event - 1),
        )
