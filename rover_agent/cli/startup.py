"""Starting quickly, for a command that is over in a moment."""

import gc
import sys
from importlib import import_module

_MEMORY = "rover_agent.memory"


def import_memory() -> None:
    """Import the memory's packages, and keep the garbage collector away from what they define.

    None of it is garbage, and walking it again and again would take a sixth of a `find`.
    """
    if _MEMORY in sys.modules:
        return
    gc.disable()
    try:
        import_module(_MEMORY)
    finally:
        gc.freeze()
        gc.enable()
