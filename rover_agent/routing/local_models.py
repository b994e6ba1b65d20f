"""Choosing a local vision-language model, and opening it once for every job that uses it."""

from functools import lru_cache
from pathlib import Path

import torch

from rover_agent.errors import RoverError
from rover_agent.perception.hub import DEFAULT_VLM, model_name
from rover_agent.perception.runtime import LOADING, pick_device
from rover_agent.routing.backbones import inference_dtype, load_backbone
from rover_agent.routing.policy import Policy
from rover_agent.routing.trained import FILE_NAME, Trained, load_trained

# The bytes of GPU memory that each model needs, the largest model first.
_GPU_MODELS = {
    "Qwen/Qwen2.5-VL-7B-Instruct": 22e9,
    "HuggingFaceTB/SmolVLM-Instruct": 8e9,
}


def default_model(device: torch.device) -> str:
    """Return the hub name of the largest model that suits `device`."""
    if inference_dtype(device) != torch.bfloat16:
        return DEFAULT_VLM
    available = torch.cuda.get_device_properties(device).total_memory
    for name, needed in _GPU_MODELS.items():
        if available >= needed:
            return name
    return DEFAULT_VLM


def open_model(model: str | None, plugin: Path | None, device_name: str | None) -> Trained:
    """Return the trained `plugin` with its model, or else `model`, or else the default model.

    `model` is a hub name or a folder. The two models that were opened last stay loaded.
    """
    device = pick_device(device_name)
    with LOADING:
        if plugin is None:
            name = model_name(model or default_model(device))
            return _load(name, None, device)
        file = plugin / FILE_NAME if plugin.is_dir() else plugin
        if not file.is_file():
            raise RoverError(
                f"There is no trained plug-in in {plugin}. Give the folder that "
                "`rover-agent train` finished in, or leave the plug-in out."
            )
        return _load(str(file), file.stat().st_mtime_ns, device)


@lru_cache(maxsize=2)
def _load(model: str, plugin_written_at: int | None, device: torch.device) -> Trained:
    # The time is part of the cache's key, so that a plug-in that is trained again is read again.
    if plugin_written_at is not None:
        return load_trained(model, device)
    backbone = load_backbone(model, device, inference_dtype(device))
    return Trained(Policy(backbone, None), "")
