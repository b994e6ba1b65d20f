"""What each of the tool's actions does."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from rover_agent.answering.answerer import Answerer
from rover_agent.answering.inquiry import Inquiry
from rover_agent.errors import RoverError
from rover_agent.evidence import Evidence, WorkingEntry
from rover_agent.media.sources import HANDLE_PREFIX
from rover_agent.memory import naming
from rover_agent.memory.arguments import checked_text
from rover_agent.memory.ingest import Ingest, Progress
from rover_agent.memory.records import Filters, StoredObject
from rover_agent.memory.scope import Scope
from rover_agent.memory.scoring import ExampleQuery, phrase_of
from rover_agent.tools import wording
from rover_agent.tools.conversation import Conversation
from rover_agent.tools.schema import Request

Result: TypeAlias = tuple[str, dict[str, Any]]

# Artifacts are kept in every checkpoint, so a large folder's names are counted, not listed.
_ARTIFACT_NAMES = 200


def _as_json(entry: WorkingEntry) -> dict[str, Any]:
    related = [{"id": r.evidence.id, "step": r.step, "relation": r.relation} for r in entry.related]
    return {
        **entry.evidence.model_dump(mode="json"),
        **entry.model_dump(mode="json", include={"step", "question", "surroundings"}),
        "related": related,
    }


@dataclass(frozen=True)
class Actions:
    request: Request
    conversation: Conversation
    progress: Progress
    answerer: Answerer

    @property
    def _scope(self) -> Scope:
        return self.conversation.scope

    def run(self) -> Result:
        actions: dict[str, Callable[[], Result]] = {
            "remember": self._remember,
            "find": self._find,
            "ground": self._ground,
            "ask": self._ask,
            "history": self._history,
            "forget": self._forget,
        }
        text, artifact = actions[self.request.action]()
        return text, {"action": self.request.action, "evidence": [], **artifact}

    def _required(self, name: str) -> str:
        value: str = getattr(self.request, name)
        if not value.strip():
            raise RoverError(f"The action {self.request.action} needs `{name}`. Give it.")
        return value

    def _cited(self) -> StoredObject | None:
        """The evidence that `source` names by id, if it does."""
        if not (cited := re.fullmatch(r"#([0-9]{1,18})", self.request.source.strip())):
            return None
        if not (objects := self._scope.objects([int(cited[1])])):
            raise RoverError(f"There is no evidence {cited[0]}. Use an id from an earlier result.")
        return objects[int(cited[1])]

    def _source(self) -> str:
        """A model often gives an evidence id, or just a file's name, for a remembered image."""
        text = self._required("source")
        if (cited := self._cited()) is not None:
            return cited.source
        scope = self._scope
        if scope.remembered(text) or any(
            os.path.exists(path) for path in scope.access.candidates(text)
        ):
            return text
        return naming.ending_in(text, scope.sources()) or text

    def _remember(self) -> Result:
        scope, source = self._scope, self._required("source")
        if (known := scope.remembered(source)) and known[1].name.startswith(HANDLE_PREFIX):
            return f"{wording.quoted(source)} is already remembered.", {"unchanged": [source]}
        report = Ingest(scope.backend, scope.namespace).run(source, scope.access, self.progress)
        if not report.added and not report.unchanged:
            reasons = [failure.reason for failure in report.failed]
            raise RoverError(f"Nothing was remembered: {wording.listed(reasons)}")
        lists = report.model_dump(mode="json")
        return wording.remembered(report), {
            **{outcome: names[:_ARTIFACT_NAMES] for outcome, names in lists.items()},
            "counts": {outcome: len(names) for outcome, names in lists.items()},
        }

    def _find(self) -> Result:
        scope, request = self._scope, self.request
        filters = Filters()
        if request.query.strip() or not request.source.strip():
            question = checked_text(self._required("query"), "query")
            if request.box:
                raise RoverError("`box` is for finding by example. Leave out `query` or `box`.")
            if request.source.strip():
                filters = Filters(sources=scope.named([self._source()]))
            query = scope.words(question)
        else:
            question = f"things like {request.source[:200]}"
            if (cited := self._cited()) is not None and not request.box:
                query = ExampleQuery(cited.percept.vector)
            else:
                query = scope.example(self._source(), request.box or None)
        near = request.near.strip() or None
        hits = scope.find(query, request.k, near=near, filters=filters)
        question += f" near {near}" if near else ""
        if not hits and not scope.sources():
            return "Not seen: the memory is empty. Use the remember action first.", {}
        return self._grounded(question, hits, "the remembered images")

    def _ground(self) -> Result:
        question = checked_text(self._required("query"), "query")
        if self.request.near.strip() or self.request.box:
            raise RoverError("`near` and `box` work with the find action. Use that instead.")
        hits = self._scope.ground(question, self._source(), self.request.k)
        return self._grounded(question, hits, wording.quoted(self.request.source))

    def _grounded(self, question: str, hits: Sequence[Evidence], where: str) -> Result:
        entries, turn_start = self.conversation.add(question, hits)
        if not entries:
            return f"Not seen: nothing in {where} matches {wording.quoted(question)}.", {}
        artifact = {"evidence": list(map(_as_json, entries)), "turn_start": turn_start}
        return wording.found(entries, self.request.k), artifact

    def _ask(self) -> Result:
        source = self._source() if self.request.source.strip() else None
        inquiry = Inquiry.of(self._scope, self._required("query"), source)
        if self.request.near.strip() or self.request.box:
            raise RoverError("`near` and `box` work with the find action. Put it in the question.")
        answer = self.answerer.answer(inquiry, self.conversation.groundings())
        entries, turn_start = self.conversation.add(inquiry.question, answer.evidence)
        artifact = answer.model_dump(mode="json")
        if isinstance(answer.value, list):
            artifact["value"] = answer.value[:_ARTIFACT_NAMES]
        artifact |= {"evidence": list(map(_as_json, entries)), "turn_start": turn_start}
        return wording.answered(answer, entries[: self.request.k]), artifact

    def _history(self) -> Result:
        entries = self.conversation.history()
        if self.request.query.strip():
            phrase = phrase_of(self.request.query)
            about = [e for e in entries if phrase in f"{e.question} {e.evidence.label}".lower()]
            entries = about or entries
        return wording.history(entries), {"evidence": list(map(_as_json, entries))}

    def _forget(self) -> Result:
        if not (names := self._scope.forget_sources([self._source()])):
            raise RoverError(
                f"No image of your own matches {wording.quoted(self.request.source)}, so nothing "
                "was forgotten. Give the source as a result shows it."
            )
        text = f"Forgot {wording.counted(len(names), 'image')}: {wording.listed(names)}."
        return text, {"forgotten": names[:_ARTIFACT_NAMES]}
