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
from rover_agent.routing.backbones import inference_dtype, load_backbone
from rover_agent.routing.plugin import Plugin
from rover_agent.routing.policy import Policy

FILE_NAME = "plugin.safetensors"
_FORMAT = 1


class Architecture(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    model: str = DEFAULT_VLM
    # What learns beside the plug-in: nothing, low-rank adapters, or the whole language model.
    tune: Literal["plugin", "lora", "full"] = "lora"
    lora_rank: int = Field(16, ge=1)
    # False gives the baseline to compare with.
    plugin: bool = True


@dataclass(frozen=True)
class Trained:
    policy: Policy
    fingerprint: str


def build_policy(architecture: Architecture, device: torch.device, dtype: torch.dtype) -> Policy:
    """Only what is to be trained requires gradients. The vision side never does."""
    backbone = load_backbone(architecture.model, device, dtype)
    if architecture.tune == "lora":
        with missing_extra("train"):
            from peft import LoraConfig, inject_adapter_in_model
        rank = architecture.lora_rank
        adapters = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=r".*_proj")
        inject_adapter_in_model(adapters, backbone.language)
    elif architecture.tune == "full":
        for part in (backbone.language, backbone.head):
            part.requires_grad_(True)
    plugin = None
    if architecture.plugin:
        table, heads = (
            backbone.embeddings.weight.detach(),
            backbone.language.config.num_attention_heads,
        )
        plugin = Plugin(table.shape[1], heads, link_scale=float(table.std())).to(device)
    return Policy(backbone, plugin).eval()


def trainable(policy: Policy) -> dict[str, Tensor]:
    return {name: value for name, value in policy.named_parameters() if value.requires_grad}


@torch.no_grad()
def restore(policy: Policy, weights: Mapping[str, Tensor]) -> None:
    own = trainable(policy)
    if {name: v.shape for name, v in own.items()} != {name: v.shape for name, v in weights.items()}:
        raise RoverError("The saved weights do not fit the model that they name. Train again.")
    for name, value in own.items():
        value.copy_(weights[name])


def write_tensors(path: Path, tensors: Mapping[str, Tensor], facts: Mapping[str, Any]) -> None:
    plain = {name: value.detach().cpu().contiguous() for name, value in tensors.items()}
    try:
        with draft_of(path) as draft:
            save_file(plain, draft, {"rover": json.dumps({"format": _FORMAT, **facts})})
            os.replace(draft, path)
    except (OSError, SafetensorError) as fault:
        raise RoverError(f"{path} cannot be written ({fault}). Check the disk space.") from fault


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safe_open(path, "pt") as file:
            facts = json.loads((file.metadata() or {})["rover"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError, KeyError, ValueError) as fault:
        raise RoverError(
            f"{path} is missing or damaged. Give the folder that `rover-agent train` finished in."
        ) from fault
    if facts["format"] > _FORMAT:
        raise RoverError(f"{path} was written by a newer release. Upgrade rover-agent.")
    return tensors, facts


def load_trained(location: str | os.PathLike[str], device: torch.device) -> Trained:
    path = Path(location).expanduser()
    weights, facts = read_tensors(path if path.is_file() else path / FILE_NAME)
    if not facts.get("steps_trained"):
        raise RoverError(
            f"{location} holds no trained plug-in, and an untrained one only adds noise. "
            "Let `rover-agent train` finish, or leave the plug-in out."
        )
    try:
        architecture = Architecture.model_validate(facts.get("architecture"))
    except ValidationError as fault:
        raise RoverError(f"{location} names no model that can be built. Train again.") from fault
    policy = build_policy(architecture, device, inference_dtype(device))
    restore(policy, weights)
    digest = hashlib.sha256(architecture.model.encode())
    for name in sorted(name for name in weights if name.startswith("plugin.")):
        digest.update(weights[name].numpy().tobytes())
    return Trained(policy.requires_grad_(False), digest.hexdigest()[:16])
