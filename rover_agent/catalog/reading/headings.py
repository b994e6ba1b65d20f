"""The headings that shops give their columns, in the languages that they export in."""

import re
import unicodedata
from collections.abc import Collection, Iterable

_LONGEST_KNOWN = 80

# Earlier names win, so a file with both `sku` and `id` is not ambiguous. Stored catalogs are keyed
# by the column that wins, so the order is fixed, and a new name must not outrank a key's column.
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
    "description": "description, body html, product description, short description, beschreibung,"
    " descripcion, descrizione, descricao, beschrijving",
    "x": "x",
    "y": "y",
    "w": "w, width",
    "h": "h, height",
    "row id": "id, kimlik, identyfikator",
    "group": "item group id",
    "parent sku": "parent sku",
    "parent": "parent, übergeordnetes produkt, superior, genitore, hoofd, ascendente",
    "children": "configurable variations",
    "store view": "store view code, store view",
    # WooCommerce's translations of SKU, some of which mean other things in other files.
    "translated sku": "artikelnummer, artikelnr, ugs, cod, ref, referencia, varenummer,"
    " stok kodu sku, tuotetunnus sku, артикул",
    "translated name": "navn, nimi, nazwa, isim, имя, название",
}
_IMAGE = re.compile(
    r"(product|main|other|additional|variant|extra|logo|item)?"
    r"((image|img|photo|picture|foto|bild|bilder|imagen)s?\d*(src|url|link|path|file|filename|name)?s?"
    r"|file(name|path)?|path)\d*"
)
_PHOTO_WORD = re.compile(
    r"imag|immagin|img|photo|foto|picture|bild|billed|afbeelding|obraz|zdjec|gorsel|resim|kuva"
    r"|изображ|фото|gallery|galerie|thumbnail"
)
_NOT_THE_PRODUCT = re.compile(r"label|caption|title|alt(text)?\d*$|swatch|logo|icon|chart|banner")


def plain(heading: str) -> str:
    """Without case, accents, spaces, punctuation, or a feed's `g:`."""
    letters = unicodedata.normalize("NFKD", heading.casefold().strip().removeprefix("g:"))
    return "".join(letter for letter in letters if letter.isalnum())


SPELLINGS = {role: [plain(name) for name in names.split(",")] for role, names in _NAMES.items()}
_KNOWN = {name for names in SPELLINGS.values() for name in names}


def is_image_heading(name: str) -> bool:
    """Whether a plain heading says by itself that its column holds images."""
    return len(name) < _LONGEST_KNOWN and bool(_IMAGE.fullmatch(name))


def mentions_photos(name: str) -> bool:
    return bool(_PHOTO_WORD.search(name))


def is_about_other_pictures(name: str) -> bool:
    """Whether a plain heading names a caption, or a picture of something besides the product."""
    return bool(_NOT_THE_PRODUCT.search(name))


def count_known(cells: Iterable[str], expected: Collection[str]) -> int:
    """How many different cells of a row read as headings."""
    given = {plain(heading) for heading in expected}
    names = {plain(cell) for cell in cells if len(cell) < _LONGEST_KNOWN}
    return sum(name in _KNOWN or name in given or is_image_heading(name) for name in names)
