"""A generated multi-image task, and a vision-language model small enough to learn it from scratch.

Each image is a grid of sprites: coloured shapes, clutter, and one landmark. A question grounds
objects in different images. Its answer is the last object's colour, and the landmark around the
first grounded object of that colour. With one image and one object, that is the control task.
"""

import random
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import nn
from transformers import GPT2Config, GPT2Model

from rover_agent.routing.backbones import Backbone
from rover_agent.routing.transcript import ImageTokens

MAX_IMAGES = 4
# An image is SIDE cells across, and a cell is CELL pixels across.
SIDE = 3
CELL = 4
CELLS = SIDE * SIDE
IMAGE_PIXELS = SIDE * CELL
OBJECTS_PER_IMAGE = 4

SHAPES = 3
COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255), "yellow": (255, 255, 0)}
LANDMARKS = ("tree", "well", "barn", "pond", "rock", "gate", "mill", "hut")
_CLUTTER = 8


def _box_word(cell: int) -> str:
    row, column = divmod(cell, SIDE)
    left = column * CELL
    top = row * CELL
    return f"<box>[{left}, {top}, {left + CELL}, {top + CELL}]</box>"


_BOXES = [_box_word(cell) for cell in range(CELLS)]
_OBJECTS = [f"<obj>thing in image {number + 1}</obj>" for number in range(MAX_IMAGES)]
_HEADINGS = [f"Image {number + 1}:" for number in range(MAX_IMAGES)]
_ANSWER_WORDS = [f" {name}" for name in [*COLOURS, *LANDMARKS]]
_WORDS = [".", "?", *_BOXES, *_OBJECTS, *_HEADINGS, *_ANSWER_WORDS]


def _sprites() -> np.ndarray:
    """(sprites, CELL, CELL, 3): objects, landmarks and clutter, in that order."""
    chance = np.random.default_rng(0)
    shapes = chance.random((SHAPES, CELL, CELL, 1)) < 0.7
    objects = [shape * colour for colour in COLOURS.values() for shape in shapes]
    landmarks = chance.integers(0, 2, (len(LANDMARKS), CELL, CELL, 3)) * 255
    clutter = chance.integers(96, 160, (_CLUTTER, CELL, CELL, 3))
    return np.uint8([*objects, *landmarks, *clutter])


_SPRITES = _sprites()
_FIRST_LANDMARK = len(COLOURS) * SHAPES
_FIRST_CLUTTER = _FIRST_LANDMARK + len(LANDMARKS)


class ToyProblem(NamedTuple):
    images: list[np.ndarray]
    question: str
    answer: str


def _object_colours(chance: random.Random, objects: int) -> list[int]:
    """With several objects, exactly one earlier object shares the last one's colour."""
    colours = chance.sample(range(len(COLOURS)), max(1, objects - 1))
    if objects > 1:
        colours.append(chance.choice(colours))
    return colours


def _image_sprites(chance: random.Random, landmark: int) -> list[int]:
    """One for each cell: objects first, then the landmark, then clutter."""
    sprites = chance.choices(range(_FIRST_LANDMARK), k=OBJECTS_PER_IMAGE)
    sprites.append(_FIRST_LANDMARK + landmark)
    sprites += chance.choices(range(_FIRST_CLUTTER, len(_SPRITES)), k=CELLS - len(sprites))
    return sprites


def _render(sprites: list[int]) -> np.ndarray:
    grid = _SPRITES[sprites].reshape(SIDE, SIDE, CELL, CELL, 3)
    return grid.swapaxes(1, 2).reshape(IMAGE_PIXELS, IMAGE_PIXELS, 3)


def problem(chance: random.Random, image_count: int, objects: int) -> ToyProblem:
    """Return a problem over `image_count` images, of which `objects` hold a grounded object."""
    colours = _object_colours(chance, objects)
    landmarks = chance.sample(range(len(LANDMARKS)), image_count)
    visiting_order = chance.sample(range(image_count), image_count)
    images = {}
    question = ""
    for turn, number in enumerate(visiting_order):
        sprites = _image_sprites(chance, landmarks[turn])
        shuffle = chance.sample(range(CELLS), CELLS)
        if turn < objects:
            # The first sprite becomes the grounded object.
            sprites[0] = colours[turn] * SHAPES + chance.randrange(SHAPES)
            question += _OBJECTS[number] + _BOXES[shuffle.index(0)]
        images[number] = _render([sprites[index] for index in shuffle])

    last_colour = colours[-1]
    first_turn = colours.index(last_colour)
    answer = f"{list(COLOURS)[last_colour]} {LANDMARKS[landmarks[first_turn]]}"
    return ToyProblem([images[number] for number in range(image_count)], question, answer)


class _WordTokenizer:
    """One token for each of the task's words."""

    def __init__(self) -> None:
        self._pattern = re.compile("|".join(map(re.escape, _WORDS)))
        self._ids = {word: number for number, word in enumerate(_WORDS)}

    def encode(self, text: str, **options: bool) -> list[int]:
        return [self._ids[word] for word in self._pattern.findall(text)]

    def decode(self, ids: Sequence[int], **options: bool) -> str:
        return "".join(_WORDS[number] for number in ids)


class ToyVlm(Backbone):
    """A small GPT-2 that reads one visual token for each cell."""

    closing = "?"
    reply_prefix = " "
    stop = "."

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
            resid_pdrop=0.0,
            embd_pdrop=0.0,
            attn_pdrop=0.0,
        )
        super().__init__(GPT2Model(config), nn.Linear(width, len(_WORDS)), _WordTokenizer())
        # The vision encoder is frozen, as in the paper: a projection, and a code for each place.
        cell_values = CELL * CELL * 3
        self._projection = torch.randn(cell_values, width) / (cell_values * width) ** 0.5
        self._places = torch.randn(CELLS, width) * width**-0.5

    def encode_image(self, image: Image.Image | np.ndarray) -> ImageTokens:
        grid = np.asarray(image).reshape(SIDE, CELL, SIDE, CELL, 3).swapaxes(1, 2)
        cells = grid.reshape(CELLS, -1)  # (CELLS, CELL * CELL * 3)
        pixels = torch.from_numpy(cells / np.float32(127.5) - 1)
        features = torch.addmm(self._places, pixels, self._projection)
        return ImageTokens(features, (SIDE, SIDE), (IMAGE_PIXELS, IMAGE_PIXELS))
