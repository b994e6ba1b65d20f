"""The register of detectors: which class runs each `model_type` of a transformers config."""

from collections.abc import Callable, Iterable

from transformers.models.auto.modeling_auto import MODEL_FOR_OBJECT_DETECTION_MAPPING_NAMES

from rover_agent.errors import RoverError
from rover_agent.perception.auto_detector import AutoDetector
from rover_agent.perception.detr import DetrDetector
from rover_agent.perception.hub import read_config
from rover_agent.perception.protocols import Detector
from rover_agent.perception.zero_shot import PHRASES_PER_PASS, ZeroShotDetector

# Takes a hub name or folder, and a device.
DetectorFactory = Callable[[str, str | None], Detector]

_REGISTER: dict[str, DetectorFactory] = {}


def register_detector(factory: DetectorFactory, model_types: Iterable[str]) -> None:
    """Have `factory` open the models of these types, in place of any earlier one."""
    for model_type in model_types:
        _REGISTER[model_type] = factory


register_detector(AutoDetector, MODEL_FOR_OBJECT_DETECTION_MAPPING_NAMES)
register_detector(DetrDetector, ["detr"])
register_detector(ZeroShotDetector, PHRASES_PER_PASS)


def open_detector(name: str, device: str | None = None) -> Detector:
    """Return the detector for a hub name or a folder. Its weights load on first use."""
    model_type = read_config(name).get("model_type")
    if model_type not in _REGISTER:
        raise RoverError(
            "The detector must be an object-detection model, such as DETR, RT-DETR, D-FINE or "
            f"YOLOS, or else OWL-ViT, OWLv2 or Grounding DINO; {name} is of type {model_type!r}. "
            "Use one of those, or pass your own boxes to `remember`."
        )
    return _REGISTER[model_type](name, device)
