"""The public face of the memory."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from PIL import Image
from pydantic import JsonValue

from rover_agent.errors import RoverError
from rover_agent.evidence import (
    Comparison,
    Evidence,
    InventoryEntry,
    Progress,
    RememberReport,
    SyncReport,
)
from rover_agent.geometry import Mask
from rover_agent.media.discovery import as_items
from rover_agent.media.sources import ImageLike
from rover_agent.memory.arguments import (
    Moment,
    check_limits,
    checked_amount,
    checked_labels,
    checked_mapping,
    checked_namespace,
    checked_text,
)
from rover_agent.memory.camera_methods import CameraMethods
from rover_agent.memory.examples import Example
from rover_agent.memory.forgetting import forget_namespace, forget_thread
from rover_agent.memory.glances import warn_of_glanced
from rover_agent.memory.looks import Look
from rover_agent.memory.reading import warn_of_unread
from rover_agent.memory.reembedding import reembed
from rover_agent.memory.session import Session
from rover_agent.memory.teaching_methods import TeachingMethods
from rover_agent.memory.video_methods import VideoMethods
from rover_agent.memory.viewing_methods import ViewingMethods
from rover_agent.perception.protocols import Backbone, Detector, Encoder, Reader, Segmenter, Signal
from rover_agent.perception.readers import ReaderChoice
from rover_agent.search.backend import Backend
from rover_agent.search.matches import GLANCED, UNREAD
from rover_agent.search.ranking import SearchOptions
from rover_agent.store.records import Filters
from rover_agent.store.store import Store


class VisualMemory(VideoMethods, CameraMethods, TeachingMethods, ViewingMethods):
    """A lasting memory of the objects in images, kept in a folder or at a postgresql:// URL.

    `encoder` and `detector` are hub names or local folders. Left out, they are the ones that the
    memory was built with. `segmenter` is the SAM 2 model for close looks and outlines, and
    `backbone` the DINOv2 model for `teach` and `same`. `reader` has the models that read text,
    and `read=False` turns that off. With `read_only`, a memory must be there, and is not changed.
    Threads and processes may share a memory.
    """

    def __init__(
        self,
        location: str | os.PathLike[str],
        namespace: str = "default",
        *,
        encoder: str | os.PathLike[str] | Encoder | None = None,
        detector: str | os.PathLike[str] | Detector | None = None,
        device: str | None = None,
        segmenter: str | os.PathLike[str] | Segmenter | None = None,
        backbone: str | os.PathLike[str] | Backbone | None = None,
        reader: str | os.PathLike[str] | Reader | None = None,
        read: bool = True,
        read_only: bool = False,
    ) -> None:
        namespace = checked_namespace(namespace)
        choice = ReaderChoice(reader, read)
        store = Store.open(location, read_only=bool(read_only))
        self._backend = Backend(store, encoder, detector, device, segmenter, backbone, choice)
        self._session = Session(self._backend, namespace)

    def remember(
        self,
        sources: ImageLike | Iterable[ImageLike],
        *,
        metadata: Mapping[str, Any] | None = None,
        boxes: Sequence[Sequence[float]] | None = None,
        tiling: bool = True,
        progress: Progress | None = None,
        fps: float | None = None,
        frame_rate: float | None = None,
        workers: int | None = None,
        glance: bool = False,
        read: bool = True,
    ) -> RememberReport:
        """Remember images, videos, folders or globs. A bad file is reported; the rest are kept.

        `boxes` adds objects of your own to one image. `tiling=False` reads a large photo in one
        pass instead of five. `progress(done, total, source)` is called after each image.
        `fps` is how many frames a second of video are sampled, 8 by default. With `frame_rate`,
        each folder is a sequence of frames recorded at that rate. With `workers`, that many
        Ray workers perceive the photos. A file that has moved keeps its ids, metadata and entities.
        `glance` makes only one cheap pass over each photo. Searches then look properly at the
        likeliest, and remembering again without `glance` looks at the rest.
        Text is read last, if there is a reader and `read` is not False.
        """
        options = _checked_options(metadata, tiling, fps, frame_rate, workers, glance, read)
        own_boxes = None if boxes is None else list(boxes)
        return self._session.remember(sources, progress, boxes=own_boxes, **options)

    def sync(
        self,
        sources: ImageLike | Iterable[ImageLike],
        *,
        metadata: Mapping[str, Any] | None = None,
        tiling: bool = True,
        progress: Progress | None = None,
        fps: float | None = None,
        frame_rate: float | None = None,
        workers: int | None = None,
        glance: bool = False,
        read: bool = True,
    ) -> SyncReport:
        """Remember these folders or globs, and forget the files that are gone from them.

        It takes the options of `remember`. Files whose drive may only be unmounted are kept.
        """
        options = _checked_options(metadata, tiling, fps, frame_rate, workers, glance, read)
        return self._session.sync(sources, progress, **options)

    def sources(self) -> list[str]:
        """The remembered paths, URLs and handles, sorted."""
        return self._session.sources()

    def glanced(self) -> list[str]:
        """Those of `sources` that have only been glanced at. Any answer may miss what they show."""
        return self._session.glanced(Filters())

    def find(
        self,
        query: str | None = None,
        k: int = 5,
        *,
        min_score: float | None = None,
        near: str | None = None,
        example: ImageLike | None = None,
        box: Iterable[float] | None = None,
        source: ImageLike | Iterable[ImageLike] | None = None,
        label: str | Iterable[str] | None = None,
        where: Mapping[str, Any] | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
        all_hits: bool = False,
        attributes: Sequence[str] | str | None = None,
        relation: str | None = None,
        other: str | None = None,
        pick: str | None = None,
        closely: bool = False,
        text: str | None = None,
    ) -> list[Evidence]:
        """The best `k` objects for words or for an example image. `[]` means not seen.

        The words may hold attributes, relations and a pick, as in "the largest red mug left of
        the laptop", or `attributes`, `relation`, `other` and `pick` give them. Each part is
        checked, and a hit is `sure` if all clearly hold. `closely` first examines the most
        promising photos again, which takes seconds for each, once.
        `min_score` replaces the calibrated cut-off; 0 gives the best `k`, however weak.
        `source`, `label`, `where` (metadata), `since` and `until` apply before ranking.
        Within one video each entity gives one hit, or with `all_hits` each of its stored views.
        An `example` that is remembered is not among its own hits.
        `text` finds printed lines and barcodes, or with a `query` the things that they are on.
        """
        session = self._session
        check_limits(k, min_score)
        has_both = query is not None and example is not None
        if has_both or (query is None and example is None and text is None):
            raise RoverError(
                "Give either words (`query`) or a picture (`example`) to find, or a printed `text`."
            )
        if box is not None and example is None:
            raise RoverError("`box` marks a part of the `example` image. Give `example` too.")
        filters = replace(
            session.window(source, since, until),
            labels=checked_labels(label),
            where={} if where is None else checked_mapping(where, "where"),
        )
        options = SearchOptions(int(k), min_score, filters, all_hits)
        look: Look | None = "close" if closely else None
        description = session.described(
            query,
            attributes=attributes,
            relation=relation,
            other=other,
            pick=pick,
            near=near,
            says=text,
        )
        if example is None:
            hits = session.search(description, options, look).hits
        else:
            hits = Example.of_image(session, example, box).find(options, description, look)
        session.warn_of_left(description, filters)
        return hits

    def ground(
        self,
        query: str,
        source: ImageLike,
        k: int = 20,
        *,
        min_score: float | None = None,
        attributes: Sequence[str] | str | None = None,
        relation: str | None = None,
        other: str | None = None,
        pick: str | None = None,
        closely: bool = False,
        text: str | None = None,
    ) -> list[Evidence]:
        """Where `query` is within one image. An image that is new is remembered first.

        The arguments are those of `find`. If the answer is in doubt, it takes a quick second look.
        """
        description = self._session.description(query, attributes, relation, other, pick, says=text)
        look: Look = "close" if closely else "quick"
        findings = self._session.ground(description, source, k, min_score, look)
        warn_of_glanced(findings.unexamined.get(GLANCED, 0))
        warn_of_unread(findings.unexamined.get(UNREAD, 0), self._session.reader.remedy())
        return findings.hits

    def read(self, source: ImageLike) -> list[Evidence]:
        """The lines of text and the barcodes in one photo or video, in reading order.

        Each has its `text`, and in `on` the object that it is on. A new photo is remembered first.
        """
        findings = self._session.read(source)
        warn_of_unread(findings.unexamined.get(UNREAD, 0), self._session.reader.remedy())
        return findings.hits

    def describe(self, source: ImageLike, *, closely: bool = False) -> list[Evidence]:
        """The things in one photo or video, the clearest first, each with its name as `label`.

        A photo that is new is remembered first.
        """
        return self._session.describe(source, "close" if closely else None)

    def inventory(
        self,
        source: ImageLike | Iterable[ImageLike] | None = None,
        *,
        where: Mapping[str, Any] | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
        distinct: bool = False,
    ) -> list[InventoryEntry]:
        """The kinds of things that are remembered, with counts and evidence, the commonest first.

        The filters are those of `find`. An object in several photos counts in each. For photos
        of one place, `distinct` compares the hits and tells how many different objects they show.
        """
        window = self._session.window(source, since, until)
        metadata = {} if where is None else checked_mapping(where, "where")
        filters = replace(window, where=metadata)
        kinds = self._session.inventory(filters, distinct=distinct)
        warn_of_glanced(self._session.glanced_count(filters))
        return kinds

    def compare(self, before: ImageLike, after: ImageLike) -> Comparison:
        """What appeared, disappeared or moved between two photos. New ones are remembered first."""
        return self._session.compare(before, after)

    def outline(self, evidence: Evidence) -> Mask:
        """A hit's mask: an array of booleans with the height and width of its full-size picture."""
        if not isinstance(evidence, Evidence):
            raise RoverError(f"`outline` takes one hit of `find`; got {type(evidence).__name__}.")
        return self._session.outline(evidence)

    def show(self, evidence: Evidence | Iterable[Evidence]) -> Image.Image:
        """A contact sheet with the boxes drawn. A notebook displays it as it is."""
        return self._session.show(_checked_hits(evidence, "`show` draws"))

    def measure(self, signal: Signal, evidence: Evidence | Iterable[Evidence]) -> list[JsonValue]:
        """Return a signal's value for each hit. An object is measured once, and its value kept."""
        return self._session.measure(signal, _checked_hits(evidence, "`measure` takes"))

    def forget(
        self,
        source: ImageLike | Iterable[ImageLike] | None = None,
        *,
        thread: str | None = None,
        namespace: str | None = None,
    ) -> list[str]:
        """Erase images, a thread's working space, or a namespace. Returns the sources removed."""
        if sum(given is not None for given in (source, thread, namespace)) != 1:
            raise RoverError("Give exactly one of `source`, `thread` and `namespace` to forget.")
        if namespace is not None:
            return forget_namespace(self._backend, checked_namespace(namespace))
        if thread is not None:
            forget_thread(
                self._backend, self._session.namespace, checked_text(str(thread), "thread")
            )
            return []
        return self._session.forget(as_items(source))

    def reembed(self, *, progress: Progress | None = None) -> int:
        """Convert every namespace to this memory's `encoder`. Returns the images converted.

        It resumes if interrupted, and the old encoder keeps working until it has finished.
        """
        return reembed(self._backend, progress)

    def close(self) -> None:
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _checked_hits(evidence: object, use: str) -> list[Evidence]:
    hits = [evidence] if isinstance(evidence, Evidence) else as_items(evidence)
    checked = []
    for hit in hits:
        if not isinstance(hit, Evidence):
            raise RoverError(f"{use} what `find` returns; got {type(hit).__name__}.")
        checked.append(hit)
    return checked


def _checked_options(
    metadata: Mapping[str, Any] | None,
    tiling: bool,
    fps: float | None,
    frame_rate: float | None,
    workers: int | None,
    glance: bool,
    read: bool,
) -> dict[str, Any]:
    return {
        "metadata": None if metadata is None else checked_mapping(metadata, "metadata"),
        "tiling": tiling,
        "fps": checked_amount(fps, "fps"),
        "frame_rate": checked_amount(frame_rate, "frame_rate"),
        "workers": workers,
        "glance": bool(glance),
        "read": bool(read),
    }


def session_of(memory: VisualMemory) -> Session:
    """For the layers built on the memory, which need more than its public methods."""
    if not isinstance(memory, VisualMemory):
        raise RoverError(f"Give an open VisualMemory, not {type(memory).__name__}.")
    return memory._session
