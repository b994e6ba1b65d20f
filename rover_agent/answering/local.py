"""Answering with a local vision-language model, with or without the trained plug-in."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from PIL import Image

from rover_agent.answering.context import MAX_NAMED_IMAGES, RetrievedContext
from rover_agent.answering.quoting import for_local_model
from rover_agent.evidence import Evidence
from rover_agent.geometry import Floats
from rover_agent.memory import Filters, Session, Sifts, StoredObject
from rover_agent.perception.percepts import SCENE_LABEL
from rover_agent.perception.runtime import to_numpy
from rover_agent.routing.attention import draw_attention
from rover_agent.routing.decoding import generate
from rover_agent.routing.grounding import MemoryGrounder
from rover_agent.routing.patterns import (
    check_patterns,
    completed,
    final_answer,
    without_patterns,
    write_pattern,
)
from rover_agent.routing.plugin import Plugin
from rover_agent.routing.policy import Policy
from rover_agent.routing.replies import Generation
from rover_agent.routing.trained import Trained
from rover_agent.routing.transcript import Event, ImageTokens, Recalled, Transcript

_SHOWN_IMAGES = 2
_CACHED_FRAMES = 64
_MAX_TOKENS = 160
_MAX_PRELOADED = 8
_SIFTED_PER_IMAGE = 12

# One answer at a time: they would only compete for the same cores or GPU memory.
_ANSWERING = threading.Lock()


@dataclass(frozen=True)
class LocalReply:
    text: str
    # The evidence that the model was given.
    routed: list[Evidence]
    # What the memory found for each thing that the model itself mentioned.
    supplied: list[tuple[str, Evidence]]
    generation: Generation
    policy: Policy
    pictures: list[Image.Image]

    def attention(self) -> Image.Image:
        """Draw where the model looked in the pictures."""
        return draw_attention(self.policy, self.generation.transcript, self.pictures)


class LocalAnswering:
    """One question, put to a local model."""

    def __init__(self, model: Trained, session: Session, context: RetrievedContext) -> None:
        self._model = model
        self._policy = model.policy
        self._session = session
        self._context = context

    def reply(self) -> LocalReply:
        """Generate the reply, and return it with what the model was given."""
        context = self._context
        plugin = self._policy.plugin
        shown = self._shown_frames()
        frames = [Filters(frame_ids=(frame.frame_id,)) for frame in shown]
        ground = MemoryGrounder(self._session, frames)
        with _ANSWERING, torch.no_grad():
            images = [self._encoded(frame) for frame in shown]
            sizes = [image.size for image in images]
            question = completed(context.question, sizes, ground)
            check_patterns(question, sizes, "The question")
            if plugin is None:
                prompt = self._policy.transcript(images, [_records(context, shown), question])
            else:
                prompt = self._plugin_prompt(plugin, question, shown, images)
            generation = generate(self._policy, prompt, _MAX_TOKENS, None, ground)
        text = final_answer(generation.text) or without_patterns(generation.text)
        # A plug-in also recalls objects of images that are not shown.
        used = context.frames if plugin else shown
        routed = [entry.evidence for frame in used for entry in context.within(frame)]
        pictures = [self._session.preview(frame)[0] for frame in shown]
        supplied = [(phrase, hit) for (_, phrase), hit in ground.hits.items() if hit is not None]
        return LocalReply(text, routed, supplied, generation, self._policy, pictures)

    def _shown_frames(self) -> list[StoredObject]:
        objects = self._context.objects.values()
        named = sum(found.percept.label == SCENE_LABEL for found in objects)
        count = min(max(named, _SHOWN_IMAGES), MAX_NAMED_IMAGES)
        return self._context.frames[:count]

    def _encoded(self, frame: StoredObject) -> ImageTokens:
        backbone = self._policy.backbone
        cache = self._session.encoded_frames
        key = (backbone.name, frame.frame_id)
        # Taken out and put back, so that the cache stays in the order of use.
        image: ImageTokens | None = cache.pop(key, None)
        if image is None:
            preview, size = self._session.preview(frame)
            encoded = backbone.encode_image(preview)
            image = ImageTokens(encoded.features, encoded.grid, size)
        cache[key] = image
        for stale in list(cache)[:-_CACHED_FRAMES]:
            cache.pop(stale, None)
        return image

    def _plugin_prompt(
        self,
        plugin: Plugin,
        question: str,
        shown: Sequence[StoredObject],
        images: Sequence[ImageTokens],
    ) -> Transcript:
        """The best evidence opens the reasoning, where training put the model's own patterns.

        The rest is recalled before the question.
        """
        context = self._context
        sifts = self._session.sifts(self._model.fingerprint)
        self._store_missing_sifts(plugin, sifts)
        related = [link.evidence.id for entry in context.entries for link in entry.related]
        related += sifts.relevant_to(list(context.objects.values()), _MAX_PRELOADED)
        vectors = sifts.of([*context.objects, *related])
        preloaded = self._preloaded(related, vectors)

        patterns = self._opening_patterns(shown, images)
        scenes = {frame.id for frame in shown if frame.percept.label == SCENE_LABEL}
        recallable = vectors.keys() - patterns.keys() - scenes
        parts: list[str | Recalled] = [
            _recalled(entry.evidence.id, entry.question, vectors)
            for entry in context.entries
            if entry.evidence.id in recallable
        ]
        asked = self._policy.transcript(images, [*parts, question], None, preloaded)
        if not patterns:
            return asked
        opening = self._policy.backbone.reply_prefix + ". ".join(patterns.values())
        return replace(asked, prompt=asked.prompt + self._policy.items(opening, images))

    def _opening_patterns(
        self, shown: Sequence[StoredObject], images: Sequence[ImageTokens]
    ) -> dict[int, str]:
        """A grounding pattern for the best hit of each name, by the hit's id."""
        patterns = {}
        names = set()
        for number, (frame, image) in enumerate(zip(shown, images, strict=True)):
            for entry in self._context.within(frame):
                hit = entry.evidence
                if entry.question in names or hit.label == SCENE_LABEL:
                    continue
                names.add(entry.question)
                phrase = f"the {for_local_model(entry.question)}"
                patterns[hit.id] = write_pattern(phrase, number, hit.box, image.size)
        return patterns

    def _preloaded(self, related: Sequence[int], vectors: dict[int, Floats]) -> list[Recalled]:
        """Sifted objects from outside the context, with which the working space starts."""
        objects = self._session.objects(related)
        others = (objects.keys() & vectors.keys()) - self._context.objects.keys()
        usable = [object_id for object_id in dict.fromkeys(related) if object_id in others]
        return [
            _recalled(object_id, objects[object_id].percept.label, vectors)
            for object_id in usable[:_MAX_PRELOADED]
        ]

    def _store_missing_sifts(self, plugin: Plugin, sifts: Sifts) -> None:
        stored = sifts.of(self._context.objects)
        for frame in self._context.frames:
            ids = [entry.evidence.id for entry in self._context.within(frame)]
            missing = [object_id for object_id in ids if object_id not in stored]
            if missing:
                self._store_sifts(plugin, sifts, frame, missing)

    def _store_sifts(
        self, plugin: Plugin, sifts: Sifts, frame: StoredObject, needed: Sequence[int]
    ) -> None:
        """While an image is encoded anyway, its clearest other objects are kept too."""
        image = self._encoded(frame)
        objects = self._session.objects_where(Filters(frame_ids=(frame.frame_id,)))
        ranked = sorted(objects, key=lambda found: -found.percept.quality)
        chosen = ranked[:_SIFTED_PER_IMAGE]
        chosen += [found for found in ranked[_SIFTED_PER_IMAGE:] if found.id in needed]
        if not chosen:
            return
        events = [Event(image, found.percept.box) for found in chosen]
        vectors = to_numpy(plugin.sift(events)[0])  # (objects, width)
        sifts.add({found.id: vector for found, vector in zip(chosen, vectors, strict=True)})


def _recalled(object_id: int, name: str, vectors: dict[int, Floats]) -> Recalled:
    text = f"{for_local_model(name)} #{object_id}"
    return Recalled(torch.from_numpy(vectors[object_id]), text)


def _records(context: RetrievedContext, shown: Sequence[StoredObject]) -> str:
    """The working-space records in plain sentences, which is all that a small model can read."""
    sentences = []
    for number, frame in enumerate(shown, start=1):
        best = {entry.question: entry for entry in reversed(context.within(frame))}
        for name, entry in best.items():
            if entry.evidence.label == SCENE_LABEL:
                continue
            others = ", ".join(map(for_local_model, entry.surroundings))
            around = f", near: {others}" if others else ""
            verb = "may show" if entry.evidence.id in context.unsure else "shows"
            sentences.append(f"Image {number} {verb} the {for_local_model(name)}{around}.\n")
    return "".join(sentences)
