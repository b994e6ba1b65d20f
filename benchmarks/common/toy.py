"""A generated multi-image task, and a vision-language model small enough to learn it from scratch.

Each image is a grid of sprites: coloured shapes, clutter, and one landmark. A question grounds
objects in different images. Its answer is the last object's colour, and the landmark around the
first grounded object of that colour. With one image and one object, that is the control task.
"""

import random
import re
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import nn
from transformers import GPT2Config, GPT2Model

from rover_agent.routing.backbones import Backbone
from rover_agent.routing.transcript import ImageTokens

SIDE, CELL, MAX_IMAGES = 3, 4, 4
SHAPES, OBJECTS_PER_IMAGE = 3, 4
COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255), "yellow": (255, 255, 0)}
LANDMARKS = ("tree", "well", "barn", "pond", "rock", "gate", "mill", "hut")
_CLUTTER = 8

_BOXES = [
    f"<box>[{x * CELL}, {y * CELL}, {(x + 1) * CELL}, {(y + 1) * CELL}]</box>"
    for y, x in product(range(SIDE), repeat=2)
]
_OBJECTS = [f"<obj>thing in image {number + 1}</obj>" for number in range(MAX_IMAGES)]
_HEADINGS = [f"Image {number + 1}:" for number in range(MAX_IMAGES)]
_WORDS = [".", "?", *_BOXES, *_OBJECTS, *_HEADINGS, *(f" {w}" for w in (*COLOURS, *LANDMARKS))]


def _sprites() -> np.ndarray:
    """Objects, landmarks and clutter, in that order."""
    chance = np.random.default_rng(0)
    shapes = chance.random((SHAPES, CELL, CELL, 1)) < 0.7
    objects = [shape * colour for colour in COLOURS.values() for shape in shapes]
    landmarks = chance.integers(0, 2, (len(LANDMARKS), CELL, CELL, 3)) * 255
    return np.uint8([*objects, *landmarks, *chance.integers(96, 160, (_CLUTTER, CELL, CELL, 3))])


_SPRITES = _sprites()
_FIRST_LANDMARK = len(COLOURS) * SHAPES


class Problem(NamedTuple):
    images: list[np.ndarray]
    question: str
    answer: str


def problem(chance: random.Random, image_count: int, objects: int) -> Problem:
    """With several objects, exactly one earlier object shares the last one's colour."""
    colours = chance.sample(range(len(COLOURS)), max(1, objects - 1))
    colours += [chance.choice(colours)] if objects > 1 else []
    landmarks = chance.sample(range(len(LANDMARKS)), image_count)
    images, question = {}, ""
    for turn, number in enumerate(chance.sample(range(image_count), image_count)):
        cells = chance.choices(range(_FIRST_LANDMARK), k=OBJECTS_PER_IMAGE)
        cells += [_FIRST_LANDMARK + landmarks[turn]]
        cells += chance.choices(range(len(_SPRITES))[-_CLUTTER:], k=SIDE**2 - len(cells))
        places = chance.sample(range(SIDE**2), SIDE**2)
        if turn < objects:
            cells[0] = colours[turn] * SHAPES + chance.randrange(SHAPES)
            question += _OBJECTS[number] + _BOXES[places.index(0)]
        grid = _SPRITES[[cells[place] for place in places]].reshape(SIDE, SIDE, CELL, CELL, 3)
        images[number] = grid.swapaxes(1, 2).reshape(SIDE * CELL, SIDE * CELL, 3)
    landmark = LANDMARKS[landmarks[colours.index(colours[-1])]]
    answer = f"{list(COLOURS)[colours[-1]]} {landmark}"
    return Problem([images[number] for number in range(image_count)], question, answer)


class _Words:
    _pattern = re.compile("|".join(map(re.escape, _WORDS)))
    _ids = {word: number for number, word in enumerate(_WORDS)}  # noqa: RUF012

    def encode(self, text: str, **options: bool) -> list[int]:
        return [self._ids[word] for word in self._pattern.findall(text)]

    def decode(self, ids: Sequence[int], **options: bool) -> str:
        return "".join(_WORDS[number] for number in ids)


class ToyVlm(Backbone):
    closing, stop, reply_prefix = "?", ".", " "

    def __init__(self, width: int, layers: int, heads: int) -> None:
        config = GPT2Config(
            vocab_size=len(_WORDS),
            n_positions=80,
            n_embd=width,
            n_inner=2 * width,
            n_layer=layers,
            n_head=heads,
            activation_function="gelu",
            initializer_range=width**-0.5,
            bos_token_id=0,
            eos_token_id=0,
            **dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), 0.0),
        )
        super().__init__(GPT2Model(config), nn.Linear(width, len(_WORDS)), _Words())
        # The vision encoder is frozen, as in the paper: a projection, and a code for each place.
        self._projection = torch.randn(CELL * CELL * 3, width) / (CELL * CELL * 3 * width) ** 0.5
        self._places = torch.randn(SIDE**2, width) * width**-0.5

    def encode_image(self, image: Image.Image | np.ndarray) -> ImageTokens:
        patches = np.asarray(image).reshape(SIDE, CELL, SIDE, CELL, 3).swapaxes(1, 2)
        pixels = torch.from_numpy(patches.reshape(SIDE**2, -1) / np.float32(127.5) - 1)
        features = torch.addmm(self._places, pixels, self._projection)
        return ImageTokens(features, (SIDE, SIDE), (SIDE * CELL, SIDE * CELL))
