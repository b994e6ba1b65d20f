"""A local vision-language model as the judge. It never decides unless it is asked for."""

import hashlib
import threading
from pathlib import Path

import torch
from PIL import Image

from rover_agent.answering.local import default_model, open_model
from rover_agent.geo.fingerprints import file_stamp, fingerprint
from rover_agent.geo.judges import Answer, Case
from rover_agent.perception.hub import model_name
from rover_agent.perception.runtime import pick_device
from rover_agent.routing.backbones import Backbone
from rover_agent.routing.transcript import ImageTokens

_JUDGING = threading.Lock()
# The latest pictures, since one input is judged beside many edits.
_ENCODED: dict[tuple[str, tuple[int, int], bytes], ImageTokens] = {}
_KEPT = 4


def _encoded(backbone: Backbone, picture: Image.Image) -> ImageTokens:
    key = backbone.name, picture.size, hashlib.sha256(picture.tobytes()).digest()
    _ENCODED[key] = _ENCODED.pop(key) if key in _ENCODED else backbone.encode_image(picture)
    for stale in list(_ENCODED)[:-_KEPT]:
        del _ENCODED[stale]
    return _ENCODED[key]


def local_fingerprint(model: str | None) -> str:
    """The default model depends on the device, and a folder may be trained into again."""
    name = model_name(model or default_model(pick_device(None)))
    return fingerprint([name, [(f.name, file_stamp(f)) for f in sorted(Path(name).glob("*"))]])


def ask_local(model: str | None, case: Case) -> list[Answer]:
    """The likelier of Yes and No, for a small model cannot fill in a schema."""
    policy = open_model(model, None, None).policy
    shown = [case.pictures[caption] for caption in ("INPUT", "EDIT") if caption in case.pictures]
    opening = "Image 1 is before an edit, and image 2 is after it. " * (len(shown) == 2)
    answers = []
    with _JUDGING, torch.no_grad():
        images = [_encoded(policy.backbone, picture) for picture in shown]
        for number, question in enumerate(case.questions, start=1):
            asked = policy.transcript(images, [f"{opening}{question} Answer Yes or No."])
            inputs, positions, _, _ = policy.embed([asked])
            logits = policy.backbone.head(policy.backbone(inputs, positions)[0, -1]).float()
            words = [
                policy.backbone.text_ids(policy.backbone.reply_prefix + w)[0] for w in ("Yes", "No")
            ]
            chance = float(logits[words].softmax(dim=0)[0])
            reason = f"The local model gives yes a chance of {chance:.2f}."
            answers.append(
                Answer(number=number, reason=reason, answer="yes" if chance > 0.5 else "no")
            )
    return answers
