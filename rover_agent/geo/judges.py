"""Asking a multimodal model the questions that cannot be measured."""

import hashlib
import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableBinding

from rover_agent.errors import RoverError
from rover_agent.files import replace_atomically
from rover_agent.geo.chat_judge import ask_chat, name_of
from rover_agent.geo.fingerprints import Aliases
from rover_agent.geo.judge_protocol import INSTRUCTIONS, Answers, JudgeAnswer, JudgeRequest
from rover_agent.geo.model_settings import ModelSettings

LOCAL = "local"
_MAX_KEPT_ANSWERS = 2000


class Judge:
    """A model that answers the rubric questions that no check can.

    `model` is a multimodal chat model, or "local", or a local model's hub name or folder. A call
    is tried up to `attempts` times, and up to `concurrency` calls run at once.

    Answers are kept for the judge's life, and with `cache` in that folder too. Only models that
    are configured alike share answers.
    """

    def __init__(
        self,
        model: BaseChatModel | RunnableBinding[Any, Any] | str,
        *,
        attempts: int = 3,
        concurrency: int = 4,
        cache: str | os.PathLike[str] | None = None,
    ) -> None:
        self._bound: Mapping[str, Any] = {}
        if isinstance(model, RunnableBinding) and isinstance(model.bound, BaseChatModel):
            self._bound = model.kwargs
            model = model.bound
        if not isinstance(model, BaseChatModel | str):
            raise RoverError(
                f'A judge is a LangChain chat model, "{LOCAL}", or a local model\'s hub name or '
                f"folder; got {type(model).__name__}."
            )
        if not all(isinstance(count, int) and count >= 1 for count in (attempts, concurrency)):
            raise RoverError("`attempts` and `concurrency` must be whole numbers from 1.")
        self._model = model
        self._attempts = attempts
        self.concurrency = concurrency
        self._cache = None if cache is None else Path(cache)
        self._aliases = Aliases(self._cache)
        self._slots = threading.Semaphore(concurrency)
        self._kept: dict[str, list[JudgeAnswer]] = {}
        self.name = model if isinstance(model, str) else name_of(model, self._bound)

    def fingerprint(self) -> str:
        """Return a text that differs for differently configured models, and holds no secret."""
        if isinstance(self._model, str):
            from rover_agent.geo.local_judge import local_fingerprint

            return local_fingerprint(None if self._model == LOCAL else self._model)
        return ModelSettings(self._model, self._bound).fingerprint

    def answer(self, case: JudgeRequest) -> list[JudgeAnswer]:
        """Return the answers in the order of the questions.

        Raises JudgeFailed if there is no usable reply. A failure is never kept.
        """
        identity = self._aliases.original(self.fingerprint())
        key = _cache_key(identity, case)
        answers = self._cached(key)
        if answers is not None:
            return answers
        try:
            with self._slots:
                answers = self._ask(case)
        finally:
            self._aliases.note(self.fingerprint(), identity)
        self._keep(key, answers)
        return answers

    def _ask(self, request: JudgeRequest) -> list[JudgeAnswer]:
        if isinstance(self._model, str):
            from rover_agent.geo.local_judge import ask_local

            return ask_local(None if self._model == LOCAL else self._model, request)
        return ask_chat(self._model, self._bound, request, self._attempts)

    def _cached(self, key: str) -> list[JudgeAnswer] | None:
        if key in self._kept:
            return self._kept[key]
        if self._cache is not None:
            with suppress(OSError, ValueError):
                return Answers.model_validate_json((self._cache / key).read_bytes()).answers
        return None

    def _keep(self, key: str, answers: list[JudgeAnswer]) -> None:
        if len(self._kept) < _MAX_KEPT_ANSWERS:
            self._kept[key] = answers
        if self._cache is not None:
            text = Answers(answers=answers).model_dump_json()
            with suppress(OSError):  # a cache that cannot be written only costs calls
                replace_atomically(self._cache / key, text.encode())


def _cache_key(identity: str, request: JudgeRequest) -> str:
    digest = hashlib.sha256(repr([identity, INSTRUCTIONS, request.prompt()]).encode())
    for caption, picture in request.pictures.items():
        digest.update(repr([caption, picture.size]).encode())
        digest.update(picture.tobytes())
    return digest.hexdigest()[:32]


def as_judge(given: Judge | BaseChatModel | str | None) -> Judge | None:
    """Wrap a bare model in a `Judge`. A judge, or None, is returned as it is."""
    if given is None or isinstance(given, Judge):
        return given
    return Judge(given)
