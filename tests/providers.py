"""Real provider clients, talking to a loopback mock."""

import json
from contextlib import contextmanager

from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI

from tests.helpers import serving

PROVIDERS = ("openai", "anthropic")


def openai_reply(reply):
    message = {"role": "assistant", "content": reply}
    if isinstance(reply, dict):
        function = {"name": "rover", "arguments": json.dumps(reply)}
        calls = [{"id": "call_1", "type": "function", "function": function}]
        message |= {"content": None, "tool_calls": calls}
    return {"model": "mock", "choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}


def anthropic_reply(reply):
    block = {"type": "text", "text": reply}
    if isinstance(reply, dict):
        block = {"type": "tool_use", "id": "toolu_1", "name": "rover", "input": reply}
    usage = {"input_tokens": 1, "output_tokens": 1}
    return {
        "type": "message",
        "role": "assistant",
        "model": "mock",
        "content": [block],
        "usage": usage,
    }


def client(provider, host):
    kind = ChatOpenAI if provider == "openai" else ChatAnthropic
    return kind(model="mock", api_key="none", base_url=f"http://{host}", max_retries=0)


@contextmanager
def hosted_model(provider, replies):
    """Yields the client and the bodies that it sends. A dict reply is a call of the tool."""
    sent, wrap = [], openai_reply if provider == "openai" else anthropic_reply

    def respond(path, body):
        sent.append(body)
        reply = replies[len(sent) - 1]
        return (
            200,
            {},
            {"id": f"reply-{len(sent)}", **wrap(reply(body) if callable(reply) else reply)},
        )

    with serving(respond) as host:
        yield client(provider, host), sent
