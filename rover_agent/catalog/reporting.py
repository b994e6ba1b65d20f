"""Matches, comparisons, duplicates and audits as reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rover_agent.catalog.lineup import Lineup
from rover_agent.catalog.results import Audit, Comparison, Likeness, Match
from rover_agent.errors import RoverError
from rover_agent.media.decode import reduced
from rover_agent.media.drawing import with_boxes
from rover_agent.media.reports import Picture, Report, Row
from rover_agent.media.sources import describe
from rover_agent.memory import Collection, Session

Result = Mapping[str, Sequence[Match]] | Sequence[Match] | Comparison | Sequence[Likeness] | Audit
_SIDE = 420


@dataclass(frozen=True)
class Reporter:
    session: Session
    catalog: Collection
    lineup: Lineup

    def report(self, result: Result) -> Report:
        if isinstance(result, Audit):
            return self._audit(result)
        if isinstance(result, Comparison):
            return self._comparison(result)
        if isinstance(result, Mapping):
            return self._matches([(describe(photo), found) for photo, found in result.items()])
        if pairs := [item for item in result if isinstance(item, Likeness)]:
            summary = [f"{len(pairs)} pairs of listings look like one product."]
            return Report(f"Duplicates in {self.catalog.name}", summary, {"": self._pairs(pairs)})
        return self._matches([(m.source, [m]) for m in result if isinstance(m, Match)])

    def _listed(self, sku: str, source: str | None = None) -> Picture:
        try:
            photos = self.lineup.photos[self.lineup.span(self.lineup.row_of(sku))]
        except RoverError:  # retired since
            return Picture.of(None)
        photo = next((p for p in photos if source in (None, p.source)), None)
        return Picture.of(self.catalog.picture(photo) if photo else None, _SIDE // 2)

    def _photo(self, source: str, matches: Sequence[Match]) -> Picture:
        try:
            image, size = self.session.pixels_of(source)
        except RoverError:  # it had no file, or has moved
            return Picture.of(None)
        return Picture.of(with_boxes(reduced(image, _SIDE), size, [(m.box, "") for m in matches]))

    def _row(self, match: Match, verdict: str) -> Row:
        own = {
            "photo": self._photo(match.source, [match]),
            "source": match.source,
            "verdict": verdict,
            "listing": self._listed(match.sku),
            **match.model_dump(include={"sku", "name", "score", "box"}),
            **({} if match.time is None else {"seconds": match.time}),
        }
        others = {
            f"{name} (catalog)" if name in own else name: v for name, v in match.attributes.items()
        }
        return own | others

    def _matches(self, photos: Sequence[tuple[str, Sequence[Match]]]) -> Report:
        rows: list[Row] = []
        for source, matches in photos:
            rows += [self._row(m, "doubtful" if m.doubtful else "matched") for m in matches] or [
                {"photo": self._photo(source, []), "source": source, "verdict": "unknown"}
            ]
        unknown = sum(not matches for _, matches in photos)
        summary = [f"Products found: {len(rows) - unknown}. Photos of nothing listed: {unknown}."]
        return Report(f"Matches in {self.catalog.name}", summary, {"": rows})

    def _pairs(self, pairs: Sequence[Likeness]) -> list[Row]:
        return [
            {
                "first photo": self._listed(pair.first, pair.photos and pair.photos[0]),
                "first": pair.first,
                "second photo": self._listed(pair.second, pair.photos and pair.photos[1]),
                "second": pair.second,
                "photos alike": pair.picture,
                "names alike": pair.words,
            }
            for pair in pairs
        ]

    def _comparison(self, result: Comparison) -> Report:
        def row(title: str, values: Sequence[object]) -> Row:
            return {"": title, **{p.sku: v for p, v in zip(result.products, values, strict=True)}}

        rows = [row("name", [product.name for product in result.products])]
        rows += [row(name, values) for name, values in result.differences.items()]
        tables = {"Closest photos": self._pairs(result.likeness), "Differences": rows}
        return Report("Products side by side", [], tables)

    def _audit(self, result: Audit) -> Report:
        rows: list[Row] = []
        for sku, matches in result.found.items():
            for match in matches:
                is_barred = sku in result.forbidden.get(match.source, ())
                rows.append(self._row(match, "forbidden" if is_barred else "found"))
        for source, skus in result.missing.items():
            photo = self._photo(source, [])
            rows += [
                {"photo": photo, "source": source, "verdict": "missing", "sku": s} for s in skus
            ]
        rows.sort(key=lambda row: row["verdict"] == "found")
        return Report(f"Audit against {self.catalog.name}", [audit_in_words(result)], {"": rows})


def audit_in_words(result: Audit) -> str:
    return (
        f"Checked: {len(result.checked)}. Lacking a required logo: {len(result.missing)}. "
        f"Showing a forbidden one: {len(result.forbidden)}."
    )
