"""Reading printed text with PP-OCR models, through rapidocr."""

import math
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.evidence import Box
from rover_agent.geometry import Floats
from rover_agent.perception.lines import Line
from rover_agent.perception.ocr_files import OcrFiles, characters_file

# The detection model's stride, and the height at which a line is recognised.
_STRIDE = 32
_LINE_HEIGHT = 48

Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class OcrSettings:
    """Tuned with benchmarks/text.py."""

    # Lines are sought in a copy with at least this many megapixels, and at most this many.
    least_megapixels: float = 0.4
    most_megapixels: float = 2.0
    # A small picture is enlarged by this factor at most.
    most_zoom: float = 2.0
    # The detection model's mean belief within a line, from which it is read.
    least_belief: float = 0.5
    # A short line is padded to this width.
    padded_width: int = 160
    # A line that is read with less confidence than this is also tried upside down...
    turned_below: float = 0.93
    # ...and taken so if that gains this much, and reaches this.
    turned_gain: float = 0.05
    turned_confidence: float = 0.85
    least_confidence: float = 0.5


OCR = OcrSettings()


class RapidReader:
    """Lines are found in a reduced copy, and then cut from the full picture to be recognised."""

    def __init__(self, name: str, files: OcrFiles) -> None:
        self.name = name
        self._lock = threading.Lock()
        try:
            self._engine = _engine(files)
            # The engine loads its models on first use, and a bad one should fail now.
            blank = np.zeros((_STRIDE, _STRIDE, 3), np.uint8)
            self._engine(blank)
            self._recognised([blank])
        except RoverError:
            raise
        except Exception as fault:  # ONNX Runtime's errors have no common base
            cause = str(fault).strip().rpartition("\n")[2][:200]
            raise RoverError(
                f"The reader {name} cannot be run ({cause}). It needs a PP-OCR detection model "
                "and a recognition model, in ONNX."
            ) from fault

    def read(self, image: Image.Image) -> list[Line]:
        from rapidocr.utils.process_img import get_rotate_crop_image

        with self._lock:
            outlines = self._outlines(image)
            if not outlines:
                return []
            pixels = _blue_first(image)
            crops = [get_rotate_crop_image(pixels, outline) for outline in outlines]
            readings = self._either_way_up(crops)
        return [
            Line(text.strip(), _box_around(outline), round(confidence, 3))
            for outline, (text, confidence) in zip(outlines, readings, strict=True)
            if confidence >= OCR.least_confidence and any(map(str.isalnum, text))
        ]

    def _outlines(self, image: Image.Image) -> list[Floats]:
        """Each line's four corners (4, 2), in pixels of the image."""
        size = _detection_size(image.size)
        found = self._engine(_blue_first(image.resize(size, Image.Resampling.BILINEAR)))
        if found.boxes is None:
            return []
        outlines = np.asarray(found.boxes * np.divide(image.size, size), np.float32)
        sides = np.linalg.norm(np.diff(outlines, axis=1), axis=2)
        return list(outlines[sides.min(axis=1) >= 2])

    def _either_way_up(self, crops: Sequence[Pixels]) -> list[tuple[str, float]]:
        readings = self._recognised(crops)
        weak = [at for at, (_, confidence) in enumerate(readings) if confidence < OCR.turned_below]
        turned = self._recognised([np.rot90(crops[at], 2) for at in weak])
        for at, (text, confidence) in zip(weak, turned, strict=True):
            if confidence > max(OCR.turned_confidence, readings[at][1] + OCR.turned_gain):
                readings[at] = (text, confidence)
        return readings

    def _recognised(self, crops: Sequence[Pixels]) -> list[tuple[str, float]]:
        if not crops:
            return []
        result = self._engine.recognize_txt([np.ascontiguousarray(crop) for crop in crops])
        return list(zip(result.txts, map(float, result.scores), strict=True))


def _engine(files: OcrFiles) -> Any:
    """Calling it only finds lines. Every path is given, so that it downloads nothing itself."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    from rapidocr import RapidOCR

    characters = characters_file(files.recognition)
    settings = {
        "Global.log_level": "error",
        "Global.use_cls": False,
        "Global.use_rec": False,
        "Global.use_preprocess_img": False,
        "Global.use_vertical_padding": False,
        "Det.model_path": str(files.detection),
        "Det.limit_side_len": _STRIDE,
        # As the model was trained. With rapidocr's own values it misses text on a plain ground.
        "Det.mean": [0.485, 0.456, 0.406],
        "Det.std": [0.229, 0.224, 0.225],
        "Det.box_thresh": OCR.least_belief,
        "Rec.model_path": str(files.recognition),
        "Rec.rec_keys_path": characters and str(characters),
        "Rec.rec_img_shape": [3, _LINE_HEIGHT, OCR.padded_width],
        # A batch is padded to its longest line, which on a CPU costs more than it saves.
        "Rec.rec_batch_num": 1,
    }
    return RapidOCR(params=settings)


def _detection_size(size: tuple[int, int]) -> tuple[int, int]:
    megapixels = size[0] * size[1] / 1e6
    wanted = min(max(megapixels, OCR.least_megapixels), OCR.most_megapixels)
    scale = min(math.sqrt(wanted / megapixels), OCR.most_zoom)
    width, height = (_STRIDE * max(1, round(scale * side / _STRIDE)) for side in size)
    return width, height


def _blue_first(image: Image.Image) -> Pixels:
    return np.frombuffer(image.tobytes("raw", "BGR"), np.uint8).reshape(*image.size[::-1], 3)


def _box_around(outline: Floats) -> Box:
    return Box(*outline.min(axis=0).tolist(), *outline.max(axis=0).tolist())
