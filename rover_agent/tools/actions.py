"""What each of the tool's actions does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rover_agent.answering.answerer import Answerer
from rover_agent.answering.inquiry import Inquiry
from rover_agent.errors import RoverError
from rover_agent.evidence import Evidence, Progress, RememberReport
from rover_agent.media.sources import HANDLE_PREFIX
from rover_agent.memory import WorkingSpace, checked_text, phrase_of
from rover_agent.tools import wording
from rover_agent.tools.call import Result, as_json
from rover_agent.tools.video_actions import VideoActions

# Artifacts are kept in every checkpoint, so a large folder's names are counted, not listed.
_ARTIFACT_NAMES = 200


@dataclass(frozen=True)
class Actions(VideoActions):
    progress: Progress
    answerer: Answerer
    fps: float | None

    def run(self) -> Result:
        actions: dict[str, Callable[[], Result]] = {
            "remember": self._remember,
            "find": self._find,
            "ground": self._ground,
            "ask": self._ask,
            "history": self._history,
            "timeline": self._timeline,
            "changes": self._changes,
            "name": self._name,
            "merge": self._merge,
            "split": self._split,
            "forget": self._forget,
            "sync": self._sync,
        }
        timed = self.request.since.strip() or self.request.until.strip()
        if timed and self.request.action not in ("find", "timeline", "changes"):
            raise RoverError("`since` and `until` work with find, timeline and changes.")
        text, artifact = actions[self.request.action]()
        return text, {"action": self.request.action, "evidence": [], **artifact}

    def _remember(self) -> Result:
        session, source = self._session, self._required("source")
        if (known := session.remembered(source)) and known.record.name.startswith(HANDLE_PREFIX):
            return f"{wording.quoted(source)} is already remembered.", {"unchanged": [source]}
        return _reported(session.remember(source, self.progress, fps=self.fps))

    def _sync(self) -> Result:
        return _reported(self._session.sync(self._required("source"), self.progress, fps=self.fps))

    def _find(self) -> Result:
        session, request = self._session, self.request
        near = request.near.strip() or None
        if request.query.strip() or not request.source.strip():
            question = checked_text(self._required("query"), "query")
            if request.box:
                raise RoverError("`box` is for finding by example. Leave out `query` or `box`.")
            hits = session.find(question, request.k, near=near, filters=self._window())
        else:
            question = f"things like {request.source[:200]}"
            if (cited := self._cited()) is not None and not request.box:
                query = session.like(cited)
            else:
                query = session.example(self._source(), request.box or None)
            hits = session.find(
                query, request.k, near=near, filters=self._window(within_source=False)
            )
        question += f" near {near}" if near else ""
        if not hits and not session.sources():
            return "Not seen: the memory is empty. Use the remember action first.", {}
        return self._grounded(question, hits, "the remembered images")

    def _ground(self) -> Result:
        question = checked_text(self._required("query"), "query")
        if self.request.near.strip() or self.request.box:
            raise RoverError("`near` and `box` work with the find action. Use that instead.")
        hits = self._session.ground(question, self._source(), self.request.k)
        return self._grounded(question, hits, wording.quoted(self.request.source))

    def _grounded(self, question: str, hits: Sequence[Evidence], where: str) -> Result:
        entries, artifact = self._record(question, hits)
        if not entries:
            return f"Not seen: nothing in {where} matches {wording.quoted(question)}.", {}
        return wording.found(entries, self.request.k), artifact

    def _ask(self) -> Result:
        source = self._source() if self.request.source.strip() else None
        inquiry = Inquiry.of(self._session, self._required("query"), source)
        if self.request.near.strip() or self.request.box:
            raise RoverError("`near` and `box` work with the find action. Put it in the question.")
        answer = self.answerer.answer(inquiry, self.conversation.groundings())
        entries, recorded = self._record(inquiry.question, answer.evidence)
        artifact = answer.model_dump(mode="json")
        if isinstance(answer.value, list):
            artifact["value"] = answer.value[:_ARTIFACT_NAMES]
        return wording.answered(answer, entries[: self.request.k]), artifact | recorded

    def _history(self) -> Result:
        groundings = self.conversation.groundings()
        objects = self._session.objects({grounding.object_id for grounding in groundings})
        listed = [grounding for grounding in groundings if grounding.object_id in objects]
        note = ""
        if listed and (query := self.request.query.strip()):
            phrase = phrase_of(query)
            about = [
                grounding
                for grounding in listed
                if phrase in grounding.question.lower()
                or phrase in objects[grounding.object_id].percept.label.lower()
            ]
            if about:
                listed = about
            else:
                note = f"No entry is about {wording.quoted(query)}. These are the others.\n"
        entries = WorkingSpace(groundings, objects).entries(listed[-wording.MOST_LINES :])
        left_out = len(listed) - len(entries)
        artifact = {"evidence": list(map(as_json, entries)), "left_out": left_out}
        return note + wording.history(entries, left_out), artifact

    def _forget(self) -> Result:
        if not (names := self._session.forget([self._source()])):
            raise RoverError(
                f"No image of your own matches {wording.quoted(self.request.source)}, so nothing "
                "was forgotten. Give the source as a result shows it."
            )
        text = f"Forgot {wording.counted(len(names), 'image')}: {wording.listed(names)}."
        return text, {"forgotten": names[:_ARTIFACT_NAMES]}


def _reported(report: RememberReport) -> Result:
    lists = report.model_dump(mode="json")
    if not any(lists.get(outcome) for outcome in ("added", "unchanged", "moved", "forgotten")):
        reasons = [failure.reason for failure in report.failed]
        raise RoverError(f"Nothing was remembered: {wording.listed(reasons)}")
    return wording.remembered(report), {
        **{outcome: names[:_ARTIFACT_NAMES] for outcome, names in lists.items()},
        "counts": {outcome: len(names) for outcome, names in lists.items()},
    }
