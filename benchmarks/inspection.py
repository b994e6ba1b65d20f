"""Defect detection with one default setting, beside plain nearest DINOv2 patches."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from PIL import ImageEnhance, ImageFilter
from transformers import Dinov2Model

from common import command
from common.metrics import auroc
from common.reuse import Reusing
from rover_agent import Inspector, VisualMemory, load_image
from rover_agent.perception.dino import Dino
from rover_agent.perception.hub import DEFAULT_SURFACE_MODEL
from rover_agent.perception.runtime import IMAGENET, load_weights, pick_device, pixel_tensor

SPOILERS = {
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(1.5)),
    "dark": lambda image: ImageEnhance.Brightness(image).enhance(0.25),
    "burnt": lambda image: ImageEnhance.Brightness(image).enhance(4),
}
Scorer = Callable[[Path], float]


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


def from_good_images(
    memory: VisualMemory, folder: Path, counts: list[int], peers: list[str]
) -> dict[str, Any]:
    enrolled, good, bad = split(folder)
    model = Reusing(Dino(DEFAULT_SURFACE_MODEL), "patches", 200)
    results = {}
    for shots in counts:
        inspector = Inspector(memory, f"{folder.name} {shots}", model=model)
        inspector.enroll(enrolled[:shots])
        passed, failed = (inspector.inspect_all(paths, remember=False) for paths in (good, bad))
        tenth = sorted(r.score for r in passed)[-1 - len(passed) // 10]
        results[f"{shots}_shot"] = {
            "auroc": auroc([r.score for r in passed], [r.score for r in failed]),
            "good_flagged": fmean(r.defective for r in passed),
            "bad_flagged": fmean(r.defective for r in failed),
            "bad_flagged_or_doubtful": fmean(r.defective or r.doubtful for r in failed),
            "good_flagged_or_doubtful": fmean(r.defective or r.doubtful for r in passed),
            "bad_above_90_percent_of_good": fmean(r.score > tenth for r in failed),
            "retake": fmean(r.verdict == "retake" for r in passed + failed),
        }
    for name, spoil in SPOILERS.items():
        spoiled = inspector.inspect_all([spoil(load_image(p)) for p in good[:10]], remember=False)
        results[name] = {v: fmean(r.verdict == v for r in spoiled) for v in ("retake", "defective")}
    for name in peers:
        score = {"nearest_patch": nearest_patch, "patchcore": patchcore}[name](enrolled)
        results[name] = {"auroc": auroc(list(map(score, good)), list(map(score, bad)))}
    return results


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
    options = parser.parse_args()
    results = {}
    with command.workspace(options.keep) as folder, VisualMemory(folder / "parts") as memory:
        for part in options.parts:
            if part == "templates":
                boards = options.data / "defects-pcb"
                results["templates"] = from_templates(memory, boards, disturbed=False)
                results["templates_turned"] = from_templates(memory, boards, disturbed=True)
            else:
                results[part] = from_good_images(
                    memory, options.data / f"defects-{part}", options.shots, options.peers
                )
    command.report(results, options.json)


if __name__ == "__main__":
    main()
