"""Finding the image that a label belongs to."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from rover_agent.annotations.folders import Folders, folded, path_parts, with_suffix
from rover_agent.errors import BadImage
from rover_agent.media.formats import RAW_SUFFIXES, SUFFIXES
from rover_agent.quoting import quoted

_LABEL_FOLDER = re.compile(r"label|annot|^anns?$|^xmls?$|^txts?$|^obj(_\w+_data)?$", re.IGNORECASE)
_IMAGE_FOLDERS = ("images", "JPEGImages", "PNGImages", "image", "img", "imgs", "photos")
# labels/train/day1 is still within a label folder.
_LABEL_FOLDER_DEPTH = 3


class ImagePool:
    """The images among which one folder's or one file's labels choose."""

    def __init__(self, images: Iterable[Path], folders: Folders) -> None:
        self.images = list(dict.fromkeys(images))
        self._folders = folders
        self._folder_names = {folded(image.parent.name) for image in self.images}
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for image in self.images:
            self._by_stem[folded(image.stem)].append(image)

    def matches(self, written: str) -> list[Path]:
        """Return the images that best fit a name or path, whose extension may have changed."""
        path = PurePosixPath(*map(folded, path_parts(written)))
        stems = [path.stem, path.name, folded(unquote(path.stem))]
        if PurePosixPath(path.stem).suffix in SUFFIXES:  # as in "a.jpg.txt"
            path = path.with_suffix("")
            stems.append(path.stem)
        found = next((self._by_stem[stem] for stem in stems if stem in self._by_stem), [])
        if path.parent.name in self._folder_names:  # val/1.jpg does not stand in for train/1.jpg
            found = [image for image in found if path.parent.name in _folder_names(image)]
        best = max((_likeness(image, path) for image in found), default=None)
        return [image for image in found if _likeness(image, path) == best]

    def find(self, label_file: Path, *spellings: str) -> Path:
        """Return the real path of the image that the first fitting one of `spellings` names."""
        rivals: list[Path] = []
        for written in spellings:
            found = self.matches(written)
            if len(found) == 1:
                return self._folders.allowed(found[0])
            rivals = rivals or found
        if rivals:
            raise BadImage(
                f"{label_file} could mean {rivals[0]} or {rivals[1]}. Rename or move one of them."
            )
        for written in spellings:
            path = label_file.parent / written.replace("\\", "/")
            if path.suffix.lower() in SUFFIXES and self._is_readable(path):
                return self._folders.allowed(path)
        where = "" if self._folders.access.roots is None else " in the allowed folders"
        raise BadImage(
            f"{label_file}: the image for {quoted(spellings[0])} was not found{where}. "
            "Put it beside the labels, or in a folder `images` beside theirs."
        )

    def _is_readable(self, path: Path) -> bool:
        try:
            return os.path.isfile(self._folders.allowed(path))
        except BadImage:
            return False


def _folder_names(image: Path) -> list[str]:
    """Two levels, since an export may add one: images/default/1.jpg."""
    return [folded(part) for part in image.parent.parts[-2:]]


def _likeness(image: Path, written: PurePosixPath) -> tuple[int, bool, int, bool]:
    """Shared folders count most, then the extension, then lying near the top."""
    shared = 0
    for ours, theirs in zip(image.parent.parts[::-1], written.parent.parts[::-1], strict=False):
        if folded(ours) != theirs:
            break
        shared += 1
    is_developed = image.suffix.lower() not in RAW_SUFFIXES
    return shared, folded(image.name) == written.name, -len(image.parts), is_developed


def label_folder_of(folder: Path) -> Path | None:
    """Return the folder such as `labels` or `Annotations` that `folder` is, or lies in."""
    nearest = [folder, *folder.parents][:_LABEL_FOLDER_DEPTH]
    return next((place for place in nearest if _LABEL_FOLDER.search(place.name)), None)


def image_pool(
    folder: Path, wanted: Collection[str], top: Path, folders: Folders, title: str = ""
) -> ImagePool:
    """Return the images of the nearest place that has any of those `wanted` by labels in `folder`.

    Keeping to one place stops a missing image's namesake in another split from being taken for
    it. `top` is the folder that the user gave, and `title` the stem of a COCO file.
    """
    for places in _places(folder, top, folders, title):
        below = (inner for place in places for inner in folders.walk(place))
        files = (file for inner in below for file in folders.listing(inner).files)
        pool = ImagePool(with_suffix(files, *SUFFIXES), folders)
        if any(map(pool.matches, wanted)):
            return pool
    return ImagePool([], folders)


def _places(folder: Path, top: Path, folders: Folders, title: str) -> Iterator[list[Path]]:
    labels = label_folder_of(folder)
    bases = [folder] if labels is None else [folder, labels.parent]
    bases += [images for base in bases for images in folders.called(_IMAGE_FOLDERS, base)]
    # instances_train2017.json goes with train2017.
    words = [title, title.partition("_")[2], *re.split(r"[_.\s-]", title)]
    yield [split for base in bases for split in folders.called(words, base)]
    yield [folder]
    if labels is None:
        yield folders.called(_IMAGE_FOLDERS, folder.parent)
        yield [top]
        return
    image_folders = folders.called(_IMAGE_FOLDERS, labels.parent)
    mirrors = image_folders
    for part in folder.relative_to(labels).parts:
        mirrors = [inner for mirror in mirrors for inner in folders.called([part], mirror)]
    if mirrors:
        yield mirrors
    elif image_folders:  # one that has folders of its own holds other splits
        yield [images for images in image_folders if not folders.listing(images).folders]
    else:
        yield [labels.parent]


def unlabelled(pool: ImagePool, label_files: Collection[Path]) -> list[Path]:
    """Return the images that lie among labelled ones, and have no label file of their name."""
    named = {image for file in label_files for image in pool.matches(file.name)}
    homes = {image.parent for image in named}
    return [image for image in pool.images if image.parent in homes and image not in named]
