"""What a label folder says, whichever format it is in."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from rover_agent.annotations.fitting import Size, fitted, placement
from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import Box, Failure
from rover_agent.language.inflection import singular
from rover_agent.media.access import Access
from rover_agent.media.filenames import composed, printable
from rover_agent.quoting import quoted

_LISTED_CLASSES = 100


@dataclass(frozen=True, slots=True)
class Annotation:
    """One box, in the units of its label file."""

    name: str
    box: Box
    is_ignored: bool = False


@dataclass(frozen=True)
class LabelledImage:
    """An image in which every object of the set's classes is marked."""

    path: Path
    label_file: Path
    annotations: tuple[Annotation, ...]
    access: Access
    # The width and height that the label file gives, if any.
    stated_size: Size | None = None
    # Whether the boxes are fractions of the image's sides, and not pixels.
    is_relative: bool = False

    def boxes(self, name: str, size: Size) -> list[Box]:
        """Return the boxes of the class `name`, in pixels of the upright image of `size`.

        Raises BadImage if the labels do not fit that image.
        """
        return self._in_pixels(name, size, is_ignored=False)

    def ignored(self, name: str, size: Size) -> list[Box]:
        """Return, as `boxes` does, the class's COCO crowds and VOC difficult objects."""
        return self._in_pixels(name, size, is_ignored=True)

    def _in_pixels(self, name: str, size: Size, *, is_ignored: bool) -> list[Box]:
        every_box = [annotation.box for annotation in self.annotations]
        try:
            place = placement(
                every_box,
                self.stated_size,
                size,
                is_relative=self.is_relative,
                read_image=lambda: self.access.read(self.path),
            )
            return [
                fitted(place(annotation.box), size)
                for annotation in self.annotations
                if annotation.name == name and annotation.is_ignored == is_ignored
            ]
        except BadImage as fault:
            message = f"{self.label_file} does not fit {self.path.name}. {fault}"
            raise BadImage(printable(message)) from None


@dataclass
class LabelSet:
    """Labelled images, their class names as written, and the files that could not be used."""

    images: list[LabelledImage] = field(default_factory=list)
    names: tuple[str, ...] = ()
    failed: list[Failure] = field(default_factory=list)
    # YOLO's classes as (number, name). One that has no name is called by its number.
    numbered: set[tuple[str, str]] = field(default_factory=set)
    # Images that lie among labelled ones, and have no label file.
    unlabelled: list[Path] = field(default_factory=list)

    def name_like(self, name: str) -> str:
        """Return the class that a typed name means, or raise a RoverError that lists them."""
        if name in self.names:
            return name
        for form in (_squeezed, _squeezed_singular):
            matches = [known for known in self.names if form(known) == form(name)]
            if matches:
                return _only(matches, name)
        matches = sorted(known for number, known in self.numbered if number == name.strip())
        if matches:
            return _only(matches, name)
        are_unnamed = all(not known or (known, known) in self.numbered for known in self.names)
        if are_unnamed and len(self.names) == 1:
            return self.names[0]
        remedy = "Use one of them."
        if not self.names:
            remedy = "Mark some objects."
        elif are_unnamed:
            remedy = "Name them in a classes.txt beside the labels, one on each line."
        raise RoverError(
            f"The labels have no class {quoted(name)}. "
            f"Their classes are: {_listed(self.names)}. {remedy}"
        )

    def add_names(self, names: Iterable[str]) -> None:
        self.names = tuple(dict.fromkeys([*self.names, *names]))

    def report(self, path: Path, reason: object) -> None:
        """Record that the file at `path` could not be used."""
        self.failed.append(Failure(source=printable(str(path)), reason=printable(str(reason))))


def class_name(written: object) -> str:
    """Return a name with plain, single spaces, so that names that look alike are one class."""
    return " ".join(str(written).split())


def name_words(name: str) -> list[str]:
    """Return a class name's words, whatever their case and what stands between them."""
    return re.findall(r"[^\s_-]+", composed(name).casefold())


def _squeezed(name: str) -> str:
    return "".join(name_words(name))


def _squeezed_singular(name: str) -> str:
    return _squeezed(singular(" ".join(name_words(name))))


def _only(matches: list[str], name: str) -> str:
    if len(matches) > 1:
        raise RoverError(
            f"{quoted(name)} could mean any of the classes {_listed(matches)}. "
            "Spell it as one of them."
        )
    return matches[0]


def _listed(names: Iterable[str]) -> str:
    shown = [quoted(name) for name in names]
    if len(shown) > _LISTED_CLASSES:
        shown[_LISTED_CLASSES:] = [f"and {len(shown) - _LISTED_CLASSES:,} more"]
    return ", ".join(shown) or "none"
