"""Recompute the text vectors that ship for the default models, after a change to any list."""

import shutil

import numpy as np

from rover_agent.language.attributes import COLOURS
from rover_agent.language.structure import Attribute
from rover_agent.perception.hub import DEFAULT_DETECTOR, DEFAULT_ENCODER
from rover_agent.perception.perceiver import Perceiver
from rover_agent.perception.vocabulary import SHIPPED_VECTORS, vectors_file_name
from rover_agent.search.attributes import contests_for
from rover_agent.search.people import KINDS_OF_PEOPLE

perceiver = Perceiver(DEFAULT_ENCODER, DEFAULT_DETECTOR)
shutil.rmtree(SHIPPED_VECTORS, ignore_errors=True)
SHIPPED_VECTORS.mkdir()
for names in (perceiver.names, perceiver.detector.classes):
    vectors = perceiver.encoder.embed_text(names).astype(np.float16)
    np.save(SHIPPED_VECTORS / vectors_file_name(perceiver.encoder, names), vectors)

# The rivals that are the same for every query: the colours, and the kinds of people.
(colours,) = contests_for(Attribute("colour", COLOURS[0]), "")
for phrases in (colours.phrases, KINDS_OF_PEOPLE):
    vectors = perceiver.encoder.embed_text(phrases)
    np.save(SHIPPED_VECTORS / vectors_file_name(perceiver.encoder, phrases), vectors)
