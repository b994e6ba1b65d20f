"""Names and labels in a local model's prompt."""

import re

from rover_agent.quoting import quoted

_EVERYDAY_NAME = re.compile(r"[^\W_]+(?:[ '-][^\W_]+){0,3}")


def for_local_model(name: str) -> str:
    """Return `name` in a form that a local model cannot take for an instruction.

    A few plain words stay bare, as a plug-in met them in training. Anything else is quoted,
    and loses the angle brackets with which it could spell a grounding pattern.
    """
    if _EVERYDAY_NAME.fullmatch(name):
        return name
    return quoted(name).replace("<", "\\u003c").replace(">", "\\u003e")
