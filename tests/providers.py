"""Real provider clients, talking to a loopback mock."""

import hashlib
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


def client(provider, host, **settings):
    kind = ChatOpenAI if provider == "openai" else ChatAnthropic
    usual = {"model": "mock", "api_key": "none", "base_url": f"http://{host}", "max_retries": 0}
    return kind(**usual | settings)


@contextmanager
def hosted_model(provider, replies):
    """Yields the client and the bodies that it sends. A dict reply is a call of the tool."""
    sent = []
    wrap = openai_reply if provider == "openai" else anthropic_reply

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


def signature_of(body, messages):
    before = [body.get("system"), body.get("tools"), messages]
    return hashlib.sha256(json.dumps(before).encode()).hexdigest()


def blocks_in(body, kind):
    listed = [m["content"] for m in body["messages"] if isinstance(m["content"], list)]
    return [block for blocks in listed for block in blocks if block["type"] == kind]


def has_unbound_thinking(body):
    for at, message in enumerate(body["messages"]):
        for block in blocks_in({"messages": [message]}, "thinking"):
            if block["signature"] != signature_of(body, body["messages"][:at]):
                return True
    return False


@contextmanager
def thinking_model(replies, **settings):
    """Anthropic's client, and the bodies that it sends. Each reply begins with a thinking block,
    which is refused with a 400 once anything before it has changed.

    `replies` is used up as it goes, and may be added to. A list in it is calls of the tool."""
    sent = []

    def respond(path, body):
        sent.append(body)
        if has_unbound_thinking(body):
            error = {"type": "invalid_request_error", "message": "The prefix has changed."}
            return 400, {}, json.dumps({"type": "error", "error": error}).encode()
        reply = replies.pop(0) if replies else "Done."
        signature = signature_of(body, body["messages"])
        content = [{"type": "thinking", "thinking": "Hm.", "signature": signature}]
        if isinstance(reply, str):
            content.append({"type": "text", "text": reply})
        else:
            call = {"type": "tool_use", "name": body["tools"][0]["name"]}
            content += [
                call | {"id": f"toolu_{len(sent)}_{at}", "input": arguments}
                for at, arguments in enumerate(reply)
            ]
        return 200, {}, anthropic_reply("") | {"id": f"reply-{len(sent)}", "content": content}

    with serving(respond) as host:
        yield client("anthropic", host, **settings), sent
