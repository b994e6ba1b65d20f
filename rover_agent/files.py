"""Writing a file so that readers see all of it or none."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A unique name beside `path`, removed afterwards unless it has been renamed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{uuid.uuid4().hex}.draft")
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def replace_atomically(path: Path, content: bytes) -> None:
    with draft_of(path) as draft:
        draft.write_bytes(content)
        os.replace(draft, path)
