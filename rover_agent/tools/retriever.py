"""RoverRetriever: the memory in chains that expect documents."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from langchain_core.callbacks import (
    AsyncCallbackManagerForRetrieverRun,
    CallbackManagerForRetrieverRun,
)
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import run_in_executor
from pydantic import ConfigDict, Field, PrivateAttr

from rover_agent.memory import VisualMemory, check_limits
from rover_agent.tools.binding import Binding, Setting, current_runtime
from rover_agent.tools.evidence_wording import EvidenceWording


class RoverRetriever(BaseRetriever):
    """One document per object found. Its metadata is the `Evidence` as JSON."""

    model_config = ConfigDict(extra="forbid")

    memory: str | Path | VisualMemory = Field(default="rover-memory", repr=False)
    namespace: Setting[str] | None = None
    shared: Setting[str | Sequence[str]] = ()
    k: int = 5
    min_score: float | None = None

    _binding: Binding = PrivateAttr()

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._binding = Binding(self.memory)

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, k: int | None = None
    ) -> list[Document]:
        k = self.k if k is None else k
        check_limits(k, self.min_score)
        session = self._binding.session(current_runtime(), self.namespace, self.shared)
        hits = session.find(query, k, self.min_score)
        sizes = session.picture_sizes(hit.id for hit in hits)
        # A chain has no action that would take a short path back, so names stay whole.
        wording = EvidenceWording(str, sizes, session.colours(hits))
        documents = []
        for hit in hits:
            text = wording.sighting(hit, searched=True)
            documents.append(Document(text, id=str(hit.id), metadata=hit.model_dump(mode="json")))
        return documents

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, k: int | None = None
    ) -> list[Document]:
        return await run_in_executor(
            None, self._get_relevant_documents, query, run_manager=run_manager.get_sync(), k=k
        )
