"""SigLIP's text tower in NumPy, since importing torch and transformers takes seconds.

The table of tokens, two thirds of SigLIP 2's text model, is read only a row at a time.
"""

import math
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np

from rover_agent.errors import RoverError
from rover_agent.geometry import Floats, Ints
from rover_agent.perception.blas import single_threaded_numpy
from rover_agent.perception.hub import how_to_repair
from rover_agent.perception.siglip_tokens import TEXT_TOKENS
from rover_agent.perception.weights import StoredTensor, stored_tensors

_TANH_GELU = "gelu_pytorch_tanh"
# More at a time is no faster, and no longer fits a core's cache.
_PHRASES_PER_PASS = 8


@dataclass(frozen=True)
class TextConfig:
    """The `text_config` of a config.json, which leaves out what has these values."""

    vocab_size: int = 32_000
    hidden_size: int = 768
    intermediate_size: int = 3072
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    max_position_embeddings: int = 64
    hidden_act: str = _TANH_GELU
    layer_norm_eps: float = 1e-6
    projection_size: int | None = None

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Self:
        given = config.get("text_config") or {}
        return cls(**{one.name: given[one.name] for one in fields(cls) if one.name in given})

    @property
    def vector_width(self) -> int:
        return self.projection_size or self.hidden_size

    @property
    def runs_in_numpy(self) -> bool:
        """Whether it is built as all of Google's checkpoints are."""
        return self.hidden_act == _TANH_GELU and self.max_position_embeddings >= TEXT_TOKENS


class _Linear(NamedTuple):
    weight: Floats  # (outputs, inputs)
    bias: Floats  # (outputs,)

    def __call__(self, states: Floats) -> Floats:
        # One product for all the phrases, where NumPy would make one for each.
        result = states.reshape(-1, states.shape[-1]) @ self.weight.T
        result += self.bias
        return result.reshape(*states.shape[:-1], -1)


class _Norm(NamedTuple):
    weight: Floats  # (width,)
    bias: Floats  # (width,)
    epsilon: float

    def __call__(self, states: Floats) -> Floats:
        result: Floats = states - states.mean(axis=-1, keepdims=True)
        variance = np.vecdot(result, result)[..., None] / states.shape[-1]
        result /= np.sqrt(variance + self.epsilon)
        result *= self.weight
        result += self.bias
        return result


class _Weights:
    """Hands out the text tower's tensors, once they are seen to fit the config."""

    def __init__(self, model: str, config: TextConfig) -> None:
        self._model = model
        self._config = config
        self._tensors = stored_tensors(model)

    def tensor(self, name: str, *shape: int) -> StoredTensor:
        key = f"text_model.{name}"
        if key not in self._tensors:
            raise RoverError(f"The model {self._model} lacks weights such as {key}. Use another.")
        if self._tensors[key].shape != shape:
            raise RoverError(
                f"The model {self._model} could not be loaded: {key} has the shape "
                f"{self._tensors[key].shape}, but its config.json says {shape}. "
                f"{how_to_repair(self._model)}"
            )
        return self._tensors[key]

    def linear(self, name: str, outputs: int, inputs: int) -> _Linear:
        weight = self.tensor(f"{name}.weight", outputs, inputs)
        bias = self.tensor(f"{name}.bias", outputs)
        return _Linear(weight.whole(), bias.whole())

    def norm(self, name: str) -> _Norm:
        weight = self.tensor(f"{name}.weight", self._config.hidden_size)
        bias = self.tensor(f"{name}.bias", self._config.hidden_size)
        return _Norm(weight.whole(), bias.whole(), self._config.layer_norm_eps)


class _Layer:
    def __init__(self, weights: _Weights, name: str, config: TextConfig) -> None:
        width = config.hidden_size
        self._heads = config.num_attention_heads
        self._attention_norm = weights.norm(f"{name}.layer_norm1")
        self._query = weights.linear(f"{name}.self_attn.q_proj", width, width)
        self._key = weights.linear(f"{name}.self_attn.k_proj", width, width)
        self._value = weights.linear(f"{name}.self_attn.v_proj", width, width)
        self._output = weights.linear(f"{name}.self_attn.out_proj", width, width)
        self._mlp_norm = weights.norm(f"{name}.layer_norm2")
        self._widen = weights.linear(f"{name}.mlp.fc1", config.intermediate_size, width)
        self._narrow = weights.linear(f"{name}.mlp.fc2", width, config.intermediate_size)

    def __call__(self, states: Floats, kept: int) -> Floats:
        """From (phrases, tokens, width) to the next states of the last `kept` tokens."""
        result = self._attention(self._attention_norm(states), kept)
        result += states[:, -kept:]
        result += self._narrow(_gelu(self._widen(self._mlp_norm(result))))
        return result

    def _attention(self, states: Floats, kept: int) -> Floats:
        # There is no mask: SigLIP was trained to attend to the padding too.
        queries = self._by_head(self._query(states[:, -kept:]))
        keys = self._by_head(self._key(states))
        values = self._by_head(self._value(states))
        shares = queries @ keys.mT  # (phrases, heads, kept, tokens)
        shares -= shares.max(axis=-1, keepdims=True)
        shares /= math.sqrt(keys.shape[-1])
        np.exp(shares, out=shares)
        shares /= shares.sum(axis=-1, keepdims=True)
        mixed = (shares @ values).swapaxes(1, 2)
        return self._output(mixed.reshape(len(states), kept, -1))

    def _by_head(self, states: Floats) -> Floats:
        """From (phrases, tokens, width) to (phrases, heads, tokens, width of a head)."""
        return states.reshape(*states.shape[:2], self._heads, -1).swapaxes(1, 2)


def _gelu(values: Floats) -> Floats:
    """x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3))), with one new array."""
    scale = math.sqrt(2 / math.pi)
    result = values * values
    result *= 0.044715 * scale
    result += scale
    result *= values
    np.tanh(result, out=result)
    result += 1
    result *= values
    result *= 0.5
    return result


class NumpyTextTower:
    """Gives the pooled output of transformers' `SiglipTextModel`."""

    def __init__(self, model: str, config: TextConfig) -> None:
        weights = _Weights(model, config)
        width = config.hidden_size
        self._model = model
        self._table = weights.tensor("embeddings.token_embedding.weight", config.vocab_size, width)
        positions = weights.tensor(
            "embeddings.position_embedding.weight", config.max_position_embeddings, width
        )
        self._positions = positions.whole()[:TEXT_TOKENS]
        self._layers = [
            _Layer(weights, f"encoder.layers.{depth}", config)
            for depth in range(config.num_hidden_layers)
        ]
        self._final_norm = weights.norm("final_layer_norm")
        self._head = weights.linear("head", config.vector_width, width)

    def __call__(self, tokens: Ints) -> Floats:
        """From ids (phrases, tokens) to vectors (phrases, width)."""
        if tokens.max() >= self._table.shape[0]:
            raise RoverError(
                f"The tokenizer of {self._model} has more tokens than its weights. "
                f"{how_to_repair(self._model)}"
            )
        cores = _usable_cores()
        passes = math.ceil(len(tokens) / _PHRASES_PER_PASS)
        if len(tokens) < cores:
            return np.concatenate([self._pooled(part) for part in np.array_split(tokens, passes)])
        # BLAS would share out only the products. Whole passes keep every core busy.
        parts = np.array_split(tokens, cores * math.ceil(passes / cores))
        with single_threaded_numpy(), ThreadPoolExecutor(cores) as pool:
            return np.concatenate(list(pool.map(self._pooled, parts)))

    def _embedded(self, tokens: Ints) -> Floats:
        distinct, places = np.unique(tokens, return_inverse=True)
        rows = np.stack([self._table.row(token) for token in distinct.tolist()])
        return rows[places.reshape(tokens.shape)]

    def _pooled(self, tokens: Ints) -> Floats:
        states = self._embedded(tokens) + self._positions  # (phrases, tokens, width)
        for layer in self._layers[:-1]:
            states = layer(states, kept=TEXT_TOKENS)
        # Only the last token is pooled.
        last = self._layers[-1](states, kept=1)[:, 0]
        return self._head(self._final_norm(last))


def _usable_cores() -> int:
    """As many as torch would take. BLAS cannot say, since another thread may have limited it."""
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    if allowed.isdecimal():
        return max(1, int(allowed))
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
