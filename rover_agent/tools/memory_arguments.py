"""The arguments that RoverTool's actions share."""

from typing import Annotated

from pydantic import Field

from rover_agent.language.arguments import RELATIONS

DEFAULT_HITS = 5
_MAX_HITS = 50

QueryText = Annotated[str, "One thing, such as 'red kettle'."]
SourceText = Annotated[
    str, "A path, folder, image handle (image:...), evidence id (#12) or entity."
]
NearText = Annotated[str, "For find: another object that must be close by."]
ExampleBox = Annotated[
    list[float], "For find by example: x0, y0, x1, y1 of the object in `source`, or []."
]
SinceText = Annotated[str, "From this ISO date or time, or seconds into a video."]
UntilText = Annotated[str, "Up to this ISO date or time, or seconds into a video."]
HitLimit = Annotated[int, Field(ge=1, le=_MAX_HITS), "The most results to return."]
WhereConditions = Annotated[
    list[str], "Only sources with this metadata, each item as KEY=VALUE: ['site=north']. Or []."
]
AttributeList = Annotated[
    list[str],
    "What must hold of the thing: colour, material, pattern, state or clothing, as in "
    "['red', 'not open', 'wearing a hat']. Or [].",
]
# Text and not an enum, since other words for these are understood too.
RelationText = Annotated[str, f"How the thing lies to `other`: {', '.join(RELATIONS)}."]
OtherText = Annotated[
    str, "The thing that `relation` or `pick` refers to: 'laptop'. For between: 'sofa and table'."
]
PickText = Annotated[
    str,
    "Which one in each image, such as leftmost, top, largest, second from the left, in front, or "
    "nearest (to `other`).",
]
Closely = Annotated[
    bool, "Examine the likeliest images again, which takes seconds for each, the first time."
]
Glance = Annotated[bool, "For remember: only a quick pass, for a large folder."]
PrintedText = Annotated[str, "Printed words, a number or a barcode to find, exactly as written."]
