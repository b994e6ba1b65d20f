"""Recompute the text vectors that ship for the default models, after a change to either list."""

import shutil

import numpy as np

from rover_agent.perception.hub import DEFAULT_DETECTOR, DEFAULT_ENCODER
from rover_agent.perception.perceiver import Perceiver
from rover_agent.perception.vocabulary import SHIPPED_VECTORS, vectors_file_name

perceiver = Perceiver(DEFAULT_ENCODER, DEFAULT_DETECTOR)
shutil.rmtree(SHIPPED_VECTORS, ignore_errors=True)
SHIPPED_VECTORS.mkdir()
for names in (perceiver.names, perceiver.detector.classes):
    vectors = perceiver.encoder.embed_text(names).astype(np.float16)
    np.save(SHIPPED_VECTORS / vectors_file_name(perceiver.encoder, names), vectors)
