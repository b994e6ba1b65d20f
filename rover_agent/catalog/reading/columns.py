"""What a catalog's columns mean."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rover_agent.errors import RoverError

Mapped = Mapping[str, str | Sequence[str]]

# Earlier names win, so a file with both `sku` and `id` is not ambiguous.
_NAMES = {
    "handle": "handle, url handle",
    "sku": "sku, variant sku, seller sku, item sku, product sku, sku code, sku id, id, product id,"
    " item id, offer id, article number, article no, item number, item no, product code,"
    " item code, product number, part number, artikelnummer, artikelnr, art nr, reference, ref,"
    " referencia, code, mpn, gtin, ean, upc, barcode",
    "name": "name, title, product name, product title, item name, product, item, bezeichnung,"
    " produktname, titel, nom, nombre, nome, namn, naam",
    "brand": "brand, brand name, vendor, manufacturer, logo, marke, marque, marca",
    "category": "type, product type, coarse class, subcategory, category, categories,"
    " product category, kategorie, categorie, categoria",
    "description": "description, body html, product description, short description, beschreibung",
    "x": "x",
    "y": "y",
    "w": "w, width",
    "h": "h, height",
}
BOX = ("x", "y", "w", "h")
_ROLES = (*_NAMES, "image")
_IMAGE = re.compile(
    r"(product|main|other|additional|variant|extra|logo|item)?"
    r"((image|img|photo|picture|foto|bild|bilder|imagen)s?\d*(src|url|link|path|file|filename|name)?s?"
    r"|file(name|path)?|path)\d*"
)


def plain(heading: str) -> str:
    """Without case, accents, spaces, punctuation, or a feed's `g:`."""
    letters = unicodedata.normalize("NFKD", heading.casefold().strip().removeprefix("g:"))
    return "".join(letter for letter in letters if letter.isalnum())


_SPELLINGS = {role: [plain(name) for name in names.split(",")] for role, names in _NAMES.items()}
_KNOWN = {name for names in _SPELLINGS.values() for name in names}


def _listed(value: str | Sequence[str]) -> list[str]:
    return [value] if isinstance(value, str) else list(value)


def checked_mapping(columns: object) -> dict[str, list[str]]:
    if columns is None:
        return {}
    if not isinstance(columns, Mapping) or not all(
        role in _ROLES
        and isinstance(value, str | list | tuple)
        and all(isinstance(heading, str) for heading in _listed(value))
        and (role == "image" or len(_listed(value)) == 1)
        for role, value in columns.items()
    ):
        raise RoverError(
            f"`columns` maps a role ({', '.join(_ROLES)}) to a column's heading, and image to one "
            f"or several; got {columns!r:.200}."
        )
    return {role: _listed(value) for role, value in columns.items()}


def recognised(headings: Sequence[str], mapping: Mapped) -> int:
    """How many different cells of a row read as headings."""
    given = {plain(heading) for value in mapping.values() for heading in _listed(value)}
    names = {plain(heading) for heading in headings if len(heading) < 80}
    return sum(name in _KNOWN or name in given or bool(_IMAGE.fullmatch(name)) for name in names)


@dataclass(frozen=True)
class Columns:
    # Each role's position among the headings.
    at: dict[str, int]
    images: list[int]
    # The role whose value names a product.
    identity: str


def columns_of(headings: Sequence[str], mapping: Mapped, file: str) -> Columns:
    names = [plain(heading) for heading in headings]
    shown = ", ".join(heading for heading in headings if heading)[:400]

    def positions(name: str) -> list[int]:
        return [at for at, other in enumerate(names) if other == name]

    def only(name: str, role: str) -> int:
        if len(found := positions(name)) > 1:
            raise RoverError(
                f"{file} has {len(found)} columns called {headings[found[0]]}, and each could be "
                f"the {role}. Rename all but one."
            )
        return found[0]

    at: dict[str, int] = {}
    for role, value in mapping.items():
        for heading in _listed(value):
            if plain(heading) not in names:
                raise RoverError(f"{file} has no column {heading}. Its columns are: {shown}.")
            if role != "image":
                exact = [n for n, other in enumerate(headings) if other == heading]
                at[role] = exact[0] if len(exact) == 1 else only(plain(heading), role)
    if "image" in mapping:
        images = [n for heading in _listed(mapping["image"]) for n in positions(plain(heading))]
    else:
        images = [n for n, name in enumerate(names) if _IMAGE.fullmatch(name)]
        images = [n for n in images if n not in at.values()]
    taken = {*at.values(), *images}
    for role, spellings in _SPELLINGS.items():
        free = [name for name in spellings if set(positions(name)) - taken]
        # A chosen sku column is not overruled by a handle.
        if free and role not in at and not (role == "handle" and "sku" in mapping):
            at[role] = only(free[0], role)
    if not all(role in at for role in BOX):  # a width alone is the product's
        at = {role: position for role, position in at.items() if role not in BOX}
    identity = next((role for role in ("handle", "sku", "name", "brand") if role in at), None)
    if identity is None:
        raise RoverError(
            f"No column of {file} names the product. Its columns are: {shown}. Map one, as in "
            "columns={'sku': 'Article', 'image': 'Shot'}, or --column sku=Article."
        )
    return Columns(at, images, identity)
