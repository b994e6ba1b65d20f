"""A check of your own: has an editor really taken the clouds out of an aerial picture?

python examples/extending/cloud_check.py
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar

from PIL import Image, ImageDraw

from rover_agent import Check, Measurement, verify_edit


class CloudCover(Check):
    name: ClassVar[str] = "cloud_cover"
    max_percent: float = 1.0

    def measure(self, scene) -> Measurement:
        is_cloud = scene.after.pixels.min(axis=2) > 0.85  # bright in red, green and blue
        percent = 100 * float(is_cloud.mean())
        return Measurement(
            holds=percent <= self.max_percent,
            value=percent,
            unit="%",
            reason=f"Cloud covers {percent:.1f}% of the picture.",
            mask=is_cloud,
        )

    def advice(self) -> str:
        return "Replace every cloud with the ground that lies under it."


def farmland(clouds: list[tuple[int, int, int, int]]) -> Image.Image:
    """Draw fields from above, with a cloud in each of these boxes."""
    crops = ["olivedrab", "darkkhaki", "forestgreen", "peru", "darkolivegreen"]
    picture = Image.new("RGB", (480, 360))
    draw = ImageDraw.Draw(picture)
    for row in range(6):
        for column in range(8):
            field = (60 * column, 60 * row, 60 * column + 60, 60 * row + 60)
            crop = crops[(row * row + 3 * column) % len(crops)]
            draw.rectangle(field, fill=crop, outline="saddlebrown")
    for box in clouds:
        draw.ellipse(box, fill="white")
    return picture


def main() -> None:
    western_cloud = (40, 50, 170, 130)
    eastern_cloud = (300, 200, 420, 280)
    edits = {"thorough": farmland([]), "hasty": farmland([eastern_cloud])}
    with TemporaryDirectory() as folder:
        cloudy = Path(folder) / "cloudy.png"
        farmland([western_cloud, eastern_cloud]).save(cloudy)
        check = {"type": "cloud_cover", "max_percent": 0.5}
        task = {
            "instruction": "Show these fields on a clear day.",
            "input": str(cloudy),
            "rubric": [{"question": "Are the clouds gone?", "check": check}],
        }
        for editor, edit in edits.items():
            verdict = verify_edit(task, edit)
            (item,) = verdict.items
            print(f"{editor}: {item.answer}. {item.reason}")
            for box in item.evidence.boxes:
                print(f"  At {[round(edge) for edge in box]}: {item.advice}")


if __name__ == "__main__":
    main()
