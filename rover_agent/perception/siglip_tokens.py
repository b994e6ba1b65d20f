"""Texts to the token ids that SigLIP was trained on."""

import string
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from rover_agent.errors import RoverError
from rover_agent.geometry import Ints
from rover_agent.perception.byte_pairs import read_byte_pairs
from rover_agent.perception.hub import how_to_repair, model_folder, read_config

# With any other padded length, accuracy collapses silently.
TEXT_TOKENS = 64
# Few enough to keep the tokenizer that is built for them small.
_TEXTS_AT_ONCE = 128
_TOKENIZER = "tokenizer.json"
_SETTINGS = "tokenizer_config.json"
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)

# From texts to their ids, with the shape (texts, TEXT_TOKENS).
Tokenize = Callable[[Sequence[str]], Ints]


def open_tokenizer(model: str) -> Tokenize:
    """Return the tokenizer of a hub name or a folder. Only an unusual one needs transformers."""
    folder = model_folder(model)
    if (folder / _TOKENIZER).exists() and (folder / _SETTINGS).exists():
        settings = read_config(model, _SETTINGS)
        if isinstance(settings.get("pad_token"), str):
            return _FileTokenizer(model, settings)
    from transformers import AutoTokenizer

    from rover_agent.perception.runtime import load_pretrained

    return partial(_with_transformers, load_pretrained(AutoTokenizer, model))


def prepare_tokenizer(model: str) -> None:
    """Do the parsing that is needed once on a machine, so that the first query need not."""
    with suppress(Exception):  # `open_tokenizer` says what is wrong, to those who need it
        read_byte_pairs(model_folder(model) / _TOKENIZER)


def _with_transformers(tokenizer: Any, texts: Sequence[str]) -> Ints:
    encoded = tokenizer(list(texts), padding="max_length", max_length=TEXT_TOKENS, truncation=True)
    return np.array(encoded.input_ids)


class _FileTokenizer:
    def __init__(self, model: str, settings: dict[str, Any]) -> None:
        self._pad_token = settings["pad_token"]
        self._side = settings.get("padding_side", "right")
        # The first SigLIP was trained without any, though its file keeps "/", "<" and ">".
        self._drops_punctuation = settings.get("tokenizer_class") == "SiglipTokenizer"
        file = model_folder(model) / _TOKENIZER
        try:
            self._byte_pairs = read_byte_pairs(file)
            self._whole = None if self._byte_pairs else Tokenizer.from_file(str(file))
        except Exception as fault:  # `tokenizers` raises plain exceptions
            raise RoverError(f"{file} is damaged. {how_to_repair(model)}") from fault
        self._pad_id = self._tokenizer_for([self._pad_token]).token_to_id(self._pad_token)
        if self._pad_id is None:
            raise RoverError(f"{file} lacks the token {self._pad_token}. {how_to_repair(model)}")

    def _tokenizer_for(self, texts: Sequence[str]) -> Tokenizer:
        return self._byte_pairs.tokenizer_for(texts) if self._byte_pairs else self._whole

    def __call__(self, texts: Sequence[str]) -> Ints:
        if self._drops_punctuation:
            texts = [text.translate(_NO_PUNCTUATION) for text in texts]
        starts = range(0, len(texts), _TEXTS_AT_ONCE)
        return np.concatenate([self._ids(texts[at : at + _TEXTS_AT_ONCE]) for at in starts])

    def _ids(self, texts: Sequence[str]) -> Ints:
        tokenizer = self._tokenizer_for(texts)
        tokenizer.enable_truncation(TEXT_TOKENS)
        tokenizer.enable_padding(direction=self._side, pad_id=self._pad_id, length=TEXT_TOKENS)
        return np.array([tokenizer.encode(text).ids for text in texts])
