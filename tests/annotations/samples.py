"""One helmet on a 200x100 image, in each format."""

import json

from PIL import Image

from rover_agent.annotations.reading import read_labels
from rover_agent.media.access import Access

SIZE = (200, 100)
BOX = (20, 10, 60, 50)
YOLO = "0 0.2 0.3 0.2 0.4\n"
IMAGE = b""  # reading labels decodes no image


def voc(file_name="a.jpg", box=BOX, size=SIZE, extra=""):
    tags = ("xmin", "ymin", "xmax", "ymax")
    corners = "".join(f"<{tag}>{value}</{tag}>" for tag, value in zip(tags, box, strict=True))
    return (
        f"<annotation>\n<filename>{file_name}</filename>\n"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>\n"
        f"<object><name>helmet</name>{extra}<bndbox>{corners}</bndbox></object>\n</annotation>"
    )


def coco(*file_names, categories=({"id": 1, "name": "helmet"},), **fields):
    images = [
        {"id": index, "file_name": name, "width": SIZE[0], "height": SIZE[1]}
        for index, name in enumerate(file_names or ["a.jpg"])
    ]
    annotation = {"image_id": 0, "category_id": 1, "bbox": [20, 10, 40, 40]} | fields
    document = {"images": images, "annotations": [annotation], "categories": categories}
    return json.dumps(document, indent=1)


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def read(folder, files, location="."):
    write(folder, files)
    return read_labels(folder / location, Access())


def helmets(labels, size=SIZE):
    """Each image's rounded boxes, by its file name."""
    name = labels.name_like("helmet")
    return {
        image.path.name: [tuple(map(round, box)) for box in image.boxes(name, size)]
        for image in labels.images
    }


def save_turned(path, picture, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    picture.save(path, exif=exif)
