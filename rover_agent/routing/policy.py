"""A backbone with the plug-in: text to transcripts, and transcripts to embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from rover_agent.routing.backbones import Backbone
from rover_agent.routing.patterns import find_patterns
from rover_agent.routing.plugin import Plugin
from rover_agent.routing.transcript import Event, ImageTokens, Item, Recalled, Transcript


@dataclass
class Layout:
    """Where each part of a transcript lies. Images and inserted tokens hold the id 0."""

    ids: list[int] = field(default_factory=list)
    images: list[tuple[int, ImageTokens]] = field(default_factory=list)
    inserted: list[int] = field(default_factory=list)
    # The reply's own tokens, which alone are predicted.
    targets: list[int] = field(default_factory=list)


class Embedded(NamedTuple):
    inputs: Tensor  # (batch, length, width)
    positions: Tensor  # (..., batch, length)
    layouts: list[Layout]
    spaces: list[Tensor]  # each transcript's working space, (entries, width)


class Policy(nn.Module):
    """With no plug-in it is the plain model, to which a pattern is only text."""

    def __init__(self, backbone: Backbone, plugin: Plugin | None) -> None:
        super().__init__()
        self.backbone, self.plugin = backbone, plugin

    def items(self, text: str, images: Sequence[ImageTokens]) -> list[Item]:
        """Tokens, with an event after each valid pattern."""
        items: list[Item] = []
        start = 0
        for pattern in find_patterns(text, [image.size for image in images]):
            items += self.backbone.text_ids(text[start : pattern.end])
            items.append(Event(images[pattern.image], pattern.box, pattern.phrase))
            start = pattern.end
        return [*items, *self.backbone.text_ids(text[start:])]

    def transcript(
        self,
        images: Sequence[ImageTokens],
        question: Sequence[str | Recalled],
        reply: str | None = None,
        preloaded: Sequence[Recalled] = (),
    ) -> Transcript:
        backbone = self.backbone
        prompt: list[Item] = [] if images else [*backbone.control_ids(backbone.opening)]
        for number, image in enumerate(images, start=1):
            # Tokenised together, since the opening's last space belongs to the next word.
            opening = backbone.opening if number == 1 else ""
            prompt += backbone.control_ids(f"{opening}Image {number}:{backbone.image_opening}")
            prompt += [image, *backbone.control_ids(backbone.image_closing)]
        for part in [question] if isinstance(question, str) else question:
            prompt += self.items(part, images) if isinstance(part, str) else [part]
        prompt += backbone.control_ids(backbone.closing)
        written: list[Item] = []
        if reply is not None:
            written += self.items(backbone.reply_prefix + reply, images)
            written += backbone.control_ids(backbone.stop)
        return Transcript(prompt, written, tuple(preloaded))

    def layout(self, transcript: Transcript) -> Layout:
        layout = Layout()
        per_event = self.plugin.tokens_per_event if self.plugin else 0
        for items in (transcript.prompt, transcript.reply):
            for item in items:
                at = len(layout.ids)
                if isinstance(item, int):
                    layout.ids.append(item)
                    if items is transcript.reply:
                        layout.targets.append(at)
                elif isinstance(item, ImageTokens):
                    layout.images.append((at, item))
                    layout.ids += [0] * len(item.features)
                else:
                    layout.inserted += range(at, at + per_event)
                    layout.ids += [0] * per_event
        return layout

    def _spaces(self, plugin: Plugin, transcripts: Sequence[Transcript]) -> list[Tensor]:
        entries = [[*one.preloaded, *one.events] for one in transcripts]
        flat = [entry for row in entries for entry in row]
        events = [entry for entry in flat if isinstance(entry, Event)]
        like = next(plugin.parameters())
        sifts = plugin.sift(events)[0] if events else like.new_zeros(0, like.shape[-1])
        if len(events) < len(flat):
            fresh = iter(sifts)
            sifts = torch.stack(
                [next(fresh) if isinstance(one, Event) else one.sift.to(sifts) for one in flat]
            )
        return list(torch.split(sifts, [len(row) for row in entries]))

    def embed(self, transcripts: Sequence[Transcript]) -> Embedded:
        layouts = [self.layout(transcript) for transcript in transcripts]
        length, table = max(len(layout.ids) for layout in layouts), self.backbone.embeddings
        ids = [token for one in layouts for token in one.ids + [0] * (length - len(one.ids))]
        inputs = table(torch.tensor(ids, device=table.weight.device))
        slots: list[int] = []
        vectors = []
        for row, layout in enumerate(layouts):
            for start, image in layout.images:
                slots += range(row * length + start, row * length + start + len(image.features))
                vectors.append(image.features.to(inputs))
        spaces = [] if self.plugin is None else self._spaces(self.plugin, transcripts)
        if self.plugin is not None and any(layout.inserted for layout in layouts):
            tokens, _ = self.plugin.route(pad_sequence(spaces, batch_first=True))
            entries = [
                row * tokens.shape[1] + entry
                for row, transcript in enumerate(transcripts)
                for entry in range(len(transcript.preloaded), len(spaces[row]))
            ]
            vectors.append(tokens.flatten(0, 1)[entries].flatten(0, 1).to(inputs))
            slots += [row * length + at for row, one in enumerate(layouts) for at in one.inserted]
        if slots:
            where = torch.tensor(slots, device=inputs.device)
            inputs = inputs.index_copy(0, where, torch.cat(vectors))
        positions = [self.backbone.positions(length, layout.images) for layout in layouts]
        return Embedded(
            inputs.view(len(layouts), length, -1), torch.stack(positions, dim=-2), layouts, spaces
        )

    def forward(self, transcripts: Sequence[Transcript]) -> tuple[Tensor, ...]:
        """Teacher forcing: for each transcript, the log-probabilities of its reply's tokens."""
        inputs, positions, layouts, _ = self.embed(transcripts)
        hidden = self.backbone(inputs, positions)
        targets = [(row, at) for row, layout in enumerate(layouts) for at in layout.targets]
        # After an event, the position before a target is the last inserted token's.
        logits = self.backbone.head(hidden[[r for r, _ in targets], [at - 1 for _, at in targets]])
        ids = torch.tensor([layouts[row].ids[at] for row, at in targets], device=logits.device)
        log_probabilities = -functional.cross_entropy(logits.float(), ids, reduction="none")
        return tuple(torch.split(log_probabilities, [len(layout.targets) for layout in layouts]))
