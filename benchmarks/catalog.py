"""Product and logo matching, beside whole-image SigLIP 2 against pictures, names and both."""

import csv
import json
from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from common import command
from common.command import rows_of
from common.metrics import MATCH_IOU, auroc, overlaps
from common.peers import WholeImage
from common.reuse import Reusing
from rover_agent import Catalog, VisualMemory
from rover_agent.evidence import Box
from rover_agent.perception.detectors import open_detector
from rover_agent.perception.hub import DEFAULT_DETECTOR, DEFAULT_ENCODER
from rover_agent.perception.readers import ReaderChoice
from rover_agent.perception.siglip import SiglipEncoder

CONFIRMED_EACH = 2
Labelled = list[tuple[Path, str]]


def labelled(file: Path, column: str) -> Labelled:
    return [(file.parent / row["file_name"], row[column]) for row in rows_of(file)]


def simple_methods(folder: Path, key: str, name: str) -> dict[str, float]:
    peer = WholeImage()
    listed = rows_of(folder / "catalog.csv")
    photos = [photo for photo in labelled(folder / "queries.csv", key) if photo[1]]
    for path, _ in labelled(folder / "catalog.csv", key) + photos:
        peer.remember(str(path))
    pictures, queries = np.split(np.array(peer.vectors), [len(listed)])
    by_picture = queries @ pictures.T
    by_name = queries @ peer.text.embed_text([row[name] for row in listed]).T
    ways = {"picture": by_picture, "name": by_name, "both": by_picture + by_name}
    return {
        way: fmean(
            listed[row][key] == true for row, (_, true) in zip(s.argmax(1), photos, strict=True)
        )
        for way, s in ways.items()
    }


def answers(catalog: Catalog, photos: Labelled) -> dict[str, float]:
    best = [(catalog.match(path, 1, min_score=0)[0], true) for path, true in photos]
    sure = [match.sku == true for match, true in best if not match.doubtful]
    return {
        "top_1": fmean(match.sku == true for match, true in best),
        "top_1_and_called_known": fmean(m.sku == true and m.score >= 0.5 for m, true in best),
        "doubtful": 1 - len(sure) / len(best),
        "top_1_when_sure": fmean(sure),
    }


def grocery(memory: VisualMemory, folder: Path, scratch: Path) -> dict[str, Any]:
    catalog = Catalog(memory, "grocery")
    photos = labelled(folder / "queries.csv", "sku")
    catalog.load(folder / "catalog.csv")
    results: dict[str, Any] = {"catalog_alone": answers(catalog, photos)}

    counts = Counter[str]()
    confirmations = []
    others = []
    for path, sku in photos:
        counts[sku] += 1
        if counts[sku] <= CONFIRMED_EACH:
            confirmations.append(catalog.confirm(path, sku))
        else:
            others.append((path, sku))
    results["after_two_confirmed"] = answers(catalog, others)
    for confirmation in confirmations:
        catalog.undo(confirmation)
    results["a_quarter_left_out"] = left_out(catalog, folder, scratch, 0)
    results["the_other_quarters"] = {
        str(quarter): left_out(catalog, folder, scratch, quarter) for quarter in (1, 2, 3)
    }
    return results


def left_out(catalog: Catalog, folder: Path, scratch: Path, quarter: int) -> dict[str, float]:
    """With every fourth product retired. What is called unknown is doubtful too."""
    photos = labelled(folder / "queries.csv", "sku")
    kept = [row for at, row in enumerate(rows_of(folder / "catalog.csv")) if at % 4 != quarter]
    with (scratch / "fewer.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(kept[0]))
        writer.writeheader()
        writer.writerows(row | {"file_name": folder / row["file_name"]} for row in kept)
    catalog.load(scratch / "fewer.csv", retire=True)
    listed = []
    unlisted = []
    for path, sku in photos:
        is_listed = any(row["sku"] == sku for row in kept)
        (listed if is_listed else unlisted).append(catalog.match(path, 1, min_score=0)[0])
    return {
        "left_out_called_unknown": fmean(match.score < 0.5 for match in unlisted),
        "left_out_unknown_or_doubtful": fmean(match.doubtful for match in unlisted),
        "listed_called_unknown": fmean(match.score < 0.5 for match in listed),
        "listed_unknown_or_doubtful": fmean(match.doubtful for match in listed),
        "auroc": auroc([match.score for match in unlisted], [match.score for match in listed]),
    }


def logos(memory: VisualMemory, folder: Path) -> dict[str, float]:
    catalog = Catalog(memory, "logos")
    labels = json.loads((folder / "labels.json").read_bytes())
    catalog.load(folder / "catalog.csv")
    ids = {folder / image["file_name"]: image["id"] for image in labels["images"]}
    right = []
    found = []
    flagged = []
    shares = []
    for path, brand in labelled(folder / "queries.csv", "brand"):
        match = catalog.match(path, 1, min_score=0)[0]
        if not brand:
            flagged.append(match.score >= 0.5)
            continue
        notes = [note["bbox"] for note in labels["annotations"] if note["image_id"] == ids[path]]
        right.append(match.sku == brand)
        found.append(right[-1] and match.score >= 0.5)
        shares.append(
            right[-1] * max(overlaps(match.box, [Box(x, y, x + w, y + h) for x, y, w, h in notes]))
        )
    return {
        "top_1": fmean(right),
        "top_1_and_called_known": fmean(found),
        "logo_free_flagged": fmean(flagged),
        "box_at_iou_50": fmean(share >= MATCH_IOU for share in shares),
        "box_touches_logo": fmean(share > 0 for share in shares),
    }


def main() -> None:
    parser = command.parser(__doc__)
    parser.add_argument(
        "--sets", nargs="+", choices=["grocery", "logos"], default=["grocery", "logos"]
    )
    parser.add_argument("--reader", default=command.packaged_reader(), help='or "off"')
    options = parser.parse_args()
    results = {}
    encoder = Reusing(SiglipEncoder(DEFAULT_ENCODER), "encode", 1200)
    detector = Reusing(open_detector(DEFAULT_DETECTOR), "propose", 1200)
    reader = ReaderChoice(options.reader).opened()
    reader = reader and Reusing(reader, "read", 1200)
    models = {"encoder": encoder, "detector": detector, "reader": reader}
    with (
        command.workspace(options.keep) as scratch,
        VisualMemory(scratch / "catalogs", **models) as memory,
    ):
        for name in options.sets:
            folder = options.data / name
            is_logos = name == "logos"
            results[name] = {
                "rover": logos(memory, folder) if is_logos else grocery(memory, folder, scratch),
                "whole_image": simple_methods(
                    folder, *(("brand",) * 2 if is_logos else ("sku", "name"))
                ),
            }
    command.report(results, options.json)


if __name__ == "__main__":
    main()
