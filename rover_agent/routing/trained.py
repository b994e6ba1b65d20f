"""Building a policy for training, and keeping what was trained in one safetensors file."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from rover_agent.errors import RoverError, missing_extra
from rover_agent.files import draft_of
from rover_agent.perception.hub import DEFAULT_VLM
from rover_agent.routing.backbones import Backbone, inference_dtype, load_backbone
from rover_agent.routing.plugin import Plugin
from rover_agent.routing.policy import Policy

FILE_NAME = "plugin.safetensors"
_FORMAT = 2
# The key in a file's safetensors metadata under which everything but tensors is kept, as JSON.
_METADATA_KEY = "rover"
_FINGERPRINT_CHARACTERS = 16


class Architecture(BaseModel):
    """All that is needed to build a policy again, before its trained weights are put in."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    model: str = DEFAULT_VLM
    # What learns beside the plug-in: nothing, low-rank adapters, or the whole language model.
    tune: Literal["plugin", "lora", "full"] = "lora"
    lora_rank: int = Field(16, ge=1)
    # False gives the baseline to compare with.
    plugin: bool = True
    # Who writes the boxes of a reply.
    boxes: Literal["memory", "model"] = "memory"
    # What the boxes that the model reads and writes refer to: its own input, or the original image.
    coordinates: Literal["backbone", "original"] = "backbone"


# What a file of format 1, which does not say, was trained with.
FIRST_CONVENTIONS = {"boxes": "model", "coordinates": "original"}


@dataclass(frozen=True)
class Trained:
    """A policy that is ready to answer."""

    policy: Policy
    # Names the space of its Sift vectors, under which a memory stores them.
    fingerprint: str


def build_policy(architecture: Architecture, device: torch.device, dtype: torch.dtype) -> Policy:
    """Return an untrained policy, in which only what is to be trained requires gradients.

    The vision side is never trained.
    """
    backbone = load_backbone(architecture.model, device, dtype)
    if architecture.tune == "lora":
        _add_lora(backbone, architecture.lora_rank)
    elif architecture.tune == "full":
        backbone.language.requires_grad_(True)
        backbone.head.requires_grad_(True)
    plugin = None
    if architecture.plugin:
        plugin = _new_plugin(backbone).to(device)
    is_supplied = architecture.boxes == "memory"
    in_pixels = architecture.coordinates == "original"
    return Policy(backbone, plugin, is_supplied=is_supplied, in_pixels=in_pixels).eval()


def _add_lora(backbone: Backbone, rank: int) -> None:
    with missing_extra("train"):
        from peft import LoraConfig, inject_adapter_in_model

    adapters = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=r".*_proj")
    inject_adapter_in_model(adapters, backbone.language)


def _new_plugin(backbone: Backbone) -> Plugin:
    """It has the language model's width and heads, and Link starts at its embeddings' scale."""
    table = backbone.embeddings.weight.detach()  # (vocabulary, width)
    heads = backbone.language.config.num_attention_heads
    return Plugin(table.shape[1], heads, link_scale=float(table.std()))


def trainable(policy: Policy) -> dict[str, Tensor]:
    """Return the policy's parameters that learn, by name."""
    return {name: weight for name, weight in policy.named_parameters() if weight.requires_grad}


def _shapes(weights: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {name: weight.shape for name, weight in weights.items()}


@torch.no_grad()
def restore(policy: Policy, weights: Mapping[str, Tensor]) -> None:
    """Copy saved weights into the policy's trainable parameters, which they must match."""
    parameters = trainable(policy)
    if _shapes(parameters) != _shapes(weights):
        raise RoverError("The saved weights do not fit the model that they name. Train again.")
    for name, parameter in parameters.items():
        parameter.copy_(weights[name])


def write_tensors(
    path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, object]
) -> None:
    """Write tensors and their JSON metadata, so that a reader sees the whole file or none."""
    on_cpu = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    header = {_METADATA_KEY: json.dumps({"format": _FORMAT, **metadata})}
    try:
        with draft_of(path) as draft:
            save_file(on_cpu, draft, header)
            os.replace(draft, path)
    except (OSError, SafetensorError) as fault:
        raise RoverError(f"{path} cannot be written ({fault}). Check the disk space.") from fault


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Return the tensors and the JSON metadata of a file that `write_tensors` wrote."""
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            metadata = json.loads(header[_METADATA_KEY])
            names = file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
    except (OSError, SafetensorError, KeyError, ValueError) as fault:
        raise RoverError(
            f"{path} is missing or damaged. Give the folder that `rover-agent train` finished in."
        ) from fault
    if metadata["format"] > _FORMAT:
        raise RoverError(f"{path} was written by a newer release. Upgrade rover-agent.")
    return tensors, metadata


def load_trained(location: str | os.PathLike[str], device: torch.device) -> Trained:
    """Return the frozen policy of a finished run, given its folder or its plug-in file."""
    path = Path(location).expanduser()
    if not path.is_file():
        path = path / FILE_NAME
    weights, metadata = read_tensors(path)
    if not metadata.get("steps_trained"):
        raise RoverError(
            f"{location} holds no trained plug-in, and an untrained one only adds noise. "
            "Let `rover-agent train` finish, or leave the plug-in out."
        )
    try:
        architecture = Architecture.model_validate(FIRST_CONVENTIONS | metadata["architecture"])
    except (ValidationError, KeyError, TypeError) as fault:
        raise RoverError(f"{location} names no model that can be built. Train again.") from fault
    policy = build_policy(architecture, device, inference_dtype(device))
    restore(policy, weights)
    policy.requires_grad_(False)
    return Trained(policy, _fingerprint(architecture.model, weights))


def _fingerprint(model: str, weights: Mapping[str, Tensor]) -> str:
    """The language model's tuned weights are left out, since Sift does not depend on them."""
    digest = hashlib.sha256(model.encode())
    for name in sorted(weights):
        if name.startswith("plugin."):
            digest.update(weights[name].numpy().tobytes())
    return digest.hexdigest()[:_FINGERPRINT_CHARACTERS]
