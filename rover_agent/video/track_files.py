"""A recording's tracks as MOTChallenge text, or as COCO JSON."""

from collections.abc import Sequence

from rover_agent.evidence import ENTITY_PREFIX, Evidence, Track
from rover_agent.store.video_records import Recording


def _number(hit: Evidence) -> int:
    return int((hit.entity or "0").removeprefix(ENTITY_PREFIX))


def _corner_and_size(hit: Evidence, origin: int = 0) -> list[float]:
    x0, y0, x1, y1 = hit.box
    return [round(value, 1) for value in (x0 + origin, y0 + origin, x1 - x0, y1 - y0)]


def mot_text(frames: dict[int, list[Evidence]]) -> str:
    """MOTChallenge counts frames and pixels from 1."""
    rows = (
        [frame + 1, _number(hit), *_corner_and_size(hit, 1), round(hit.score, 3), -1, -1, -1]
        for frame in sorted(frames)
        for hit in frames[frame]
    )
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def coco_document(
    found: Sequence[Track], frames: dict[int, list[Evidence]], recording: Recording
) -> dict[str, object]:
    labels = sorted({track.label for track in found})
    classes = {label: number for number, label in enumerate(labels, start=1)}
    width, height = recording.size
    images = []
    annotations: list[dict[str, object]] = []
    for frame in sorted(frames):
        images.append(
            {
                "id": frame + 1,
                "file_name": f"{frame + 1:06}.jpg",
                "width": width,
                "height": height,
                "frame_index": frame,
                "time": frames[frame][0].time,
            }
        )
        for hit in frames[frame]:
            box = _corner_and_size(hit)
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": frame + 1,
                    "category_id": classes[hit.label],
                    "bbox": box,
                    "area": round(box[2] * box[3], 1),
                    "iscrowd": 0,
                    "score": hit.score,
                    "track_id": _number(hit),
                }
            )
    categories = [{"id": number, "name": label} for label, number in classes.items()]
    return {"categories": categories, "images": images, "annotations": annotations}
