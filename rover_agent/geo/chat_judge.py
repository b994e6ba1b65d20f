"""A multimodal chat model as the judge."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

from rover_agent.geo.judge_protocol import (
    INSTRUCTIONS,
    Answers,
    JudgeAnswer,
    JudgeFailed,
    JudgeRequest,
)
from rover_agent.geo.model_settings import ModelSettings
from rover_agent.media.drawing import image_block

_FIRST_WAIT_SECONDS = 1.0
_LONGEST_WAIT_SECONDS = 60.0
# Timeout, conflict and rate limit: the client errors that may pass.
_PASSING_STATUSES = (408, 409, 429)


def ask_chat(
    model: BaseChatModel, bound: Mapping[str, Any], request: JudgeRequest, attempts: int
) -> list[JudgeAnswer]:
    """Call `model` with its `bound` arguments, and return the answers in the questions' order.

    Raises JudgeFailed if none of the `attempts` gives a usable reply.
    """
    messages = _messages(request)
    problem = ""
    wait: float | None = 0.0
    for attempt in range(attempts):
        if wait is None:
            break
        time.sleep(wait)
        try:
            structured = model.with_structured_output(Answers)
            reply = structured.invoke(messages, {"tags": ["nostream"]}, **bound)
            return _in_order(Answers.model_validate(reply), len(request.questions))
        except Exception as fault:  # noqa: BLE001 (each provider raises its own types)
            said = ModelSettings(model, bound).without_secrets(str(fault))
            one_line = " ".join(said.split())
            problem = f"{type(fault).__name__}: {one_line[:200]}"
            wait = _wait_after(fault, attempt)
    raise JudgeFailed(f"The judge gave no usable answer ({problem}).")


def name_of(model: BaseChatModel, bound: Mapping[str, Any]) -> str:
    """Return the name under which verdicts credit `model`."""
    fields = [getattr(model, name, None) for name in ("model_name", "model", "deployment_name")]
    candidates = [bound.get("model"), *fields, type(model).__name__]
    name = next(candidate for candidate in candidates if candidate)
    return ModelSettings(model, bound).without_secrets(str(name))


def _messages(request: JudgeRequest) -> list[BaseMessage]:
    content: list[str | dict[str, Any]] = []
    for caption, picture in request.pictures.items():
        content.append({"type": "text", "text": f"{caption}:"})
        content.append(image_block(picture))
    content.append({"type": "text", "text": request.prompt()})
    return [SystemMessage(INSTRUCTIONS), HumanMessage(content)]


def _in_order(reply: Answers, question_count: int) -> list[JudgeAnswer]:
    answers = sorted(reply.answers, key=lambda answer: answer.number)
    numbers = [answer.number for answer in answers]
    if numbers != list(range(1, question_count + 1)):
        raise ValueError("it did not answer each question once")
    return answers


def _wait_after(fault: Exception, attempt: int) -> float | None:
    """Seconds until the next try. None if trying again cannot help."""
    if "Refusal" in type(fault).__name__ or isinstance(fault, NotImplementedError):
        return None
    status = getattr(fault, "status_code", None)
    if isinstance(status, int) and status < 500 and status not in _PASSING_STATUSES:
        return None
    if isinstance(fault, ValueError):  # a malformed reply
        return 0.0
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        stated = float(fault.response.headers["retry-after"])  # type: ignore[attr-defined]
        return min(max(stated, 0.0), _LONGEST_WAIT_SECONDS)
    return float(min(_FIRST_WAIT_SECONDS * 2**attempt, _LONGEST_WAIT_SECONDS))
