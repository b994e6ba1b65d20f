"""The question-answering graph for `langgraph dev`. It needs no API key."""

import os

from rover_agent import ask_graph

graph = ask_graph(os.environ.get("ROVER_MEMORY", "rover-memory"))
