"""One agent for many users, each with a memory of the images that they attach."""

import os

from langchain.agents import create_agent

from rover_agent import RoverMiddleware, RoverTool

tool = RoverTool(
    memory=os.environ.get("ROVER_MEMORY", "rover-memory"),
    namespace=lambda runtime: runtime.server_info.user.identity,
)
graph = create_agent(os.environ["ROVER_MODEL"], middleware=[RoverMiddleware(tool)])
