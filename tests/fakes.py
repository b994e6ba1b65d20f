"""Small models that see coloured rectangles as everyday things."""

import os
import signal
import zlib

import numpy as np
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from PIL import Image, ImageDraw
from scipy import ndimage

from rover_agent import VisualMemory
from rover_agent.geometry import unit
from rover_agent.perception.protocols import Masks, Proposals

COLOURS = {
    "wall": (128, 128, 128),
    "apple": (230, 20, 20),
    "cup": (20, 20, 230),
    "banana": (230, 230, 20),
    "cactus": (20, 200, 20),
}
THINGS = list(COLOURS)[1:]
_OF_COLOUR = {
    "grey object": "wall",
    "red object": "apple",
    "blue object": "cup",
    "yellow object": "banana",
    "green object": "cactus",
}
LEFT = (20, 60, 80, 140)
MIDDLE = (100, 60, 160, 140)
RIGHT = (240, 60, 300, 140)
WHOLE = (0, 0, 320, 240)


def picture(size=(320, 240), *, serial=0, **things):
    """Each thing is a box or a list of boxes. `serial` makes otherwise equal pictures differ."""
    image = Image.new("RGB", size, COLOURS["wall"])
    for name, boxes in things.items():
        for x0, y0, x1, y1 in boxes if isinstance(boxes, list) else [boxes]:
            ImageDraw.Draw(image).rectangle((x0, y0, x1 - 1, y1 - 1), COLOURS[name])
    image.putpixel((0, 0), (118 + serial % 20, 118 + serial // 20 % 20, 128))
    return image


def _kinds(image):
    pixels = np.asarray(image, np.int16)[..., None, :]
    return np.abs(pixels - np.array(list(COLOURS.values()), np.int16)).sum(-1).argmin(-1)


class Grid:
    def __init__(self, features):
        self.features = features

    def read(self, weights, focus):
        return unit(weights @ self.features.reshape(weights.shape[1], -1)).astype(np.float32)


class ColourEncoder:
    def __init__(self, version=1):
        self.name = f"colours-{version}"
        self.fingerprint = f"colours-print-{version}"
        self.passes = 0
        self._width = 56 + 8 * version

    def embed_text(self, phrases):
        phrases = [_OF_COLOUR.get(phrase, phrase) for phrase in phrases]
        seeds = (zlib.crc32(f"{self.name} {p.removesuffix('s')}".encode()) for p in phrases)
        return unit(np.float32([np.random.default_rng(s).normal(size=self._width) for s in seeds]))

    def encode(self, image):
        self.passes += 1
        kinds = _kinds(image.resize((16, 16), Image.Resampling.NEAREST))
        return Grid(self.embed_text(list(COLOURS))[kinds])


class BlobDetector:
    name = "blobs"
    classes = ()

    def propose(self, image):
        kinds = _kinds(image.resize((160, 120), Image.Resampling.NEAREST))
        boxes = [
            (across.start / 160, down.start / 120, across.stop / 160, down.stop / 120)
            for kind in range(1, len(COLOURS))
            for down, across in ndimage.find_objects(ndimage.label(kinds == kind)[0])
        ]
        count = len(boxes)
        return Proposals(
            np.float32(boxes).reshape(-1, 4), np.ones(count, "f"), np.zeros((count, 0), "f")
        )


class NamingDetector(BlobDetector):
    """Knows apples and cups. It gives each one `belief`, and with `mistaken` the other's name."""

    name = "named-blobs"
    classes = ("apple", "cup")

    def __init__(self, belief=0.95, mistaken=False):
        self._belief = belief
        self._mistaken = mistaken

    def propose(self, image):
        found = super().propose(image)
        centres = (found.boxes[:, :2] + found.boxes[:, 2:]) / 2 * image.size
        things = [
            list(COLOURS)[_kinds(image.crop((x, y, x + 1, y + 1))).item()]
            for x, y in centres.astype(int)
        ]
        names = self.classes[::-1] if self._mistaken else self.classes
        is_named = np.float32([[thing == name for name in names] for thing in things])
        return Proposals(found.boxes, found.objectness, self._belief * is_named.reshape(-1, 2))


class ChoosyDetector(NamingDetector):
    """It doubts that anything but an apple or a cup is an object, so nothing else is tracked."""

    def propose(self, image):
        found = super().propose(image)
        found.objectness[~found.probabilities.any(axis=1)] = 0.1
        return found


class BlobSegmenter:
    """A mask is the patch of one colour at a point, or at a box's middle."""

    name = "blob-masks"

    def __init__(self):
        self.passes = 0

    def encode(self, image):
        self.passes += 1
        return _Blobs(_kinds(image.resize((160, 120), Image.Resampling.NEAREST)))


class _Blobs:
    def __init__(self, kinds):
        self._kinds = kinds

    def _mask(self, x, y):
        at = (min(int(120 * y), 119), min(int(160 * x), 159))
        numbered, _ = ndimage.label(self._kinds == self._kinds[at])
        return np.where(numbered == numbered[at], 10, -10)

    def at_points(self, points):
        return Masks(
            np.float32([self._mask(*point) for point in points]), np.ones(len(points), "f")
        )

    def in_boxes(self, boxes):
        return self.at_points((boxes[:, :2] + boxes[:, 2:]) / 2)


def open_memory(
    folder, namespace="default", encoder=None, detector=None, segmenter=None, backbone=None, **text
):
    return VisualMemory(
        folder,
        namespace,
        encoder=encoder or ColourEncoder(),
        detector=detector or BlobDetector(),
        segmenter=segmenter or BlobSegmenter(),
        backbone=backbone or ColourBackbone(),
        **text,
    )


def calling(*requests, tool="rover"):
    calls = [{"name": tool, "args": args, "id": f"call_{at}"} for at, args in enumerate(requests)]
    return AIMessage("", tool_calls=calls)


class ScriptedModel(BaseChatModel):
    """Gives its replies in order, then says "done". Keeps what it was sent."""

    replies: list = []  # noqa: RUF012
    received: list = []  # noqa: RUF012

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        self.received.append(messages)
        reply = self.replies.pop(0) if self.replies else "done"
        message = AIMessage(reply) if isinstance(reply, str) else reply
        return ChatResult(generations=[ChatGeneration(message=message)])


class ColourSurface:
    """A patch is known by which of the colours it has."""

    fingerprint = "colour-surface"

    def __init__(self):
        self.passes = 0

    def patches(self, image):
        self.passes += 1
        kinds = np.eye(len(COLOURS), dtype="f")[_kinds(image.resize((32, 24), 0))]
        return np.stack([kinds, kinds], axis=2)

    def signature(self, crop):
        counts = np.bincount(_kinds(crop).ravel(), minlength=len(COLOURS))
        return unit(np.float32(counts * (np.arange(len(COLOURS)) > 0)))


class ColourBackbone:
    """A patch is known by its mean colour, however slight the difference."""

    fingerprint = "colour-backbone"
    _ANCHORS = np.stack(np.meshgrid(*[np.linspace(0, 255, 3)] * 3), axis=-1).reshape(-1, 3)

    def __init__(self):
        self.passes = 0

    def features(self, image, columns, rows):
        self.passes += 1
        colours = np.asarray(image.resize((columns, rows), Image.Resampling.BOX), "f")
        distances = np.linalg.norm(colours[:, :, None] - self._ANCHORS, axis=-1)
        vectors = unit(np.float32(np.exp(-((distances / 80) ** 2))))
        return np.stack([vectors] * 3, axis=2)


class DyingEncoder(ColourEncoder):
    """Its process is killed at the first banana that any copy of it meets."""

    def __init__(self, marker):
        super().__init__()
        self._marker = marker

    def encode(self, image):
        if (_kinds(image) == list(COLOURS).index("banana")).any() and not self._marker.exists():
            self._marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().encode(image)


class BoxWidth:
    """A signal."""

    name = "box width"

    def measure(self, image, boxes):
        return [round(box.x1 - box.x0) for box in boxes]
