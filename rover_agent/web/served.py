"""What the page's requests share."""

import json
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.responses import JSONResponse
from langchain_core.language_models import BaseChatModel

from rover_agent import RoverError, VisualMemory
from rover_agent.web.jobs import Jobs


@dataclass(frozen=True)
class Served:
    memory: VisualMemory
    jobs: Jobs
    # What `ask` gives open questions to.
    model: BaseChatModel | str | None = None

    def entry(self, source: str) -> dict[str, Any]:
        """The listing of exactly this source. The memory would open any file that it is given."""
        for listed in self.memory.browse(source, k=1).sources:
            if listed.source == source:
                return listed.model_dump()
        raise RoverError(f"{source} is not remembered. Add it first.")


def _served(request: Request) -> Served:
    served: Served = request.app.state.served
    return served


Given = Annotated[Served, Depends(_served)]


class AsciiJson(JSONResponse):
    """A job's title may hold half a surrogate pair, which only an escape can carry."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()
