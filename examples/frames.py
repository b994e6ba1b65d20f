"""Ask about a video, and draw its timeline. No API key is needed.

python examples/frames.py dock.mp4 "When did the white van come, and has it been here before?"
"""

import argparse

from rover_agent import RoverTool, VisualMemory, frames_graph


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video")
    parser.add_argument("questions", nargs="*", default=["What happened?"])
    parser.add_argument("--fps", type=float, help="frames to sample a second")
    parser.add_argument("--model", help="a chat model, as PROVIDER:MODEL")
    options = parser.parse_args()
    with VisualMemory("rover-memory") as memory:
        agent = frames_graph(
            RoverTool(memory=memory, roots=[options.video], fps=options.fps), options.model
        )
        for message in (f"remember {options.video}", *options.questions):
            print(f"> {message}")
            print(agent.invoke({"messages": [message]})["messages"][-1].text)
        if memory.timeline():
            memory.export(options.video, "rover-timeline.png")
            print("The timeline is in rover-timeline.png")


if __name__ == "__main__":
    main()
