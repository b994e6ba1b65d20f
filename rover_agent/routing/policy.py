"""A backbone with the plug-in: text to transcripts, and transcripts to embeddings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from rover_agent.routing.backbones import Backbone
from rover_agent.routing.packing import packing_of, visible, with_same_images
from rover_agent.routing.patterns import Size, find_patterns, rescaled
from rover_agent.routing.plugin import Plugin
from rover_agent.routing.transcript import Event, ImageTokens, Item, Recalled, Supplied, Transcript

# Stands for padding, and wherever a vector takes the place of a token's embedding.
_PLACEHOLDER_ID = 0
_SUPPLIED_BOX = re.compile(r"(?<=</obj>)\s*(<box>[^<>]*</box>)")


@dataclass
class TokenLayout:
    """Where each part of a transcript lies, as offsets into `ids`."""

    ids: list[int] = field(default_factory=list)
    # Each image, after the offset of its first token.
    images: list[tuple[int, ImageTokens]] = field(default_factory=list)
    # The plug-in's tokens.
    inserted: list[int] = field(default_factory=list)
    # The reply's own tokens, which alone are predicted.
    targets: list[int] = field(default_factory=list)

    def reserve(self, count: int) -> range:
        """Append `count` placeholders, and return their offsets."""
        start = len(self.ids)
        self.ids += [_PLACEHOLDER_ID] * count
        return range(start, start + count)


class Embedded(NamedTuple):
    """A batch of transcripts, ready for the language model."""

    inputs: Tensor  # (batch, length, width)
    positions: Tensor  # (..., batch, length)
    layouts: list[TokenLayout]
    spaces: list[Tensor]  # each transcript's working space, (entries, width)


class Policy(nn.Module):
    """A backbone and its plug-in. With no plug-in, a pattern is only text to the model.

    With `is_supplied`, the memory writes the boxes of its replies. With `in_pixels`, the model
    reads boxes in original pixels, and otherwise in its backbone's frame. Outside, all are pixels.
    """

    def __init__(
        self,
        backbone: Backbone,
        plugin: Plugin | None,
        *,
        is_supplied: bool = False,
        in_pixels: bool = False,
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.plugin = plugin
        self.is_supplied = is_supplied
        self._in_pixels = in_pixels

    @property
    def tokens_per_event(self) -> int:
        """How many tokens are inserted for a routing event."""
        return 0 if self.plugin is None else self.plugin.tokens_per_event

    def frames(self, images: Sequence[ImageTokens]) -> list[Size]:
        """Return the width and height that the model's boxes on each image refer to."""
        return [one.size if self._in_pixels else self.backbone.box_frame(one) for one in images]

    def items(self, text: str, images: Sequence[ImageTokens]) -> list[Item]:
        """Return the text's token ids, with an event after each pattern that fits `images`."""
        sizes = [image.size for image in images]
        frames = self.frames(images)
        items: list[Item] = []
        start = 0
        for pattern in find_patterns(text, sizes):
            items += self._ids(rescaled(text[start : pattern.end], sizes, frames))
            items.append(Event(images[pattern.image], pattern.box, pattern.phrase))
            start = pattern.end
        items += self._ids(rescaled(text[start:], sizes, frames))
        return items

    def _ids(self, text: str) -> list[int]:
        """A supplied box is tokenised on its own, as it is when decoding puts it in."""
        if not self.is_supplied:
            return self.backbone.text_ids(text)
        ids: list[int] = []
        for number, part in enumerate(_SUPPLIED_BOX.split(text)):
            own = self.backbone.text_ids(part)
            ids += map(Supplied, own) if number % 2 else own
        return ids

    def transcript(
        self,
        images: Sequence[ImageTokens],
        question: Sequence[str | Recalled],
        reply: str | None = None,
        preloaded: Sequence[Recalled] = (),
    ) -> Transcript:
        """Return one turn in the backbone's chat format: the images, the question and any reply.

        `question` is a text, or a sequence of texts and recalled objects. `preloaded` objects
        start the working space, and take no tokens.
        """
        backbone = self.backbone
        prompt = self._opening(images)
        question_parts = [question] if isinstance(question, str) else question
        for part in question_parts:
            if isinstance(part, str):
                prompt += self.items(part, images)
            else:
                prompt.append(part)
        prompt += backbone.control_ids(backbone.closing)
        written: list[Item] = []
        if reply is not None:
            written += self.items(backbone.reply_prefix + reply, images)
            written += backbone.control_ids(backbone.stop)
        return Transcript(prompt, written, tuple(preloaded))

    def _opening(self, images: Sequence[ImageTokens]) -> list[Item]:
        """The start of the user's turn, with the numbered images."""
        backbone = self.backbone
        if not images:
            return list(backbone.control_ids(backbone.opening))
        items: list[Item] = []
        for number, image in enumerate(images, start=1):
            # Tokenised together, since the opening's last space belongs to the next word.
            opening = backbone.opening if number == 1 else ""
            items += backbone.control_ids(f"{opening}Image {number}:{backbone.image_opening}")
            items.append(image)
            items += backbone.control_ids(backbone.image_closing)
        return items

    def layout(self, transcript: Transcript) -> TokenLayout:
        """Return the transcript's token ids, and where its images, events and reply lie."""
        layout = TokenLayout()
        for index, item in enumerate(transcript.prompt + transcript.reply):
            offset = len(layout.ids)
            if isinstance(item, int):
                layout.ids.append(item)
                if index >= len(transcript.prompt) and not isinstance(item, Supplied):
                    layout.targets.append(offset)
            elif isinstance(item, ImageTokens):
                layout.images.append((offset, item))
                layout.reserve(len(item.features))
            else:
                layout.inserted += layout.reserve(self.tokens_per_event)
        return layout

    def embed(self, transcripts: Sequence[Transcript]) -> Embedded:
        """Return the language model's input for a batch of transcripts, padded on the right."""
        layouts = [self.layout(transcript) for transcript in transcripts]
        length = max(len(layout.ids) for layout in layouts)
        inputs = self._token_embeddings(layouts, length)  # (batch * length, width)

        # The rows of `inputs` that hold placeholders, and the vectors that replace them.
        slots: list[int] = []
        vectors = []
        for row, layout in enumerate(layouts):
            for offset, image in layout.images:
                first = row * length + offset
                slots += range(first, first + len(image.features))
                vectors.append(image.features.to(inputs))
        spaces = []
        if self.plugin is not None:
            spaces = _working_spaces(self.plugin, transcripts)
            if any(layout.inserted for layout in layouts):
                vectors.append(_inserted_tokens(self.plugin, transcripts, spaces).to(inputs))
                for row, layout in enumerate(layouts):
                    slots += [row * length + offset for offset in layout.inserted]
        if slots:
            slot_index = torch.tensor(slots, device=inputs.device)
            inputs = inputs.index_copy(0, slot_index, torch.cat(vectors))

        positions = [self.backbone.positions(length, layout.images) for layout in layouts]
        return Embedded(
            inputs=inputs.view(len(layouts), length, -1),
            positions=torch.stack(positions, dim=-2),
            layouts=layouts,
            spaces=spaces,
        )

    def _token_embeddings(self, layouts: Sequence[TokenLayout], length: int) -> Tensor:
        ids = []
        for layout in layouts:
            ids += layout.ids
            ids += [_PLACEHOLDER_ID] * (length - len(layout.ids))
        table = self.backbone.embeddings
        embeddings: Tensor = table(torch.tensor(ids, device=table.weight.device))
        return embeddings

    def forward(self, transcripts: Sequence[Transcript]) -> tuple[Tensor, ...]:
        """Return the log-probabilities of each reply's tokens, by teacher forcing."""
        embedded = self.embed(transcripts)
        hidden = self._hidden(transcripts, embedded)
        rows = []
        predicting = []
        target_ids = []
        for row, layout in enumerate(embedded.layouts):
            for offset in layout.targets:
                rows.append(row)
                # After an event, the position before a target is the last inserted token's.
                predicting.append(offset - 1)
                target_ids.append(layout.ids[offset])
        logits = self.backbone.head(hidden[rows, predicting])  # (targets, vocabulary)
        targets = torch.tensor(target_ids, device=logits.device)
        log_probabilities = -functional.cross_entropy(logits.float(), targets, reduction="none")
        reply_lengths = [len(layout.targets) for layout in embedded.layouts]
        return tuple(torch.split(log_probabilities, reply_lengths))

    def _hidden(self, transcripts: Sequence[Transcript], embedded: Embedded) -> Tensor:
        """(batch, length, width). Neighbours with the same images share their pass over those."""
        if len(with_same_images(transcripts)) == len(transcripts):
            return cast(Tensor, self.backbone(embedded.inputs, embedded.positions))
        packing = packing_of(transcripts, [len(layout.ids) for layout in embedded.layouts])
        inputs = embedded.inputs.flatten(0, 1)[packing.sources]
        positions = embedded.positions.flatten(-2)[..., packing.sources]
        allowed = visible(packing.branches, packing.branches.shape[1])
        hidden: Tensor = self.backbone(inputs, positions, None, allowed)
        return hidden.flatten(0, 1)[packing.places]


def _working_spaces(plugin: Plugin, transcripts: Sequence[Transcript]) -> list[Tensor]:
    """Each transcript's Sift vectors (entries, width). The batch's events are sifted at once."""
    entries = [entry for transcript in transcripts for entry in transcript.entries]
    events = [entry for entry in entries if isinstance(entry, Event)]
    if events:
        sifts, _ = plugin.sift(events)
    else:
        weight = next(plugin.parameters())
        sifts = weight.new_zeros(0, weight.shape[-1])
    if len(events) < len(entries):
        sifts = _with_recalled(entries, sifts)
    return list(torch.split(sifts, [len(transcript.entries) for transcript in transcripts]))


def _with_recalled(entries: Sequence[Event | Recalled], event_sifts: Tensor) -> Tensor:
    """Puts the recalled entries' stored vectors among those of the events (events, width)."""
    remaining = iter(event_sifts)
    sifts = []
    for entry in entries:
        if isinstance(entry, Event):
            sifts.append(next(remaining))
        else:
            sifts.append(entry.sift.to(event_sifts))
    return torch.stack(sifts)


def _inserted_tokens(
    plugin: Plugin, transcripts: Sequence[Transcript], spaces: list[Tensor]
) -> Tensor:
    """The batch's inserted tokens in order, (tokens, width). Preloaded entries insert none."""
    padded = pad_sequence(spaces, batch_first=True)  # (batch, longest, width)
    longest = padded.shape[1]
    tokens, _ = plugin.route(padded)
    by_entry = tokens.flatten(0, 1)  # (batch * longest, tokens_per_event, width)
    kept: list[int] = []
    for row, transcript in enumerate(transcripts):
        first = row * longest
        kept += range(first + len(transcript.preloaded), first + len(transcript.entries))
    return by_entry[kept].flatten(0, 1)
