"""A graph that asks a person about a name's doubtful hits, and learns from the answers."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langgraph.types import Checkpointer, interrupt

from rover_agent.errors import RoverError
from rover_agent.evidence import Evidence, Lesson
from rover_agent.memory import Session, check_limits, checked_text
from rover_agent.quoting import on_one_line
from rover_agent.tools import lesson_wording
from rover_agent.tools.lessons import lesson_as_json, not_rejected, reject_each
from rover_agent.tools.paths import ShortPaths
from rover_agent.tools.tool import RoverTool
from rover_agent.tools.wording import enumerated, quoted

_FORMS = (
    'Answer with their ids, as in {"yes": [3, 5], "no": [8]} or "yes 3 5, no 8". Those that you '
    'leave out are skipped. "skip" skips them all, and "stop" asks no more.'
)
_ID = re.compile(r"#?([0-9]{1,18})")


class TeachingInput(TypedDict):
    name: str


class Reply(TypedDict):
    """A person's answer, once it has been checked."""

    yes: list[int]
    no: list[int]
    stop: bool


class TeachingState(MessagesState):
    name: str
    # The lessons of this run, each a `Lesson` as JSON.
    lessons: list[dict[str, Any]]
    # The ids of the hits that were left without a yes or a no.
    skipped: list[int]
    round: int
    # The ids of all the hits that were put to the person, so that none comes up twice.
    asked: list[int]
    # The hits that await an answer, each an `Evidence` as JSON.
    doubts: list[dict[str, Any]]
    reply: Reply | None
    # Why they are being asked about again.
    complaint: str
    # The lines of the last message.
    report: list[str]


def teaching_graph(
    tool: RoverTool, *, rounds: int = 3, k: int = 5, checkpointer: Checkpointer = None
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """Takes `{"name": "helmet"}`, and asks about `k` doubtful hits in each of up to `rounds`.

    A round is one interrupt. Its confirmed hits become one lesson, and its refused ones are
    rejected. `tool` supplies the memory, the namespace and the roots.
    """
    check_limits(k, None)
    if type(rounds) is not int or rounds < 1:
        raise RoverError(f"`rounds` must be a whole number, 1 or more; got {rounds!r:.80}.")
    steps = _Steps(tool, rounds, k)
    graph = StateGraph(TeachingState, input_schema=TeachingInput)
    # `ask` runs again on every resume, so it neither searches nor writes: other nodes do.
    graph.add_node("begin", steps.begin)
    graph.add_node("choose", steps.choose)
    graph.add_node("ask", _ask)
    graph.add_node("learn", steps.learn)
    graph.add_node("conclude", _conclude)
    graph.add_edge(START, "begin")
    graph.add_edge("begin", "choose")
    graph.add_conditional_edges("choose", _after_choosing, ["ask", "conclude"])
    graph.add_conditional_edges("ask", _after_asking, ["ask", "learn"])
    graph.add_conditional_edges("learn", steps.after_learning, ["ask", "choose", "conclude"])
    return graph.compile(checkpointer)


@dataclass(frozen=True)
class _Steps:
    tool: RoverTool
    rounds: int
    k: int

    def begin(self, state: TeachingState, runtime: Runtime[Any]) -> dict[str, Any]:
        """A thread may have run before, so all but its messages start afresh."""
        name = checked_text(state.get("name"), "name").strip()
        if self.tool.session_for(runtime).is_read_only:
            raise RoverError("This memory is read-only, so it cannot keep answers. Use a copy.")
        return {"name": name, "lessons": [], "skipped": [], "round": 0, "asked": [], "report": []}

    def choose(self, state: TeachingState, runtime: Runtime[Any]) -> dict[str, Any]:
        asked = state["asked"]
        # A skipped hit is as doubtful as it was, and would take the place of a new one.
        hits = self.tool.session_for(runtime).teacher.doubts(state["name"], self.k + len(asked))
        unasked = {hit.id: hit for hit in hits if hit.id not in asked}
        new = list(unasked.values())[: self.k]
        return {
            "round": state["round"] + 1,
            "asked": [*asked, *(hit.id for hit in new)],
            "doubts": [hit.model_dump(mode="json") for hit in new],
            "reply": None,
            "complaint": "",
        }

    def learn(self, state: TeachingState, runtime: Runtime[Any]) -> dict[str, Any]:
        """It may be replayed after a crash: the memory keeps a repeated lesson only once."""
        session = self.tool.session_for(runtime)
        reply = state["reply"]
        assert reply is not None
        hits = [Evidence.model_validate(hit) for hit in state["doubts"]]
        answered = [*reply["yes"], *reply["no"]]
        held = session.objects(answered)
        refused = [hit for hit in hits if hit.id in reply["no"] and hit.id in held]
        confirmed = [hit for hit in hits if hit.id in reply["yes"] and hit.id in held]

        lessons, failed = reject_each(session, state["name"], refused)
        complaints = not_rejected(failed)
        unsettled = set(failed)
        try:
            lessons += _taught(session, state["name"], confirmed, runtime)
        except RoverError as fault:
            complaints.append(f"{_cited(reply['yes'])} could not be taught. {fault}")
            unsettled.update(hit.id for hit in confirmed)

        lines = _lines(lessons, ShortPaths(session))
        if gone := [id_ for id_ in answered if id_ not in held]:
            lines.append(f"Forgotten or changed meanwhile, and so not used: {_cited(gone)}.")
        return {
            "lessons": [*state["lessons"], *map(lesson_as_json, lessons)],
            "skipped": [*state["skipped"], *(hit.id for hit in hits if hit.id not in answered)],
            "report": [*state["report"], *lines],
            "doubts": [hit for hit in state["doubts"] if hit["id"] in unsettled],
            "complaint": on_one_line(" ".join(complaints)),
        }

    def after_learning(self, state: TeachingState) -> str:
        if state["doubts"]:
            return "ask"
        has_stopped = state["reply"] is not None and state["reply"]["stop"]
        return "conclude" if has_stopped or state["round"] >= self.rounds else "choose"


def _after_choosing(state: TeachingState) -> str:
    return "ask" if state["doubts"] else "conclude"


def _ask(state: TeachingState) -> dict[str, Any]:
    question = f"Which of these hits show {quoted(state['name'])}? {_FORMS}"
    answer = interrupt(
        {
            "question": f"{state['complaint']} {question}".strip(),
            "name": state["name"],
            "round": state["round"],
            "doubts": state["doubts"],
        }
    )
    try:
        return {"reply": _checked(answer, [hit["id"] for hit in state["doubts"]]), "complaint": ""}
    except RoverError as fault:
        return {"reply": None, "complaint": f"{fault} Nothing of that answer was used."}


def _after_asking(state: TeachingState) -> str:
    return "ask" if state["reply"] is None else "learn"


def _taught(
    session: Session, name: str, confirmed: list[Evidence], runtime: Runtime[Any]
) -> list[Lesson]:
    def progress(done: float, total: int | None, source: str) -> None:
        event = {"type": "rover_progress", "done": done, "total": total, "source": source}
        runtime.stream_writer(event)

    return [session.teacher.teach(name, confirmed, progress=progress)] if confirmed else []


def _lines(lessons: list[Lesson], path: ShortPaths) -> list[str]:
    lines = []
    for lesson in lessons:
        if lesson.kind == "taught":
            lines += lesson_wording.taught(lesson, path, is_new=True)
        else:
            lines.append(lesson_wording.lesson_line(lesson, path))
    return lines


def _conclude(state: TeachingState) -> dict[str, Any]:
    lines = list(state["report"])
    if state["skipped"]:
        lines.append(f"Skipped: {_cited(state['skipped'])}.")
    if state["reply"] is None:  # the last round had nothing to ask
        further = "further " if state["asked"] else ""
        lines.append(f"No {further}hit for {quoted(state['name'])} is in doubt.")
    return {"messages": [AIMessage("\n".join(lines))]}


def _cited(ids: Collection[int]) -> str:
    return enumerated([f"#{id_}" for id_ in ids])


def _checked(answer: object, offered: list[int]) -> Reply:
    """An answer names its hits, so one that is sent twice cannot settle the next round's."""
    given = _from_words(answer) if isinstance(answer, str) else answer
    if not isinstance(given, Mapping) or given.keys() - {"yes", "no", "stop"}:
        raise RoverError(f"The answer {answer!r:.80} was not understood.")
    stop = given.get("stop", False)
    if not isinstance(stop, bool):
        raise RoverError(f'"stop" is true or false; got {stop!r:.80}.')
    yes = _ids(given.get("yes", []))
    no = _ids(given.get("no", []))
    if others := [id_ for id_ in [*yes, *no] if id_ not in offered]:
        raise RoverError(f"The question is about {_cited(offered)}, not #{others[0]}.")
    if both := [id_ for id_ in yes if id_ in no]:
        raise RoverError(f"The answer gives both yes and no for {_cited(both)}.")
    return Reply(yes=yes, no=no, stop=stop)


def _from_words(text: str) -> dict[str, Any] | None:
    """Reads "yes 3 5, no 8, stop" as the mapping. Returns None if it says something else."""
    words = re.findall(r"[^\s,;:.]+", text.lower())
    if words == ["skip"]:
        return {}
    given: dict[str, Any] = {}
    listing = None
    for word in words:
        if word in ("yes", "no"):
            listing = given.setdefault(word, [])
        elif word == "stop":
            given["stop"] = True
            listing = None
        elif listing is not None and _ID.fullmatch(word):
            listing.append(word)
        elif word != "and":
            return None
    # A bare yes or no does not say which hits it means.
    return given if given and all(given.values()) else None


def _ids(listed: object) -> list[int]:
    ids = []
    for item in listed if isinstance(listed, list | tuple) else [listed]:
        cited = _ID.fullmatch(str(item))
        if cited is None:
            raise RoverError(f"{item!r:.80} is not the id of a hit.")
        ids.append(int(cited[1]))
    return list(dict.fromkeys(ids))
