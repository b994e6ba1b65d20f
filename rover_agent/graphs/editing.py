"""Edit, verify, say what went wrong as steps to take, and edit again."""

import os
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from langchain_core.language_models import BaseChatModel
from langgraph.channels import EphemeralValue
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langgraph.types import Checkpointer
from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.geo.judges import Judge, as_judge
from rover_agent.geo.results import ItemResult, Verdict
from rover_agent.geo.task_files import read_task, with_encoded_pictures
from rover_agent.geo.task_scenes import input_of
from rover_agent.geo.verifier import Verifier
from rover_agent.media.access import Access, real_path
from rover_agent.media.decode import decode
from rover_agent.media.sources import ImageLike, Source, load_image, one_source
from rover_agent.memory import VisualMemory
from rover_agent.tools.binding import Binding, Location, Setting, resolved_hosts, resolved_roots

# From the input, which a text-to-image task lacks, and an instruction, to the edit.
Editor = Callable[[Image.Image | None, str], ImageLike]
# By a verdict's `passed`.
_RANKS = {False: 0, None: 1, True: 2}


class EditState(TypedDict):
    task: str | dict[str, Any]
    # Each has its `instruction`, the path of its `edit`, and its `verdict`.
    attempts: NotRequired[list[dict[str, Any]]]
    steps: NotRequired[list[str]]
    # The best attempt's path, and whether it passed.
    edit: NotRequired[str]
    passed: NotRequired[bool | None]
    # Whether another edit could do better than the latest.
    improvable: NotRequired[bool]


class _EncodingInput(EphemeralValue[Any]):
    """The graph's input, with a task's PIL images and arrays as bytes.

    No node could encode them: a checkpointer stores the input before the first one runs.
    """

    def update(self, values: Sequence[Any]) -> bool:
        return super().update([self._encoded(value) for value in values])

    @staticmethod
    def _encoded(state: object) -> object:
        if isinstance(state, Mapping) and isinstance(state.get("task"), Mapping):
            return {**state, "task": with_encoded_pictures(state["task"])}
        return state


def _open_questions(verdict: Verdict) -> list[ItemResult]:
    """What could not be told of this edit, and might be told of another.

    There is no advice where the task lacks something, or where a judge or a scorer broke.
    """
    results = verdict.items + verdict.measures
    return [result for result in results if result.answer == "unknown" and result.advice]


def _steps(failures: Sequence[ItemResult], unknown: Sequence[ItemResult]) -> list[str]:
    steps = [f"{result.advice} (In an earlier try: {result.reason})" for result in failures]
    for result in unknown:
        steps.append(
            f"{result.advice} (In an earlier try, this could not be told: {result.reason})"
        )
    return steps


def _with_steps(instruction: str, steps: Sequence[str]) -> str:
    if not steps:
        return instruction
    numbered = [f"{number}. {step}" for number, step in enumerate(steps, start=1)]
    return "\n".join([instruction, "Follow these steps:", *numbered])


def _picture_of(returned: ImageLike, access: Access) -> Image.Image:
    """The editor is the developer's own code, so a file of its making may lie anywhere."""
    if not isinstance(returned, str | Mapping):
        return load_image(returned)
    source = one_source(returned, Access(hosts=access.hosts))
    return decode(source.read(), source.name)


def edit_graph(
    editor: Editor,
    judge: Judge | BaseChatModel | str | None = None,
    memory: Location | VisualMemory | None = None,
    *,
    max_attempts: int = 3,
    edits: str | os.PathLike[str] = "rover-edits",
    namespace: Setting[str] | None = None,
    roots: Setting[Location | Sequence[Location]] | None = None,
    hosts: Setting[str | Sequence[str]] | None = None,
    checkpointer: Checkpointer = None,
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """Invoke it with `{"task": path or dict}`. Each attempt is saved in the folder `edits`.

    An edit that failed or is undecided is tried again, up to `max_attempts` in all. It stops
    sooner, with `passed` as None, if all that is left are items that nothing could decide: those
    for which the task lacks something, or that the judge failed to answer.

    A task and the files that it names are read only under `roots`, and a URL that the editor
    returns is fetched only from `hosts`. Each is a value, or a function of the graph's runtime.
    With neither, everything may be read, so a graph that is served to others must set `roots`.
    """
    if not isinstance(max_attempts, int) or not 1 <= max_attempts <= 100:
        raise RoverError(
            f"`max_attempts` must be a whole number from 1 to 100; got {max_attempts!r}."
        )
    binding = None if memory is None else Binding(memory)
    asked = as_judge(judge)

    def access_for(runtime: Runtime[Any]) -> Access:
        if roots is None and hosts is None:
            return Access()
        folders = None if roots is None else resolved_roots(roots, runtime)
        return Access(folders, resolved_hosts(hosts or (), runtime))

    def edit(state: EditState, runtime: Runtime[Any]) -> dict[str, Any]:
        access = access_for(runtime)
        placed = read_task(state["task"], access)
        instruction = _with_steps(placed.task.instruction, state["steps"])
        source = input_of(placed)
        picture = _picture_of(editor(source.picture if source else None, instruction), access)
        path = real_path(Path(edits, f"{uuid.uuid4().hex[:12]}.png"))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            picture.save(path)
        except OSError as fault:
            raise RoverError(
                f"{path} cannot be written ({fault.strerror}). Change `edits`."
            ) from fault
        return {"attempts": [*state["attempts"], {"instruction": instruction, "edit": str(path)}]}

    def verify(state: EditState, runtime: Runtime[Any]) -> dict[str, Any]:
        *earlier, latest = state["attempts"]
        session = None if binding is None else binding.session(runtime, namespace, ())
        # A served graph's callers can write its state, and with it this path.
        saved = Access() if roots is None else Access(roots=(real_path(edits),))
        drawn = Source.of_file(Path(latest["edit"]), saved)
        placed = read_task(state["task"], access_for(runtime))
        verdict = Verifier(asked, session).verify(placed, drawn)
        attempts = [*earlier, latest | {"verdict": verdict.as_json()}]
        best = max(reversed(attempts), key=_merit)
        unknown = _open_questions(verdict)
        new_steps = _steps(verdict.failures, unknown)
        # Earlier steps stay, or mending one fault would bring another back.
        steps = {step.partition(" (In an")[0]: step for step in [*state["steps"], *new_steps]}
        return {
            "attempts": attempts,
            "steps": list(steps.values()),
            "edit": best["edit"],
            "passed": best["verdict"]["passed"],
            "improvable": bool(new_steps),
        }

    def go_on(state: EditState) -> str:
        may_try_again = len(state["attempts"]) < max_attempts
        return "call_editor" if state["improvable"] and may_try_again else END

    graph = StateGraph(EditState).add_node("begin", lambda state: {"attempts": [], "steps": []})
    graph.add_node("call_editor", edit).add_node("verify", verify).add_edge("call_editor", "verify")
    graph.add_edge(START, "begin").add_edge("begin", "call_editor")
    graph.add_conditional_edges("verify", go_on, ["call_editor", END])
    compiled = graph.compile(checkpointer)
    compiled.channels[START] = _EncodingInput(EditState)
    return compiled.with_config(recursion_limit=2 * max_attempts + 5)


def _merit(attempt: dict[str, Any]) -> tuple[int, float, float]:
    verdict = attempt["verdict"]
    looks = (verdict["consistency"] or 0) + (verdict["quality"] or 0)
    return _RANKS[verdict["passed"]], verdict["reasoning_bounds"][0], looks
