"""A few photos in which blue things are taught as "gadget", which no model knows."""

from tests.fakes import LEFT, MIDDLE, RIGHT
from tests.helpers import names, overlap

PHOTOS = {
    "desk.png": {"apple": [LEFT], "cup": [MIDDLE], "cactus": [RIGHT]},
    "hall.png": {"apple": [LEFT], "banana": [MIDDLE], "cup": [RIGHT]},
    "pair.png": {"cup": [LEFT, RIGHT]},
    "porch.png": {"cup": [LEFT], "apple": [MIDDLE]},
    "shelf.png": {"banana": [LEFT, RIGHT]},
}
# Where they all are, as `places` gives it.
GADGETS = [(name, box) for name, things in PHOTOS.items() for box in things.get("cup", [])]


def fully_marked(album):
    return {album / "desk.png": [MIDDLE], album / "hall.png": [RIGHT], album / "shelf.png": []}


def one_box(album):
    return [(album / "desk.png", MIDDLE)]


def places(hits):
    """Each hit's file and the usual box that it lies on, or else its own box, sorted."""
    usual = (LEFT, MIDDLE, RIGHT)
    boxes = [next((box for box in usual if overlap(box, h.box) > 0.5), h.box) for h in hits]
    return sorted(zip(names(hits), map(tuple, boxes), strict=True))


def found(memory, query="gadget", **options):
    return places(memory.find(query, 50, **options))


def results(memory, query="gadget"):
    """All that a search says, but for the ids."""
    return sorted((hit.source, hit.box, hit.score, hit.sure) for hit in memory.find(query, 50))


def hit_in(memory, source, query="gadget"):
    return memory.find(query, source=source)[0]


def interrupt(*_):
    raise KeyboardInterrupt
