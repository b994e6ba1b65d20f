"""A detector of your own: it finds the coins on a dark cloth, which the default one does not know.

python examples/extending/coin_detector.py [PHOTO]
"""

import sys
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import data, feature, measure

from rover_agent import Detector, Proposals, VisualMemory


class CoinDetector(Detector):
    name = "coins on a cloth"
    classes = ("coin",)

    def propose(self, image: Image.Image) -> Proposals:
        edges = feature.canny(np.asarray(image.convert("L")), sigma=3)
        outlines = ndimage.binary_closing(edges, iterations=2)
        discs = ndimage.binary_opening(ndimage.binary_fill_holes(outlines), iterations=4)
        boxes = []
        roundness = []
        for disc in measure.regionprops(measure.label(discs)):
            top, left, bottom, right = disc.bbox
            boxes.append([left, top, right, bottom])
            roundness.append(disc.axis_minor_length / disc.axis_major_length)
        extent = np.float32([image.width, image.height, image.width, image.height])
        return Proposals(
            boxes=np.float32(boxes).reshape(-1, 4) / extent,
            objectness=np.ones(len(boxes), np.float32),
            probabilities=np.float32(roundness).reshape(-1, 1),
        )


def main() -> None:
    photo = sys.argv[1] if len(sys.argv) > 1 else Image.fromarray(data.coins())
    with TemporaryDirectory() as folder, VisualMemory(folder, detector=CoinDetector()) as memory:
        memory.remember(photo)
        coins = memory.find("coin", k=100, min_score=0.2)
    print(f"{len(coins)} coins")
    if coins:
        widest = max(coins, key=lambda coin: coin.box.x1 - coin.box.x0)
        print("The widest is at", [round(edge) for edge in widest.box])


if __name__ == "__main__":
    main()
