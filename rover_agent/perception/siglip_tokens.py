"""Texts to the token ids that SigLIP was trained on."""

import string
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

from rover_agent.errors import RoverError
from rover_agent.geometry import Ints
from rover_agent.perception.hub import how_to_repair, model_folder, read_config

# With any other padded length, accuracy collapses silently.
TEXT_TOKENS = 64
# SigLIP 2 has its 256,000 tokens in both files. `tokenizers` takes longer to load the second than
# all the rest of a first answer, and over ten times as long as SentencePiece takes for the first.
_SENTENCEPIECE = "tokenizer.model"
_TOKENIZER = "tokenizer.json"
_SETTINGS = "tokenizer_config.json"
# What transformers adds to SigLIP 2's SentencePiece model.
_SIGLIP_2_SETTINGS = {
    "tokenizer_class": "GemmaTokenizer",
    "add_bos_token": False,
    "add_eos_token": True,
    "padding_side": "right",
}
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)

# From texts to their ids, with the shape (texts, TEXT_TOKENS).
Tokenize = Callable[[Sequence[str]], Ints]


def open_tokenizer(model: str) -> Tokenize:
    """Return the tokenizer of a hub name or a folder. Only an unusual one needs transformers."""
    folder = model_folder(model)
    settings = read_config(model, _SETTINGS) if (folder / _SETTINGS).exists() else {}
    if (folder / _SENTENCEPIECE).exists() and _SIGLIP_2_SETTINGS.items() <= settings.items():
        pieces = _loaded(SentencePieceProcessor, folder / _SENTENCEPIECE, model)
        # Tokens that were added in fine-tuning are only in the other file.
        added = settings.get("added_tokens_decoder", {})
        if added and max(map(int, added)) < pieces.vocab_size():
            return partial(_with_sentencepiece, pieces)
    if (folder / _TOKENIZER).exists() and isinstance(settings.get("pad_token"), str):
        return _FileTokenizer(model, settings)
    from transformers import AutoTokenizer

    from rover_agent.perception.runtime import load_pretrained

    return partial(_with_transformers, load_pretrained(AutoTokenizer, model))


def _loaded(load: Callable[[str], Any], file: Path, model: str) -> Any:
    try:
        return load(str(file))
    except Exception as fault:  # `tokenizers` raises plain exceptions
        raise RoverError(f"{file} is damaged. {how_to_repair(model)}") from fault


def _with_sentencepiece(pieces: SentencePieceProcessor, texts: Sequence[str]) -> Ints:
    padded = np.full((len(texts), TEXT_TOKENS), pieces.pad_id())
    for row, text in zip(padded, texts, strict=True):
        ids = [*pieces.encode(text)[: TEXT_TOKENS - 1], pieces.eos_id()]
        row[: len(ids)] = ids
    return padded


def _with_transformers(tokenizer: Any, texts: Sequence[str]) -> Ints:
    encoded = tokenizer(list(texts), padding="max_length", max_length=TEXT_TOKENS, truncation=True)
    return np.array(encoded.input_ids)


class _FileTokenizer:
    def __init__(self, model: str, settings: dict[str, Any]) -> None:
        # The first SigLIP was trained without any, though its file keeps "/", "<" and ">".
        self._drops_punctuation = settings.get("tokenizer_class") == "SiglipTokenizer"
        file = model_folder(model) / _TOKENIZER
        self._tokenizer = _loaded(Tokenizer.from_file, file, model)
        pad_token = settings["pad_token"]
        pad_id = self._tokenizer.token_to_id(pad_token)
        if pad_id is None:
            raise RoverError(f"{file} lacks the token {pad_token}. {how_to_repair(model)}")
        side = settings.get("padding_side", "right")
        self._tokenizer.enable_truncation(TEXT_TOKENS)
        self._tokenizer.enable_padding(direction=side, pad_id=pad_id, length=TEXT_TOKENS)

    def __call__(self, texts: Sequence[str]) -> Ints:
        if self._drops_punctuation:
            texts = [text.translate(_NO_PUNCTUATION) for text in texts]
        return np.array([self._tokenizer.encode(text).ids for text in texts])
