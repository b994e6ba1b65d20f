"""Matches, comparisons, duplicates and audits as reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rover_agent.catalog.candidates import Candidates
from rover_agent.catalog.results import Audit, Comparison, Likeness, Match, Matches, Unlisted
from rover_agent.errors import RoverError
from rover_agent.media.decode import reduced
from rover_agent.media.drawing import with_boxes
from rover_agent.media.reports import Picture, Report, Row
from rover_agent.media.sources import describe
from rover_agent.memory import Collection, Session

Result = Mapping[str, Sequence[Match]] | Sequence[Match] | Comparison | Sequence[Likeness] | Audit
# The longer side of the pictures in a report, in pixels.
_PHOTO_SIDE = 420
_CATALOG_PHOTO_SIDE = 210


@dataclass(frozen=True)
class Reporter:
    """Lays out a catalog's results as tables with pictures."""

    session: Session
    catalog: Collection
    candidates: Candidates

    def report(self, result: Result) -> Report:
        """Return the report that suits this kind of `result`."""
        if isinstance(result, Audit):
            return self._audit(result)
        if isinstance(result, Comparison):
            return self._comparison(result)
        if isinstance(result, Mapping):
            return self._matches([(describe(photo), found) for photo, found in result.items()])
        if pairs := [item for item in result if isinstance(item, Likeness)]:
            return self._duplicates(pairs)
        if isinstance(result, Matches) and result:
            return self._matches([(result[0].source, result)])
        return self._matches([(item.source, [item]) for item in result if isinstance(item, Match)])

    def _matches(self, photos: Sequence[tuple[str, Sequence[Match]]]) -> Report:
        rows: list[Row] = []
        unknown = 0
        for source, matches in photos:
            for match in matches:
                rows.append(self._match_row(match, "doubtful" if match.doubtful else "matched"))
            if not matches:
                unknown += 1
                rows.append({"photo": self._photo(source), "source": source, "verdict": "unknown"})
            elif isinstance(matches, Matches):
                rows += map(self._unlisted_row, matches.unlisted)
        found = sum(len(matches) for _, matches in photos)
        summary = [f"Products found: {found}. Photos of nothing listed: {unknown}."]
        return Report(f"Matches in {self.catalog.name}", summary, {"": rows})

    def _duplicates(self, pairs: Sequence[Likeness]) -> Report:
        summary = [f"{len(pairs)} pairs of listings look like one product."]
        rows = [self._pair_row(pair) for pair in pairs]
        return Report(f"Duplicates in {self.catalog.name}", summary, {"": rows})

    def _comparison(self, result: Comparison) -> Report:
        skus = [product.sku for product in result.products]
        names = [product.name for product in result.products]
        differences: list[Row] = []
        for column, values in [("name", names), *result.differences.items()]:
            by_sku = dict(zip(skus, values, strict=True))
            differences.append({"": column, **by_sku})
        closest = [self._pair_row(pair) for pair in result.likeness]
        tables = {"Closest photos": closest, "Differences": differences}
        return Report("Products side by side", [], tables)

    def _audit(self, result: Audit) -> Report:
        rows: list[Row] = []
        for sku, matches in result.found.items():
            for match in matches:
                is_forbidden = sku in result.forbidden.get(match.source, ())
                rows.append(self._match_row(match, "forbidden" if is_forbidden else "found"))
        for source, skus in result.missing.items():
            photo = self._photo(source)
            for sku in skus:
                rows.append({"photo": photo, "source": source, "verdict": "missing", "sku": sku})
        rows.sort(key=lambda row: row["verdict"] == "found")  # what breaks a rule comes first
        return Report(f"Audit against {self.catalog.name}", [audit_in_words(result)], {"": rows})

    def _match_row(self, match: Match, verdict: str) -> Row:
        cells = {
            "photo": self._photo(match.source, [match]),
            "source": match.source,
            "verdict": verdict,
            "listing": self._catalog_photo(match.sku),
            **match.model_dump(include={"sku", "name", "score", "box"}),
        }
        if match.time is not None:
            cells["seconds"] = match.time
        attributes = {}
        for column, value in match.attributes.items():
            heading = f"{column} (catalog)" if column in cells else column
            attributes[heading] = value
        return cells | attributes

    def _unlisted_row(self, thing: Unlisted) -> Row:
        return {
            "photo": self._photo(thing.source, [thing]),
            "source": thing.source,
            "verdict": "perhaps unknown" if thing.doubtful else "unknown",
            "box": thing.box,
        }

    def _pair_row(self, pair: Likeness) -> Row:
        first_photo, second_photo = pair.photos or (None, None)
        return {
            "first photo": self._catalog_photo(pair.first, first_photo),
            "first": pair.first,
            "second photo": self._catalog_photo(pair.second, second_photo),
            "second": pair.second,
            "photos alike": pair.picture,
            "names alike": pair.words,
        }

    def _catalog_photo(self, sku: str, source: str | None = None) -> Picture:
        """The product's photo from `source`, or with no source its first."""
        try:
            row = self.candidates.row_of(sku)
        except RoverError:  # retired since
            return Picture.of(None)
        for photo in self.candidates.photos[self.candidates.photo_span(row)]:
            if source is None or photo.source == source:
                return Picture.of(self.catalog.picture(photo), _CATALOG_PHOTO_SIDE)
        return Picture.of(None)

    def _photo(self, source: str, matches: Sequence[Match | Unlisted] = ()) -> Picture:
        """A photo that was matched, with the boxes of `matches` drawn on it."""
        try:
            image, full_size = self.session.pixels_of(source)
        except RoverError:  # it had no file, or has moved
            return Picture.of(None)
        boxes = [(match.box, "") for match in matches]
        return Picture.of(with_boxes(reduced(image, _PHOTO_SIDE), full_size, boxes))


def audit_in_words(result: Audit) -> str:
    """Return one line with the counts of an audit."""
    return (
        f"Checked: {len(result.checked)}. Lacking a required logo: {len(result.missing)}. "
        f"Showing a forbidden one: {len(result.forbidden)}."
    )
