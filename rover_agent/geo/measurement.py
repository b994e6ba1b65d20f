"""What a check, a guard or a comparison with the reference found."""

from dataclasses import dataclass

import numpy as np

from rover_agent.errors import RoverError
from rover_agent.evidence import Box
from rover_agent.media.alignment import Mask


@dataclass(frozen=True, eq=False)
class Measurement:
    """What a check found.

    `holds` is None where the check cannot tell. `mask` has the scene's shape, and `boxes` are in
    the input's pixels.
    """

    holds: bool | None
    value: float | None = None
    unit: str = ""
    reason: str = ""
    mask: Mask | None = None
    boxes: tuple[Box, ...] = ()

    def __post_init__(self) -> None:
        # "no" and 0.03 are true to Python, and would pass an edit. A count is taken as meant.
        given = np.asarray(self.holds)
        is_whole = given.size == 1 and (given.dtype.kind in "biu" or given in (0, 1))
        if self.holds is not None and not is_whole:
            raise RoverError(f"A Measurement's `holds` is True, False or None; got {self.holds!r}.")
