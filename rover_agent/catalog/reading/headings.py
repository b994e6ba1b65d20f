"""The headings that shops give their columns, in the languages that they export in."""

import re
from collections.abc import Iterable

from rover_agent.tabular.cells import plain
from rover_agent.tabular.rows import HeadingTest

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
    " descripcion, descrizione, descricao, beschrijving, beskrivning, beskrivelse, kuvaus, opis,"
    " popis, leírás, descriere, aciklama, описание, опис, περιγραφή,"
    " 説明, 描述, 설명",
    "x": "x",
    "y": "y",
    "w": "w, width",
    "h": "h, height",
    "row id": "id, kimlik, identyfikator",
    "group": "item group id",
    "parent sku": "parent sku",
    "parent": "parent,"
    " übergeordnetes produkt, superior, genitore, hoofd, ascendente, 親, 父级, 上層",
    "children": "configurable variations",
    "child": "super products sku",
    "store view": "store view code, store view",
    # WooCommerce's translations of SKU, some of which mean other things in other files.
    "translated sku": "artikelnummer, artikelnr, ugs, cod, ref, referencia, varenummer,"
    " stok kodu sku, tuotetunnus sku, артикул, cikkszám, katalogové číslo, katalógové číslo,"
    " κωδικός προϊόντος, 商品コード, 货号, 貨號, 상품 코드, รหัสสินค้า, mã sản phẩm, מקט,"
    " رمز المنتج",
    "translated name": "navn,"
    " nimi, nazwa, isim, имя, название, наименование, назва, ім'я, име, naziv,"
    " ime, název, jméno, názov, meno, név, nume, denumire, pavadinimas, nosaukums, nafn,"
    " ürün adi, όνομα, 名前, 商品名, 品名, 名称, 名稱, 商品名称,"
    " 商品名稱, 产品名称, 產品名稱, 标题,"
    " 이름, 상품명,"
    " ชื่อ, ชื่อสินค้า, tên, tên sản phẩm, nama, nama produk, नाम, שם, الاسم, اسم, نام",
}
_IMAGE = re.compile(
    r"(product|main|other|additional|variant|extra|logo|item)?"
    r"((image|img|photo|picture|foto|bild|bilder|imagen)s?\d*(src|url|link|path|file|filename|name)?s?"
    r"|file(name|path)?|path)\d*"
)
_PHOTO_WORD = re.compile(
    r"imag|immagin|img|photo|foto|picture|bild|billed|afbeelding|obraz|zdjec|gorsel|resim|kuva"
    r"|изображ|фото|gallery|galerie|thumbnail|зображ|εικον|kepek|gambar|hinhanh"
    r"|画像|写真|图片|圖片|ภาพ|תמונ|صور|تصاویر|" + plain("이미지")
)
_DESCRIPTION_WORD = re.compile(
    r"descri|beschr|beskriv|kuvaus|opis|leiras|klama|опис|περιγραφ|説明|描述|說明|mota$"
    r"|deskripsi|תיאור|وصف|توضیح|" + plain("설명")
)
_NOT_THE_PRODUCT = re.compile(r"label|caption|title|alt(text)?\d*$|swatch|logo|icon|chart|banner")


SPELLINGS = {role: [plain(name) for name in names.split(",")] for role, names in _NAMES.items()}
_KNOWN = {name for names in SPELLINGS.values() for name in names}


def is_image_heading(name: str) -> bool:
    """Say whether a plain heading says by itself that its column holds images."""
    return len(name) < _LONGEST_KNOWN and bool(_IMAGE.fullmatch(name))


def mentions_description(name: str) -> bool:
    """Say whether a plain heading has a word for description in it."""
    return bool(_DESCRIPTION_WORD.search(name))


def mentions_photos(name: str) -> bool:
    """Say whether a plain heading has a word for photo in it."""
    return bool(_PHOTO_WORD.search(name))


def is_about_other_pictures(name: str) -> bool:
    """Say whether a plain heading names a caption, or a picture of something else."""
    return bool(_NOT_THE_PRODUCT.search(name))


def heading_test(chosen: Iterable[str]) -> HeadingTest:
    """Return a test for a catalog's usual headings, and for those that a caller has chosen."""
    given = {plain(heading) for heading in chosen}

    def is_heading(name: str) -> bool:
        return name in _KNOWN or name in given or is_image_heading(name)

    return is_heading
