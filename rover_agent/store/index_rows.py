"""What an index holds for an object, and what it is asked.

A score is no inner product. Two terms are appended to each vector so that one comes close: its
level against the everyday names, and the logarithm of its box's quality.
"""

import numpy as np

from rover_agent.geometry import Floats
from rover_agent.perception.percepts import LOGIT_SCALE


def index_rows(vectors: Floats, background: Floats, quality: Floats) -> Floats:
    """(objects, width + 2), from vectors (objects, width) and their two terms."""
    return np.column_stack([vectors, background / LOGIT_SCALE, np.log(quality)]).astype(np.float32)


def text_probes(vectors: Floats) -> Floats:
    """(queries, width + 2): text vectors with the weights of those terms appended."""
    weights = np.tile(np.array([-1, 1 / LOGIT_SCALE], np.float32), (len(vectors), 1))
    return np.hstack([vectors, weights])
