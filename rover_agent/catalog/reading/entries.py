"""What is read from a catalog's file or folder, before anything is stored."""

from dataclasses import dataclass, field

from rover_agent.evidence import Box, Failure

# A path or a URL, with the box that holds the product.
Photo = tuple[str, Box | None]
# A product's other columns as text. Under "variants" is a list of each variant's.
Attributes = dict[str, str | list[dict[str, str]]]


@dataclass
class Listing:
    # What stays the same from one export to the next: a handle, a group, an ID or the SKU.
    key: str
    sku: str
    name: str
    # The words that the encoder is given. Empty if the name is only a code.
    phrase: str
    attributes: Attributes = field(default_factory=dict)
    photos: list[Photo] = field(default_factory=list)
    is_logo: bool = False
    # An earlier load may have stored its rows as products, under these keys.
    variant_skus: list[str] = field(default_factory=list)
    # Or under these, which count only if the stored product agrees, by name or by SKU.
    names_by_row_id: dict[str, str] = field(default_factory=dict)


@dataclass
class Listings:
    products: list[Listing] = field(default_factory=list)
    failed: list[Failure] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Rows that could not be read may have held any product, so none may be retired.
    unread_rows: int = 0

    def fail_row(self, file: str, line: int, reason: str) -> None:
        """Report a row that could not be used."""
        place = f"{file}, row {line}"
        self.failed.append(Failure(source=place, reason=f"{place}: {reason}"))
