import json

import pytest
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage

from rover_agent import RoverMiddleware, RoverTool
from tests.fakes import LEFT, picture
from tests.helpers import image_block
from tests.providers import PROVIDERS, hosted_model


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_real_client_carries_the_schema_the_result_and_the_pictures(memory, provider):
    replies = [{"action": "find", "query": "cup", "near": None}, "On the left."]
    question = HumanMessage([{"type": "text", "text": "Cup?"}, image_block(picture(cup=LEFT))])
    with hosted_model(provider, replies) as (model, sent):
        agent = create_agent(model, middleware=[RoverMiddleware(RoverTool(memory=memory))])
        assert agent.invoke({"messages": [question]})["messages"][-1].text == "On the left."
    assert '"history"' in json.dumps(sent[0]["tools"])
    assert "runtime" not in json.dumps(sent[0]["tools"])
    *_, before, last = sent[1]["messages"]
    if provider == "openai":
        assert (before["role"], last["role"]) == ("tool", "user")
        assert "[20, 60, 80, 140]" in before["content"]
        assert last["content"][-1]["image_url"]["url"].startswith("data:image/jpeg;base64,")
    else:
        assert [block["type"] for block in last["content"]] == ["tool_result", "text", "image"]
        assert "[20, 60, 80, 140]" in last["content"][0]["content"]
