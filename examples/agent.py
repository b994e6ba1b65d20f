"""Chat about a folder of photos.

python examples/agent.py PROVIDER:MODEL FOLDER

Install the provider's package, such as langchain-openai, and set its API key first.
"""

import sys

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver

from rover_agent import RoverMiddleware, RoverTool


def main(model: str, folder: str) -> None:
    tool = RoverTool(memory="rover-memory", roots=[folder])
    agent = create_agent(model, middleware=[RoverMiddleware(tool)], checkpointer=InMemorySaver())
    print(f'Try "remember {folder}", then "where did you see a kettle?". Ctrl-D ends.')
    for line in filter(str.strip, sys.stdin):
        state = agent.invoke({"messages": [line]}, {"configurable": {"thread_id": "chat"}})
        print(state["messages"][-1].text)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
