"""Answering with a local vision-language model, with or without the trained plug-in."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import torch
from PIL import Image

from rover_agent.answering.brief import MAX_NAMED_IMAGES, Brief
from rover_agent.answering.quoting import for_local_model
from rover_agent.errors import RoverError
from rover_agent.evidence import Evidence
from rover_agent.memory import Filters, Session, Sifts, StoredObject
from rover_agent.perception.hub import DEFAULT_VLM, model_name
from rover_agent.perception.perceiver import SCENE_LABEL
from rover_agent.perception.runtime import LOADING, pick_device, to_numpy
from rover_agent.routing.attention import draw_attention
from rover_agent.routing.backbones import inference_dtype, load_backbone
from rover_agent.routing.decoding import Generation, generate
from rover_agent.routing.patterns import final_answer, without_patterns, write_pattern
from rover_agent.routing.plugin import Plugin
from rover_agent.routing.policy import Policy
from rover_agent.routing.trained import FILE_NAME, Trained, load_trained
from rover_agent.routing.transcript import Event, ImageTokens, Recalled, Transcript

# The largest that fits, by the GPU's memory in bytes.
_GPU_MODELS = ((22e9, "Qwen/Qwen2.5-VL-7B-Instruct"), (8e9, "HuggingFaceTB/SmolVLM-Instruct"))
_SHOWN_IMAGES, _CACHED_FRAMES, _MAX_TOKENS = 2, 64, 160
_PRELOADED, _SIFTED_PER_IMAGE = 8, 12

# One answer at a time: they would only compete for the same cores or GPU memory.
_ANSWERING = threading.Lock()


@dataclass(frozen=True)
class LocalReply:
    text: str
    routed: list[Evidence]
    generation: Generation
    policy: Policy
    pictures: list[Image.Image]

    def attention(self) -> Image.Image:
        return draw_attention(self.policy, self.generation.transcript, self.pictures)


def default_model(device: torch.device) -> str:
    if inference_dtype(device) != torch.bfloat16:
        return DEFAULT_VLM
    available = torch.cuda.get_device_properties(device).total_memory
    return next((name for needed, name in _GPU_MODELS if available >= needed), DEFAULT_VLM)


@lru_cache(maxsize=2)
def _load(model: str, plugin_written_at: int | None, device: torch.device) -> Trained:
    if plugin_written_at is not None:
        return load_trained(model, device)
    return Trained(Policy(load_backbone(model, device, inference_dtype(device)), None), "")


def open_model(model: str | None, plugin: Path | None, device_name: str | None) -> Trained:
    device = pick_device(device_name)
    with LOADING:
        if plugin is None:
            return _load(model_name(model or default_model(device)), None, device)
        file = plugin / FILE_NAME if plugin.is_dir() else plugin
        if not file.is_file():
            raise RoverError(
                f"There is no trained plug-in in {plugin}. Give the folder that "
                "`rover-agent train` finished in, or leave the plug-in out."
            )
        return _load(str(file), file.stat().st_mtime_ns, device)


def _records(brief: Brief, shown: Sequence[StoredObject]) -> str:
    """The working-space records in plain sentences, which is all that a small model can read."""
    sentences = []
    for number, frame in enumerate(shown, start=1):
        best = {entry.question: entry for entry in reversed(brief.within(frame))}
        for name, entry in best.items():
            if entry.evidence.label != SCENE_LABEL:
                others = ", ".join(map(for_local_model, entry.surroundings))
                around = f", near: {others}" if others else ""
                sentences.append(f"Image {number} shows the {for_local_model(name)}{around}.\n")
    return "".join(sentences)


class LocalAnswering:
    def __init__(self, model: Trained, session: Session, brief: Brief) -> None:
        self._model, self._policy, self._session, self._brief = model, model.policy, session, brief

    def _encoded(self, frame: StoredObject) -> ImageTokens:
        backbone, cache = self._policy.backbone, self._session.encoded_frames
        key = backbone.name, frame.frame_id
        image: ImageTokens | None = cache.pop(key, None)
        if image is None:
            preview, size = self._session.preview(frame)
            encoded = backbone.encode_image(preview)
            image = ImageTokens(encoded.features, encoded.grid, size)
        cache[key] = image
        for stale in list(cache)[:-_CACHED_FRAMES]:
            cache.pop(stale, None)
        return image

    def reply(self) -> LocalReply:
        brief, plugin = self._brief, self._policy.plugin
        named = sum(found.percept.label == SCENE_LABEL for found in brief.objects.values())
        shown = brief.frames[: min(max(named, _SHOWN_IMAGES), MAX_NAMED_IMAGES)]
        routed = [e.evidence for f in (brief.frames if plugin else shown) for e in brief.within(f)]
        with _ANSWERING, torch.no_grad():
            images = [self._encoded(frame) for frame in shown]
            if plugin is None:
                prompt = self._policy.transcript(images, [_records(brief, shown), brief.question])
            else:
                prompt = self._routed(plugin, shown, images)
            generation = generate(self._policy, prompt, _MAX_TOKENS)
        text = final_answer(generation.text) or without_patterns(generation.text)
        pictures = [self._session.preview(frame)[0] for frame in shown]
        return LocalReply(text, routed, generation, self._policy, pictures)

    def _routed(
        self, plugin: Plugin, shown: Sequence[StoredObject], images: Sequence[ImageTokens]
    ) -> Transcript:
        """The best evidence opens the reasoning, where training put the model's own patterns.
        The rest is recalled before the question."""
        brief, sifts = self._brief, self._session.sifts(self._model.fingerprint)
        stored = sifts.of(brief.objects)
        for frame in brief.frames:
            if missing := [
                e.evidence.id for e in brief.within(frame) if e.evidence.id not in stored
            ]:
                self._store_sifts(plugin, sifts, frame, missing)
        related = [link.evidence.id for entry in brief.entries for link in entry.related]
        wanted = [*related, *sifts.relevant_to(list(brief.objects.values()), _PRELOADED)]
        stored, objects = sifts.of([*brief.objects, *wanted]), self._session.objects(wanted)

        def recalled(object_id: int, name: str) -> Recalled:
            text = f"{for_local_model(name)} #{object_id}"
            return Recalled(torch.from_numpy(stored[object_id]), text)

        grounded: dict[str, int] = {}
        patterns = []
        for number, (frame, image) in enumerate(zip(shown, images, strict=True)):
            for name, hit in ((entry.question, entry.evidence) for entry in brief.within(frame)):
                if name not in grounded and hit.label != SCENE_LABEL:
                    grounded[name] = hit.id
                    phrase = f"the {for_local_model(name)}"
                    patterns.append(write_pattern(phrase, number, hit.box, image.size))
        scenes = {frame.id for frame in shown if frame.percept.label == SCENE_LABEL}
        recallable = stored.keys() - {*grounded.values(), *scenes}
        rest = [entry for entry in brief.entries if entry.evidence.id in recallable]
        parts: list[str | Recalled] = [recalled(e.evidence.id, e.question) for e in rest]
        others = (objects.keys() & stored.keys()) - brief.objects.keys()
        usable = [object_id for object_id in dict.fromkeys(wanted) if object_id in others]
        preloaded = [recalled(i, objects[i].percept.label) for i in usable[:_PRELOADED]]
        policy = self._policy
        asked = policy.transcript(images, [*parts, brief.question], None, preloaded)
        opening = (
            policy.items(policy.backbone.reply_prefix + ". ".join(patterns), images)
            if patterns
            else []
        )
        return replace(asked, prompt=asked.prompt + opening)

    def _store_sifts(
        self, plugin: Plugin, sifts: Sifts, frame: StoredObject, needed: Sequence[int]
    ) -> None:
        """While an image is encoded anyway, its clearest other objects are kept too."""
        session, image = self._session, self._encoded(frame)
        within = Filters(frame_ids=(frame.frame_id,))
        ranked = sorted(session.objects_where(within), key=lambda found: -found.percept.quality)
        chosen = [o for at, o in enumerate(ranked) if at < _SIFTED_PER_IMAGE or o.id in needed]
        if chosen:
            vectors = to_numpy(plugin.sift([Event(image, o.percept.box) for o in chosen])[0])
            sifts.add({found.id: vector for found, vector in zip(chosen, vectors, strict=True)})
