"""The verifier on real earth-science pictures, and on the generated task pack."""

import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import yaml
from PIL import Image, ImageOps
from scipy import stats
from skimage import filters, metrics

from common import command, geo_cases
from common.command import rows_of
from common.geo_cases import as_editors_deliver, task
from common.geo_held_out import write_cases
from rover_agent import Judge, Verdict, evaluate_edits, load_image, verify_edit, write_task_pack
from rover_agent.geo.grading import PASS_MARK
from rover_agent.geo.pack.writing import CORRECT

Results = dict[str, Any]


def cyclones(geo: Path, scratch: Path) -> Results:
    answers: dict[str, Counter[str]] = {}
    for row in (row for row in rows_of(geo / "manifest.csv") if row["kind"] == "cyclone"):
        storm = load_image(geo / row["file"])
        for picture, hemisphere in ((storm, "S"), (ImageOps.mirror(storm), "N")):
            sense = "clockwise" if row["hemisphere"] == hemisphere else "counterclockwise"
            for form, edit in as_editors_deliver(picture).items():
                (item,) = verify_edit(task({"type": "rotation", "sense": sense}), edit).items
                answers.setdefault(form, Counter())[item.answer] += 1
    return {
        form: {"right": n["yes"] / n.total(), "wrong": n["no"] / n.total()}
        for form, n in answers.items()
    }


def lakes(geo: Path, scratch: Path) -> Results:
    outcomes = {}
    for lake in geo_cases.LAKES:
        for case, given, picture, must_fail in geo_cases.lake_cases(geo, lake):
            for form, edit in as_editors_deliver(picture).items():
                verdict = verify_edit(given, edit)
                score = getattr(verdict, must_fail) if must_fail else None
                is_right = (
                    verdict.passed if must_fail is None else score is not None and score < PASS_MARK
                )
                why = [outcome.reason for outcome in verdict.failures]
                outcomes[f"{lake}, {case}, {form}: {why}"] = bool(is_right)
    return _tally(outcomes)


def _tally(outcomes: dict[str, bool]) -> Results:
    wrong = [name for name, is_right in outcomes.items() if not is_right]
    return {"cases": len(outcomes), "right": fmean(outcomes.values()), "wrong": wrong}


def terrain(geo: Path, scratch: Path) -> Results:
    outcomes = {}
    for dem in sorted((geo / "dem").glob("*.tif")):
        for case, given, edit, is_true in geo_cases.terrain_cases(dem):
            verdict = verify_edit(given, edit)
            why = [outcome.reason for outcome in verdict.items + verdict.failures]
            outcomes[f"{dem.stem}, {case}: {why}"] = bool(
                verdict.passed if is_true else verdict.items[0].answer == "no"
            )
    return _tally(outcomes)


def _rates(outcomes: list[tuple[str, bool, Verdict]]) -> Results:
    """An undecided verdict is neither a pass nor a failure, so it counts against both rates."""
    right = [verdict.passed is True for _, is_right, verdict in outcomes if is_right]
    wrong = [verdict.passed is False for _, is_right, verdict in outcomes if not is_right]
    missed = [
        f"{name}: {[result.reason for result in verdict.failures or verdict.items]}"
        for name, is_right, verdict in outcomes
        if verdict.passed is not is_right
    ]
    return {
        "right_edits": len(right),
        "right_pass": fmean(right),
        "wrong_edits": len(wrong),
        "wrong_fail": fmean(wrong),
        "undecided": sum(verdict.passed is None for _, _, verdict in outcomes),
        "missed": missed,
    }


def _both_ways(folder: Path) -> Results:
    """Each edit of `cases.json`, with its task's checks and with its rubric in English alone."""
    outcomes: dict[str, list[tuple[str, bool, Verdict]]] = {"given_checks": [], "plain_english": []}
    for case in geo_cases.listed_cases(folder):
        outcomes["given_checks"].append(
            (case.name, case.is_right, verify_edit(case.task, case.edit))
        )
        plain = geo_cases.in_plain_english(case.task)
        outcomes["plain_english"].append((case.name, case.is_right, verify_edit(plain, case.edit)))
    return {way: _rates(found) for way, found in outcomes.items()}


def edits(geo: Path, scratch: Path) -> Results:
    return _both_ways(geo / "edits")


def held_out(geo: Path, scratch: Path) -> Results:
    write_cases(geo, scratch / "held-out")
    return _both_ways(scratch / "held-out")


def levir(geo: Path, scratch: Path) -> Results:
    """F1 over all pixels. The masks mark buildings alone."""
    masks: dict[str, list[np.ndarray]] = {"truth": [], "rover": [], "pixel_difference": []}
    for folder in sorted((geo / "pairs").glob("levir*")):
        before, after = (load_image(folder / f"{name}.png") for name in ("before", "after"))
        given = task({"type": "reference"}, input=folder / "before.png")
        found = Image.fromarray(verify_edit(given, after).changed.mask).resize(before.size)
        gap = np.linalg.norm(np.float32(before) - np.float32(after), axis=2)
        masks["truth"].append(np.asarray(load_image(folder / "change_mask.png"))[..., 0] > 127)
        masks["rover"].append(np.asarray(found))
        masks["pixel_difference"].append(gap > filters.threshold_otsu(gap))
    truth = np.array(masks.pop("truth"))
    return {
        n: float(2 * (truth & found).sum() / (truth.sum() + np.sum(found)))
        for n, found in masks.items()
    }


def editors(geo: Path, scratch: Path) -> Results:
    """The data has no rubrics, so each task asks for agreement with the real later picture."""
    tasks = []
    folders = {}
    for scene in sorted(path for path in (geo / "ai_edits").iterdir() if path.is_dir()):
        files = {name: str(scene / f"{name}.png") for name in ("input", "reference")}
        tasks.append(task({"type": "reference"}, id=scene.name, **files))
        for edit in (f for f in scene.glob("*.png") if f.stem not in (*files, "damage_mask")):
            folders[edit.stem] = scratch / "editors" / edit.stem
            folders[edit.stem].mkdir(parents=True, exist_ok=True)
            (folders[edit.stem] / f"{scene.name}.png").write_bytes(edit.read_bytes())
    (scratch / "editors.json").write_text(json.dumps(tasks))
    ranking = list(
        evaluate_edits(scratch / "editors.json", folders, scratch / "ranking")["editors"]
    )
    published = rows_of(geo / "ai_edits" / "model_means.csv")
    places = [-ranking.index(row["model"]) for row in published]
    return {"ranking": ranking} | {
        f"spearman_{column}": float(
            stats.spearmanr(places, [float(r[column]) for r in published])[0]
        )
        for column in list(published[0])[1:]
    }


def _pack(scratch: Path, seeds: list[int]) -> list[tuple[Path, Path, bool]]:
    for seed in seeds:
        root = write_task_pack(scratch / f"pack-{seeds[0]}", seed)
    files = sorted(root.glob("edits/*/*.png"), key=lambda edit: edit.stem)
    return [(root / "tasks" / e.stem / "task.yaml", e, e.parent.name == CORRECT) for e in files]


def _accuracy(cases: list[tuple[Path, Path, bool]], said: list[bool | None]) -> Results:
    """An undecided verdict counts as wrong."""
    right = np.array([answer == case[2] for case, answer in zip(cases, said, strict=True)])
    true = np.array([case[2] for case in cases])
    return {
        "right": right.mean(),
        "of_correct_edits": right[true].mean(),
        "of_wrong_edits": right[~true].mean(),
    }


def pack(scratch: Path, seeds: list[int]) -> Results:
    """Edits come as an editor delivers them, so that none is the reference pixel for pixel."""
    cases = _pack(scratch, seeds)
    said = []
    likeness = []
    wrong = []
    for file, path, is_correct in cases:
        edit = geo_cases.compressed(load_image(path).resize((512, 512), Image.Resampling.LANCZOS))
        said.append((verdict := verify_edit(file, edit)).passed)
        reference = load_image(file.with_name("reference.png"))
        pair = (
            np.asarray(image.resize(reference.size).convert("L")) for image in (reference, edit)
        )
        likeness.append(metrics.structural_similarity(*pair))
        if said[-1] != is_correct:
            why = [outcome.reason for outcome in verdict.items + verdict.failures]
            wrong.append(f"{path.parent.name} {path.stem}: {why}")
    by_ssim = (_accuracy(cases, [value >= cut for value in likeness]) for cut in likeness)
    return {
        "edits": len(cases),
        "rover": _accuracy(cases, said) | {"wrong": wrong},
        "ssim_at_its_best_threshold": max(by_ssim, key=lambda found: found["right"]),
    }


def local_judge(scratch: Path, seeds: list[int], model: str = "local") -> Results:
    """On as many correct edits as misguided ones, so that chance is 0.5."""
    cases = [
        case for case in _pack(scratch, seeds[:1]) if case[1].parent.name in (CORRECT, "misguided")
    ]
    judge = Judge(model)
    said = []
    for file, edit, _ in cases:
        given = yaml.safe_load(file.read_text())
        unmeasured = task({}, input=file.with_name("input.png"), instruction=given["instruction"])
        unmeasured["rubric"] = [{"question": given["rubric"][0]["question"]}]
        said.append(verify_edit(unmeasured, edit, judge).items[0].answer == "yes")
    return _accuracy(cases, said)


def main() -> None:
    real: dict[str, Callable[[Path, Path], Results]] = {
        part.__name__: part for part in (edits, held_out, cyclones, lakes, terrain, levir, editors)
    }
    generated = {part.__name__: part for part in (pack, local_judge)}
    parser = command.parser(__doc__)
    parser.add_argument(
        "--parts", nargs="+", choices=[*real, *generated], default=[*real, *generated]
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[103, 104], help="for the pack")
    options = parser.parse_args()
    with command.workspace(options.keep) as scratch:
        scratch.mkdir(parents=True, exist_ok=True)
        results = {
            name: real[name](options.data / "geo", scratch)
            if name in real
            else generated[name](scratch, options.seeds)
            for name in options.parts
        }
    command.report(results, options.json)


if __name__ == "__main__":
    main()
