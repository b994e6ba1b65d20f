"""Work that outlasts a request, such as adding a folder or teaching."""

import itertools
import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, TypeAlias

from pydantic import BaseModel

from rover_agent import RoverError
from rover_agent.web.caveats import logged_caveats

Kind: TypeAlias = Literal["add", "teach", "undo"]

_KEPT_JOBS = 20

_log = logging.getLogger(__name__)


class _Stopped(BaseException):
    """Leaves a call of the memory as Ctrl-C would."""


class Job(BaseModel):
    id: int
    kind: Kind
    title: str
    state: Literal["waiting", "running", "stopping", "stopped", "done", "failed"] = "waiting"
    stage: str = ""
    done: float = 0
    total: int | None = None
    result: Any = None
    caveats: list[str] = []
    error: str | None = None
    # Whether a page has told of its end. None may have been open.
    is_reported: bool = False

    @property
    def is_over(self) -> bool:
        return self.state in ("stopped", "done", "failed")

    def begin(self, stage: str) -> None:
        self.stage = stage
        self.progress(0, None, "")

    def progress(self, done: float, total: int | None, source: str) -> None:
        if self.state == "stopping":
            raise _Stopped
        self.done = done
        self.total = total


Work: TypeAlias = Callable[[Job], object]


class Jobs:
    def __init__(self) -> None:
        # Apart, so that a lesson need not wait for a large folder.
        self._adding = ThreadPoolExecutor(1)
        self._teaching = ThreadPoolExecutor(1)
        self._ids = itertools.count(1)
        self._jobs: list[Job] = []
        self._lock = threading.Lock()

    def start(self, kind: Kind, title: str, work: Work) -> Job:
        with self._lock:
            job = Job(id=next(self._ids), kind=kind, title=title)
            kept = [one for one in self._jobs if not one.is_over or job.id - one.id < _KEPT_JOBS]
            self._jobs = [*kept, job]
        worker = self._adding if kind == "add" else self._teaching
        worker.submit(self._run, job, work)
        return job

    def _run(self, job: Job, work: Work) -> None:
        with self._lock:
            if job.is_over:
                return
            job.state = "running"
        try:
            with logged_caveats() as job.caveats:
                job.result = work(job)
            self._end(job, "done")
        except _Stopped:
            self._end(job, "stopped")
        except RoverError as fault:
            job.error = str(fault)
            self._end(job, "failed")
        except Exception as fault:  # noqa: BLE001 - nobody else would ever hear of it
            _log.exception("%s failed.", job.title)
            job.error = f"An unexpected {type(fault).__name__}. The terminal has the details."
            self._end(job, "failed")

    def _end(self, job: Job, state: Literal["stopped", "done", "failed"]) -> None:
        with self._lock:
            job.state = state

    def listed(self) -> list[Job]:
        with self._lock:
            return [job.model_copy() for job in self._jobs]

    def stop(self, job_id: int) -> None:
        """A running job stops at its next picture."""
        with self._lock:
            for job in self._jobs:
                if job.id == job_id and not job.is_over:
                    job.state = "stopped" if job.state == "waiting" else "stopping"

    def mark_reported(self, job_id: int) -> None:
        with self._lock:
            for job in self._jobs:
                job.is_reported |= job.id == job_id

    def close(self) -> None:
        for job in self.listed():
            if job.state == "running":
                _log.warning("Stopping. A picture or a lesson that is under way is finished first.")
            self.stop(job.id)
        self._adding.shutdown()
        self._teaching.shutdown()
