"""The graphs that `langgraph dev` serves. They need no API key."""

import os

from rover_agent import (
    CatalogTool,
    InspectionTool,
    RoverTool,
    ask_graph,
    catalog_graph,
    frames_graph,
    inspection_graph,
)

MEMORY = os.environ.get("ROVER_MEMORY", "rover-memory")

ask = ask_graph(MEMORY)
frames = frames_graph(RoverTool(memory=MEMORY, roots=["footage"]))
catalog = catalog_graph(CatalogTool(memory=MEMORY, roots=["shop"]))
inspection = inspection_graph(InspectionTool(memory=MEMORY, roots=["parts"]), reports="reports")
