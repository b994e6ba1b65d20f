"""The page's server on a thread, and what the tests of the page share."""

import threading
import time
from contextlib import closing, contextmanager

import httpx

from rover_agent import RoverTool
from rover_agent.web.jobs import Jobs
from rover_agent.web.served import Served
from rover_agent.web.server import listening_socket, page_server
from tests.fakes import ScriptedModel, calling

LAPTOP = {"width": 1280, "height": 800}
PHONE = {"width": 375, "height": 667}


@contextmanager
def serving(memory, model=None):
    """Yields the page's address."""
    with listening_socket(0) as listener, closing(Jobs()) as jobs:
        server, address = page_server(Served(memory, jobs, model), listener)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


def client_of(address):
    return httpx.Client(base_url=f"{address}api/", trust_env=False, timeout=300)


def finished(client, started):
    """The job that a response has started, once it is over."""
    assert started.status_code == 200, started.text
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        (job,) = [
            one for one in client.get("state").json()["jobs"] if one["id"] == started.json()["id"]
        ]
        if job["state"] in ("done", "failed", "stopped"):
            return job
        time.sleep(0.02)
    raise TimeoutError(job)


def run_agent(memory, thread, *queries):
    from langchain.agents import create_agent

    replies = [calling({"action": "find", "query": query}) for query in queries]
    agent = create_agent(ScriptedModel(replies=replies), tools=[RoverTool(memory=memory)])
    agent.invoke({"messages": ["Look."]}, {"configurable": {"thread_id": thread}})
