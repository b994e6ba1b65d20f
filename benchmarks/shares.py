"""Where the time of remembering a photo goes, and each model's rate beside a matrix product's."""

import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode
from transformers import DetrForObjectDetection, SiglipVisionModel

from common import command
from common.precision import fastest_float, product_rate
from common.scenes import load_scenes
from rover_agent import VisualMemory
from rover_agent.perception.detectors import DetrDetector
from rover_agent.perception.hub import DEFAULT_DETECTOR, DEFAULT_ENCODER
from rover_agent.perception.runtime import load_weights
from rover_agent.perception.siglip import SiglipEncoder

PHOTOS = 12


def operations(kind: Any, name: str, height: int, width: int) -> int:
    """Multiplications and additions in one pass. In int8 most of them are on integers."""
    model = load_weights(kind, name, torch.device("cpu"))
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        model(torch.zeros(1, 3, height, width))
    return counter.get_total_flops()


def main() -> None:
    options = command.parser(__doc__).parse_args()
    spent = Counter[str]()

    def clocked(name: str, work: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = work(*arguments)
            spent[name] += (time.perf_counter() - start) / PHOTOS
            return result

        return call

    first, *photos = load_scenes(options.data, "indoor").images[: PHOTOS + 1]
    encoder = SiglipEncoder(DEFAULT_ENCODER, "cpu")
    detector = DetrDetector(DEFAULT_DETECTOR, "cpu")
    with (
        command.workspace(None) as folder,
        VisualMemory(folder, encoder=encoder, detector=detector) as memory,
    ):
        memory.remember(first)
        encoder.encode_many = clocked("encoder", encoder.encode_many)
        detector.propose_many = clocked("detector", detector.propose_many)
        # One by one, since the cores would otherwise each take a photo, and their times overlap.
        for photo in photos:
            clocked("all", memory.remember)(photo)
    work = {
        "encoder": operations(SiglipVisionModel, DEFAULT_ENCODER, 384, 384),
        "detector": operations(DetrForObjectDetection, DEFAULT_DETECTOR, 480, 640),
    }
    cpu = torch.device("cpu")
    dtype = fastest_float(cpu)
    rate = product_rate(dtype, cpu)
    results: dict[str, Any] = {
        "seconds_per_image": spent["all"],
        "product_precision": str(dtype),
        "product_gflops": rate / 1e9,
    }
    for name, count in work.items():
        own = count / spent[name]
        results[name] = {
            "share": spent[name] / spent["all"],
            "gflops": own / 1e9,
            "of_product": own / rate,
        }
    command.report(results, options.json)


if __name__ == "__main__":
    main()
