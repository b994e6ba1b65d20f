"""Defect detection with one default setting, beside plain nearest DINOv2 patches."""

import hashlib
import json
import random
from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageFilter
from transformers import Dinov2Model

from common import command
from common.metrics import auroc
from rover_agent import Inspection, Inspector, VisualMemory, load_image
from rover_agent.geometry import Floats
from rover_agent.perception.dino import Dino
from rover_agent.perception.hub import DEFAULT_SURFACE_MODEL
from rover_agent.perception.runtime import IMAGENET, load_weights, pick_device, pixel_tensor

SPOILERS = {
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(1.5)),
    "dark": lambda image: ImageEnhance.Brightness(image).enhance(0.25),
    "burnt": lambda image: ImageEnhance.Brightness(image).enhance(4),
}
Scorer = Callable[[Path], float]
Boxes = list[tuple[float, ...]]


class SavingDino(Dino):
    """The default model, which keeps each image's patches in a folder for later runs."""

    def __init__(self, folder: Path) -> None:
        super().__init__(DEFAULT_SURFACE_MODEL)
        self._folder = folder / hashlib.sha256(self.fingerprint.encode()).hexdigest()[:16]
        self._folder.mkdir(parents=True, exist_ok=True)

    def patches(self, image: Image.Image, across: int | None = None) -> Floats:
        digest = hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()
        file = self._folder / f"{digest}_{across}.npy"
        if not file.exists():
            np.save(file, super().patches(image, across))
        return np.load(file)


def split(folder: Path) -> list[list[Path]]:
    return [
        sorted((folder / part).iterdir()) for part in ("train/good", "test/good", "test/defective")
    ]


def nearest_patch(enrolled: list[Path]) -> Scorer:
    """DINOv2-small at 448 px, and the mean of the 10 worst patches."""
    model = load_weights(Dinov2Model, DEFAULT_SURFACE_MODEL, device := pick_device())

    def patches(path: Path) -> torch.Tensor:
        pixels = pixel_tensor(load_image(path), (448, 448), *IMAGENET).to(device)
        return torch.nn.functional.normalize(model(pixels).last_hidden_state[0, 1:], dim=-1)

    bank = torch.cat([patches(path) for path in enrolled])
    return lambda path: float((1 - (patches(path) @ bank.T).amax(dim=1)).topk(10).values.mean())


def patchcore(enrolled: list[Path]) -> Scorer:
    """anomalib's own model, at 256 px with a 10% coreset. It needs `pip install anomalib`."""
    from anomalib.models.image.patchcore.torch_model import PatchcoreModel

    model = PatchcoreModel(layers=["layer2", "layer3"], backbone="resnet50.a1_in1k").train()
    pixels = cache(lambda path: pixel_tensor(load_image(path), (256, 256), *IMAGENET))
    with torch.no_grad():
        for path in enrolled:
            model(pixels(path))
        model.subsample_embedding(0.1)
    return torch.no_grad()(lambda path: float(model.eval()(pixels(path)).pred_score))


def figures(passed: list[Inspection], failed: list[Inspection]) -> dict[str, float]:
    """From the verdicts on good parts and on bad ones."""
    tenth = sorted(r.score for r in passed)[-1 - len(passed) // 10]
    return {
        "auroc": auroc([r.score for r in passed], [r.score for r in failed]),
        "good_flagged": fmean(r.defective for r in passed),
        "bad_flagged": fmean(r.defective for r in failed),
        "bad_flagged_or_doubtful": fmean(r.defective or r.doubtful for r in failed),
        "good_flagged_or_doubtful": fmean(r.defective or r.doubtful for r in passed),
        "bad_above_90_percent_of_good": fmean(r.score > tenth for r in failed),
        "retake": fmean(r.verdict == "retake" for r in passed + failed),
    }


def from_good_images(
    memory: VisualMemory, model: Dino, folder: Path, counts: list[int], peers: list[str]
) -> dict[str, Any]:
    enrolled, good, bad = split(folder)
    results = {}
    for shots in counts:
        inspector = Inspector(memory, f"{folder.name} {shots}", model=model)
        inspector.enroll(enrolled[:shots])
        passed, failed = (inspector.inspect_all(paths, remember=False) for paths in (good, bad))
        results[f"{shots}_shot"] = figures(passed, failed)
    for name, spoil in SPOILERS.items():
        spoiled = inspector.inspect_all([spoil(load_image(p)) for p in good[:10]], remember=False)
        results[name] = {v: fmean(r.verdict == v for r in spoiled) for v in ("retake", "defective")}
    for name in peers:
        score = {"nearest_patch": nearest_patch, "patchcore": patchcore}[name](enrolled)
        results[name] = {"auroc": auroc(list(map(score, good)), list(map(score, bad)))}
    return results


def true_boxes(folder: Path) -> dict[Path, Boxes]:
    """Each image's labelled boxes, as corners. An image without any is left out."""
    labels = json.loads((folder / "labels.json").read_bytes())
    files = {image["id"]: folder / image["file_name"] for image in labels["images"]}
    boxes: dict[Path, Boxes] = {}
    for annotation in labels.get("annotations", []):
        left, top, width, height = annotation["bbox"]
        corners = (left, top, left + width, top + height)
        boxes.setdefault(files[annotation["image_id"]], []).append(corners)
    return boxes


def from_marks(
    memory: VisualMemory, model: Dino, folder: Path, marked: int, seeds: list[int]
) -> dict[str, Any]:
    """Each seed draws `marked` bad parts to mark. The other parts are judged without and with them.

    Where the data has no boxes, the strongest box that the good images alone gave is marked.
    """
    enrolled, good, bad = split(folder)
    inspector = Inspector(memory, f"{folder.name} marked", model=model)
    inspector.enroll(enrolled)
    unmark_all(inspector)  # a run with --keep may have been stopped
    passed_alone = inspector.inspect_all(good, remember=False)
    failed_alone = dict(zip(bad, inspector.inspect_all(bad, remember=False), strict=True))
    found = {path: result.boxes[:1] for path, result in failed_alone.items() if result.boxes}
    boxes = true_boxes(folder) or found

    alone = []
    learned = []
    for seed in seeds:
        drawn = random.Random(seed).sample(sorted(boxes), marked)
        others = [path for path in bad if path not in drawn]
        for path in drawn:
            inspector.mark(path, boxes[path])
        passed = inspector.inspect_all(good, remember=False)
        failed = inspector.inspect_all(others, remember=False)
        unmark_all(inspector)
        alone.append(figures(passed_alone, [failed_alone[path] for path in others]))
        learned.append(figures(passed, failed))
    return {
        "good_images_alone": means(alone),
        "with_marks": means(learned),
        "good_flagged_by_draw": [round(draw["good_flagged"], 3) for draw in learned],
        "bad_flagged_by_draw": [round(draw["bad_flagged"], 3) for draw in learned],
    }


def unmark_all(inspector: Inspector) -> None:
    for defect in inspector.marks():
        inspector.unmark(defect)


def means(draws: list[dict[str, float]]) -> dict[str, float]:
    return {name: fmean(draw[name] for draw in draws) for name in draws[0]}


def from_templates(memory: VisualMemory, folder: Path, disturbed: bool) -> dict[str, float]:
    """`disturbed` turns and shifts the template, as a camera would."""
    labels = json.loads((folder / "labels.json").read_bytes())
    inspector = Inspector(memory, "board")
    found = []
    false_boxes = []
    for image in (image for image in labels["images"] if image.get("template_file")):
        template = load_image(folder / image["template_file"])
        if disturbed:
            edge = np.pad(np.asarray(template), ((40, 40), (40, 40), (0, 0)), "edge")
            moved = load_image(edge).rotate(1.5, 3, translate=(6, -4))
            template = moved.crop((40, 40, 40 + template.width, 40 + template.height))
        result = inspector.inspect(folder / image["file_name"], template, remember=False)
        true = np.array([a["bbox"] for a in labels["annotations"] if a["image_id"] == image["id"]])
        centres = np.reshape(result.boxes, (-1, 2, 2)).mean(axis=1)[:, None]
        held = ((centres >= true[:, :2]) & (centres <= true[:, :2] + true[:, 2:])).all(axis=2)
        found += held.any(axis=0).tolist()
        false_boxes.append(int((~held.any(axis=1)).sum()))
    return {"defects_found": fmean(found), "false_boxes_per_image": fmean(false_boxes)}


def main() -> None:
    parser = command.parser(__doc__)
    parts = ["bottle", "tile", "templates"]
    parser.add_argument("--parts", nargs="+", choices=[*parts, "pcb"], default=parts)
    parser.add_argument("--shots", nargs="+", type=int, default=[1, 4, 24])
    parser.add_argument(
        "--peers", nargs="*", choices=["nearest_patch", "patchcore"], default=["nearest_patch"]
    )
    parser.add_argument(
        "--marked", type=int, metavar="N", help="measure what N marked bad parts teach, instead"
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(10)), help="of --marked")
    options = parser.parse_args()
    results = {}
    with command.workspace(options.keep) as folder, VisualMemory(folder / "parts") as memory:
        model = SavingDino(folder / "patches")
        for part in options.parts:
            images = options.data / f"defects-{part}"
            if part == "templates":
                boards = options.data / "defects-pcb"
                results["templates"] = from_templates(memory, boards, disturbed=False)
                results["templates_turned"] = from_templates(memory, boards, disturbed=True)
            elif options.marked:
                results[part] = from_marks(memory, model, images, options.marked, options.seeds)
            else:
                results[part] = from_good_images(
                    memory, model, images, options.shots, options.peers
                )
    command.report(results, options.json)


if __name__ == "__main__":
    main()
