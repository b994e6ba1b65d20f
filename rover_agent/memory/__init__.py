"""VisualMemory, and the session through which every higher layer uses it.

Higher layers import only the names listed here. The store, the search and the video packages lie
behind the session.
"""

from rover_agent.memory.arguments import (
    check_limits,
    checked_amount,
    checked_mapping,
    checked_namespace,
    checked_text,
)
from rover_agent.memory.collection import PART, Collection
from rover_agent.memory.examples import Example
from rover_agent.memory.explaining import not_examined
from rover_agent.memory.glances import only_glanced
from rover_agent.memory.listing import ListedSource, kinds_in_words
from rover_agent.memory.looks import Look
from rover_agent.memory.marks import Mark, Marks
from rover_agent.memory.naming import matching as matching_names
from rover_agent.memory.session import Session
from rover_agent.memory.sifts import Sifts
from rover_agent.memory.upkeep import check_memory, describe_memory, require_memory
from rover_agent.memory.visual_memory import VisualMemory, session_of
from rover_agent.memory.working_space import WorkingSpace
from rover_agent.search.contents import is_thing
from rover_agent.search.matches import GLANCED, UNREAD, Findings, Miss
from rover_agent.search.queries import Query, phrase_of
from rover_agent.search.ranking import SearchOptions
from rover_agent.search.text import holds
from rover_agent.store.copying import copy_memory
from rover_agent.store.indexes.faiss_tables import faiss_version, gpu_count
from rover_agent.store.job_records import Exemplar, MarkSummary, ProductRecord
from rover_agent.store.records import Call, Filters, Grounding, Space, StoredObject, Time, sureness
from rover_agent.video.event_search import FoundEvents

__all__ = [
    "GLANCED",
    "PART",
    "UNREAD",
    "Call",
    "Collection",
    "Example",
    "Exemplar",
    "Filters",
    "Findings",
    "FoundEvents",
    "Grounding",
    "ListedSource",
    "Look",
    "Mark",
    "MarkSummary",
    "Marks",
    "Miss",
    "ProductRecord",
    "Query",
    "SearchOptions",
    "Session",
    "Sifts",
    "Space",
    "StoredObject",
    "Time",
    "VisualMemory",
    "WorkingSpace",
    "check_limits",
    "check_memory",
    "checked_amount",
    "checked_mapping",
    "checked_namespace",
    "checked_text",
    "copy_memory",
    "describe_memory",
    "faiss_version",
    "gpu_count",
    "holds",
    "is_thing",
    "kinds_in_words",
    "matching_names",
    "not_examined",
    "only_glanced",
    "phrase_of",
    "require_memory",
    "session_of",
    "sureness",
]
