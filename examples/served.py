"""The graphs that `langgraph dev` serves. They need no API key."""

import os

from rover_agent import RoverTool, ask_graph, frames_graph

MEMORY = os.environ.get("ROVER_MEMORY", "rover-memory")

ask = ask_graph(MEMORY)
frames = frames_graph(RoverTool(memory=MEMORY, roots=["footage"]))
