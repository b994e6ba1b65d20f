"""What a catalog returns."""

from collections.abc import Iterable
from typing import Any

from pydantic import Field

from rover_agent.evidence import Box, Failure, Value


class Product(Value):
    """An entry of a catalog: a product or a brand."""

    sku: str
    name: str
    # The catalog's other columns, as text. Under "variants" is a list of each variant's.
    attributes: dict[str, Any] = Field(default_factory=dict)


class ProductHit(Product):
    """A product that a search has found."""

    score: float = Field(ge=0, le=1)
    # Whether its name or a short field has every word. The filters hold of every hit.
    sure: bool
    # The words that it may only mean, or that only its description has.
    unchecked: tuple[str, ...] = ()


class ProductHits(list[ProductHit]):
    """A search's products. `warnings` names the cells that a filter could not judge."""

    def __init__(self, hits: Iterable[ProductHit] = (), warnings: Iterable[str] = ()) -> None:
        super().__init__(hits)
        self.warnings = list(warnings)


class Match(Product):
    """A product in a photo. `alternatives` are the SKUs that came next for the same box."""

    # From 0.5 upwards, the product is taken to be there.
    score: float = Field(ge=0, le=1)
    box: Box
    source: str
    # Whether a person should check it, because another product is close or the fit is weak.
    doubtful: bool
    alternatives: list[str] = Field(default_factory=list)
    # In an audit, the seconds into a video.
    time: float | None = None
    # The barcode that settled it, if one did.
    code: str | None = None


class Unlisted(Value):
    """A thing in a photo that matches nothing in the catalog."""

    source: str
    box: Box
    # Whether it may be a listed product after all: it came close, or had no close-up.
    doubtful: bool
    # What is printed on it, barcodes included.
    text: list[str] = Field(default_factory=list)


class Matches(list[Match]):
    """A photo's matches. `unlisted` has the things beside them that match nothing."""

    def __init__(self, matches: Iterable[Match] = (), unlisted: Iterable[Unlisted] = ()) -> None:
        super().__init__(matches)
        self.unlisted = list(unlisted)


class LoadReport(Value):
    """SKUs by what became of them. `failed` lists rows and photos, not products."""

    added: list[str] = Field(default_factory=list)
    updated: list[str] = Field(default_factory=list)
    unchanged: list[str] = Field(default_factory=list)
    retired: list[str] = Field(default_factory=list)
    failed: list[Failure] = Field(default_factory=list)
    # What was assumed or is lacking in the file as a whole, such as its encoding or its photos.
    warnings: list[str] = Field(default_factory=list)


class Likeness(Value):
    """Cosines of two products' closest photos and of their names. None where one has none."""

    # The two SKUs.
    first: str
    second: str
    picture: float | None
    words: float | None
    # The two closest photos.
    photos: tuple[str, str] | None


class Comparison(Value):
    """Some products side by side, with the likeness of each pair of them."""

    products: list[Product]
    # Each column in which they differ, with a value for each product.
    differences: dict[str, list[Any]]
    likeness: list[Likeness]


class Audit(Value):
    """`found` maps each brand to where it appears, and the others map a source to brands."""

    checked: list[str]
    found: dict[str, list[Match]]
    missing: dict[str, list[str]]
    forbidden: dict[str, list[str]]
