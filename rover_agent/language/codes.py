"""Product codes. UPC, EAN and ISBN are all spellings of a GTIN, which has 14 digits."""

import re

_GTIN_DIGITS = 14
_PRINTED_LENGTHS = (8, 12, 13, 14)
# In a GS1 code's content, or in its link, the GTIN follows the identifier 01.
_IN_GS1 = re.compile(r"(?:\(01\)|/01/)([0-9]{8,14})(?![0-9])")


def gtins_of(text: str, *, may_lack_zeros: bool = False) -> set[str]:
    """Return the GTINs that a text spells. Eight digits may be both an EAN-8 and a UPC-E.

    `may_lack_zeros` allows for a spreadsheet, which drops those at the front.
    """
    in_gs1 = _IN_GS1.search(text)
    digits = in_gs1[1] if in_gs1 else re.sub(r"[\s-]", "", text)
    if re.fullmatch(r"[0-9]{9}[0-9Xx]", digits) and _is_isbn(digits):
        return {_with_check_digit(f"978{digits[:9]}"), *_if_valid(digits, may_lack_zeros)}
    spellings = [digits]
    if re.fullmatch(r"[01][0-9]{7}", digits):
        spellings.append(_expanded(digits))
    return {gtin for spelling in spellings for gtin in _if_valid(spelling, may_lack_zeros)}


def _if_valid(digits: str, may_lack_zeros: bool) -> list[str]:
    if not re.fullmatch(r"[0-9]{7,14}", digits) or not digits.strip("0"):
        return []
    if len(digits) not in _PRINTED_LENGTHS and not may_lack_zeros:
        return []
    gtin = _with_check_digit(digits[:-1])
    return [gtin] if gtin[-1] == digits[-1] else []


def _with_check_digit(body: str) -> str:
    weighted = sum(int(digit) * (1 if at % 2 else 3) for at, digit in enumerate(reversed(body)))
    return f"{body}{-weighted % 10}".zfill(_GTIN_DIGITS)


def _is_isbn(digits: str) -> bool:
    values = [10 if digit in "Xx" else int(digit) for digit in digits]
    return sum(weight * value for weight, value in enumerate(values, start=1)) % 11 == 0


def _expanded(upc_e: str) -> str:
    """The UPC-A. A UPC-E's last digit before the check says where zeros were left out."""
    rule = upc_e[6]
    if rule in "012":
        body = f"{upc_e[:3]}{rule}0000{upc_e[3:6]}"
    elif rule in "34":
        split = int(rule) + 1
        body = f"{upc_e[:split]}00000{upc_e[split:6]}"
    else:
        body = f"{upc_e[:6]}0000{rule}"
    return body + upc_e[7]
