"""How a chat model is configured, with its secrets set apart."""

import re
from collections.abc import Mapping
from enum import Enum
from types import FunctionType
from urllib.parse import parse_qsl, unquote, urlsplit

from langchain_core.language_models import BaseChatModel
from pydantic import BaseModel, SecretStr

from rover_agent.geo.fingerprints import fingerprint

_SECRET_NAME = re.compile(
    r"(key|token|secret|password|auth|authorization|credentials?|cookie|sig)(_provider)?$",
    re.IGNORECASE,
)
# These decide whether an answer arrives, and not what it is.
_TRANSPORT_NAME = re.compile(r"(timeout|retries)$")
_URL = re.compile(r"(https?|socks5h?)://[^\s\[\]]+")
_SHORTEST_SECRET = 4


class ModelSettings:
    """Every field of `model` and each of the `bound` arguments, such as the deployment, the
    endpoint and the temperature. A new API key makes no other model."""

    def __init__(self, model: BaseChatModel, bound: Mapping[str, object]) -> None:
        self._secrets: set[str] = set()
        self._settings = self._plain([model, bound])

    @property
    def fingerprint(self) -> str:
        return fingerprint(self._settings)

    def without_secrets(self, text: str) -> str:
        """Return `text` with secrets starred: a provider's error may repeat the key it was sent."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
        return text

    def _hide(self, value: object) -> None:
        text = value.get_secret_value() if isinstance(value, SecretStr) else value
        if isinstance(text, str):
            self._secrets.update(word for word in text.split() if len(word) >= _SHORTEST_SECRET)

    def _plain(self, value: object) -> object:
        if isinstance(value, SecretStr):
            self._hide(value)
            return None
        if isinstance(value, str):
            return self._plain_url(value) if _URL.fullmatch(value) else value
        if value is None or isinstance(value, int | float | Enum | type | FunctionType):
            return value
        if isinstance(value, list | tuple):
            return [self._plain(item) for item in value]
        if isinstance(value, Mapping):
            return self._plain_mapping(value)
        if isinstance(value, BaseModel):
            return self._plain_fields(value)
        return type(value).__qualname__

    def _plain_mapping(self, mapping: Mapping[object, object]) -> dict[str, object]:
        kept = {}
        for name, value in sorted(mapping.items(), key=lambda item: str(item[0])):
            if _SECRET_NAME.search(str(name)):
                self._hide(value)
            elif not _TRANSPORT_NAME.search(str(name)):
                kept[str(name)] = self._plain(value)
        return kept

    def _plain_fields(self, model: BaseModel) -> list[object]:
        kind = type(model)
        fields: dict[object, object] = {}
        for name, value in model:
            declared = kind.model_fields.get(name)
            # A client's endpoint may come from the environment, and then no field has it.
            endpoint = getattr(value, "base_url", None)
            if endpoint is not None:
                fields[f"{name} endpoint"] = str(endpoint)
            if declared is None or not declared.exclude or isinstance(value, SecretStr):
                fields[name] = value
        if isinstance(model, BaseChatModel):
            fields["identifying parameters"] = model._identifying_params
        return [kind.__module__, kind.__qualname__, self._plain_mapping(fields)]

    def _plain_url(self, url: str) -> list[object]:
        parts = urlsplit(url)
        self._hide(parts.password)
        self._hide(unquote(parts.password or parts.username or ""))
        host = parts.netloc.rpartition("@")[2]
        return [parts.scheme, host, parts.path, self._plain(dict(parse_qsl(parts.query)))]
