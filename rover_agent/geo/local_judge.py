"""A local vision-language model as the judge. It never decides unless it is asked for."""

import hashlib
import threading
from pathlib import Path

import torch
from PIL import Image

from rover_agent.geo.fingerprints import file_stamp, fingerprint
from rover_agent.geo.judge_protocol import JudgeAnswer, JudgeRequest
from rover_agent.perception.hub import model_name
from rover_agent.perception.runtime import pick_device
from rover_agent.routing.backbones import Backbone
from rover_agent.routing.local_models import default_model, open_model
from rover_agent.routing.policy import Policy
from rover_agent.routing.transcript import ImageTokens

_JUDGING = threading.Lock()
# The latest pictures, since one input is judged beside many edits.
_ENCODED: dict[tuple[str, tuple[int, int], bytes], ImageTokens] = {}
_MAX_ENCODED = 4


def local_fingerprint(model: str | None) -> str:
    """Return a fingerprint of `model`, a hub name or a folder, or of the default for None.

    The default model depends on the device, and a folder may be trained into again.
    """
    name = model_name(model or default_model(pick_device(None)))
    files = [(file.name, file_stamp(file)) for file in sorted(Path(name).glob("*"))]
    return fingerprint([name, files])


def ask_local(model: str | None, request: JudgeRequest) -> list[JudgeAnswer]:
    """Answer each question with the likelier of Yes and No: a small model cannot fill a schema."""
    policy = open_model(model, None, None).policy
    pictures = request.pictures
    shown = [pictures[caption] for caption in ("INPUT", "EDIT") if caption in pictures]
    opening = "Image 1 is before an edit, and image 2 is after it. " if len(shown) == 2 else ""
    answers = []
    with _JUDGING, torch.no_grad():
        images = [_encoded(policy.backbone, picture) for picture in shown]
        for number, question in enumerate(request.questions, start=1):
            chance = _chance_of_yes(policy, images, f"{opening}{question} Answer Yes or No.")
            answer = JudgeAnswer(
                number=number,
                reason=f"The local model gives yes a chance of {chance:.2f}.",
                answer="yes" if chance > 0.5 else "no",
            )
            answers.append(answer)
    return answers


def _encoded(backbone: Backbone, picture: Image.Image) -> ImageTokens:
    key = (backbone.name, picture.size, hashlib.sha256(picture.tobytes()).digest())
    # Taken out and put back, so that the cache stays in the order of use.
    image = _ENCODED.pop(key, None)
    if image is None:
        image = backbone.encode_image(picture)
    _ENCODED[key] = image
    for stale in list(_ENCODED)[:-_MAX_ENCODED]:
        del _ENCODED[stale]
    return image


def _chance_of_yes(policy: Policy, images: list[ImageTokens], prompt: str) -> float:
    backbone = policy.backbone
    inputs, positions, _, _ = policy.embed([policy.transcript(images, [prompt])])
    hidden = backbone(inputs, positions)  # (1, tokens, width)
    logits = backbone.head(hidden[0, -1]).float()  # (vocabulary,)
    yes = backbone.text_ids(backbone.reply_prefix + "Yes")[0]
    no = backbone.text_ids(backbone.reply_prefix + "No")[0]
    return float(logits[[yes, no]].softmax(dim=0)[0])
