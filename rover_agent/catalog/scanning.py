"""Barcodes in a photo, which settle what its looks leave open."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from rover_agent.catalog.candidates import Candidates
from rover_agent.catalog.findings import DOUBT, Finding
from rover_agent.evidence import Box
from rover_agent.geometry import box_area
from rover_agent.language.codes import gtins_of
from rover_agent.memory import holds
from rover_agent.perception.lines import Line


class Scanned(NamedTuple):
    """A product whose barcode was read."""

    row: int
    code: str
    box: Box
    # The other products that the catalog gives the same code.
    rivals: list[int]


def settled(
    findings: Sequence[Finding], codes: Sequence[Line], candidates: Candidates
) -> tuple[list[Scanned], list[Finding]]:
    """Return the products that the codes name, and what is left of the findings."""
    scanned = []
    left = list(findings)
    for code in codes:
        rows = sorted(candidates.rows_with_code(code.text))
        under = [
            finding
            for finding in left
            if holds(finding.pack_box, code.box) and not candidates.is_logo[finding.best]
        ]
        pack = min(under, key=lambda finding: box_area(finding.pack_box), default=None)
        # The search may have found parts of the same pack too.
        same = [finding for finding in left if pack and _is_part(finding, pack)]
        if rows:
            if pack is not None:
                rows.sort(key=(-pack.ranking).__getitem__)
            left = [finding for finding in left if finding not in same]
            scanned.append(
                Scanned(rows[0], code.text, pack.pack_box if pack else code.box, rows[1:])
            )
        elif pack is not None and _rules_out(code, pack, candidates):
            left = [_unlisted(finding) if finding in same else finding for finding in left]
    return scanned, left


def _is_part(finding: Finding, pack: Finding) -> bool:
    is_alike = finding.best == pack.best or not finding.is_listed
    return is_alike and holds(pack.pack_box, finding.box)


def _unlisted(finding: Finding) -> Finding:
    return replace(finding, checked_margin=-2 * DOUBT.sure_margin)


def _rules_out(code: Line, pack: Finding, candidates: Candidates) -> bool:
    """A pack with a product code that is not listed is no product whose own code is known."""
    return bool(gtins_of(code.text) and candidates.products[pack.best].gtins())
