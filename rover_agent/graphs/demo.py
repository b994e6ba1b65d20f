"""The main job as a graph with no language model: remember, reopen, find, decline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from PIL import Image

from rover_agent.errors import RoverError
from rover_agent.evidence import Evidence, Failure, Progress
from rover_agent.media.access import Access
from rover_agent.media.discovery import discover
from rover_agent.media.drawing import Panel, contact_sheet, with_doubt
from rover_agent.media.sources import Source
from rover_agent.memory import Filters, VisualMemory, session_of
from rover_agent.perception.percepts import SCENE_LABEL
from rover_agent.tools.tool import RoverTool

MAX_PHOTOS = 20
_QUESTIONS = 6
_SAMPLES = ("astronaut.png", "camera.png", "chelsea.png", "coffee.png", "rocket.jpg")
_SAMPLE_QUESTIONS = ("cat", "spoon", "tripod", "space helmet", "american flag", "rocket")
_UNLIKELY = ("giraffe", "tractor", "trumpet", "microscope")


@dataclass(frozen=True)
class Demonstration:
    remembered: list[str]
    failed: list[Failure]
    # Photos beyond MAX_PHOTOS.
    left_out: int
    answers: dict[str, list[Evidence]]
    picture: Image.Image


def sample_photos() -> list[Path]:
    """Public-domain photos that are installed with scikit-image."""
    if (package := find_spec("skimage")) is None or package.origin is None:
        raise RoverError("The sample photos come with scikit-image. Install it, or give a folder.")
    return [Path(package.origin).with_name("data") / name for name in _SAMPLES]


def _photos_in(folder: str) -> list[Path]:
    found = discover(folder, Access())
    stills = (item for item in found if isinstance(item, Source) and not item.is_footage())
    if photos := [item.path for item in stills if item.path]:
        return photos
    reasons = (item.reason for item in found if isinstance(item, Failure))
    raise RoverError(next(reasons, f"{folder} is not a folder of photos. Give one."))


def _questions_for(memory: VisualMemory) -> list[str]:
    """The names of the clearest objects, then one that no object was given."""
    session = session_of(memory)
    objects = session.objects_where(Filters())
    clearest = sorted(objects, key=lambda found: -found.percept.quality)
    names = dict.fromkeys(found.percept.label for found in clearest)
    labels = [name for name in names if name != SCENE_LABEL]
    absent = next((name for name in _UNLIKELY if name not in labels), _UNLIKELY[0])
    return [*labels[:_QUESTIONS], absent]


def _calling(requests: Callable[[], Sequence[dict[str, Any]]]) -> Any:
    """A node that stands where a language model would."""

    def node(state: MessagesState) -> dict[str, Any]:
        calls = [
            {"name": "rover", "args": request, "id": f"{request['action']}-{number}"}
            for number, request in enumerate(requests())
        ]
        return {"messages": [AIMessage("", tool_calls=calls)]}

    return node


def run_demo(folder: str | None, location: Path, progress: Progress) -> Demonstration:
    available = sample_photos() if folder is None else _photos_in(folder)
    photos = available[:MAX_PHOTOS]
    writer = VisualMemory(location)
    session_of(writer).check_encoder()  # a missing model is reported once, not for every photo
    questions: list[str] = []

    def reopen_and_ask() -> list[dict[str, Any]]:
        samples = [*_SAMPLE_QUESTIONS, _UNLIKELY[0]]
        questions.extend(samples if folder is None else _questions_for(writer))
        writer.close()
        return [{"action": "find", "query": question, "k": 1} for question in questions]

    remembering = [{"action": "remember", "source": str(photo)} for photo in photos]
    graph = StateGraph(MessagesState).add_sequence(
        [
            ("choose_photos", _calling(lambda: remembering)),
            ("remember", ToolNode([RoverTool(memory=writer, roots=photos)])),
            ("reopen", _calling(reopen_and_ask)),
            # This tool has only the folder's name, as it would in a later process.
            ("find", ToolNode([RoverTool(memory=location)])),
        ]
    )
    graph.add_edge(START, "choose_photos")
    stream = graph.compile().stream(
        {"messages": []},
        {"configurable": {"thread_id": "demo"}, "max_concurrency": 2},
        stream_mode=["custom", "values"],
    )
    done = 0
    state = {}
    event: Any
    for mode, event in stream:
        if mode == "values":
            state = event
        else:
            done += 1
            progress(done, len(photos), event["source"])
    results = [message for message in state["messages"] if isinstance(message, ToolMessage)]
    with VisualMemory(location) as memory:
        return _summary(memory, photos, len(available), questions, results)


def _summary(
    memory: VisualMemory,
    photos: Sequence[Path],
    available: int,
    questions: Sequence[str],
    results: Sequence[ToolMessage],
) -> Demonstration:
    failed = [
        Failure(source=str(photo), reason=result.text)
        for photo, result in zip(photos, results, strict=False)
        if result.status == "error"
    ]
    if len(failed) == len(photos):
        raise RoverError(failed[0].reason)
    answers = {}
    for question, result in zip(questions, results[len(photos) :], strict=True):
        if result.status == "error":
            raise RoverError(result.text)
        answers[question] = [Evidence.model_validate(hit) for hit in result.artifact["evidence"]]
    session = session_of(memory)
    panels = []
    for question, hits in answers.items():
        if hits:
            best = session.objects([hits[0].id])[hits[0].id]
            shown = [with_doubt(hits[0].model_copy(update={"label": question}))]
            title = f'"{question}" in {Path(best.source).name}'
            panels.append(Panel(*session.preview(best), evidence=shown, title=title))
    left_out = available - len(photos)
    return Demonstration(memory.sources(), failed, left_out, answers, contact_sheet(panels))
