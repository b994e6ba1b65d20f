"""Real provider clients as judges, against a loopback mock."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from langchain_openai import AzureChatOpenAI

from rover_agent import Judge, verify_edit
from rover_agent.geo.judge_protocol import Answers
from tests.fakes import LEFT, picture
from tests.helpers import serving
from tests.providers import PROVIDERS, anthropic_reply, client, openai_reply

ANSWERS = {
    "answers": [
        {"number": 2, "reason": "b", "answer": "no"},
        {"number": 1, "reason": "a", "answer": "yes"},
    ]
}
EDIT = picture(apple=LEFT)


def reply_to(provider, body, reply):
    if isinstance(reply, int):
        return reply, {"Retry-After": 0}, b'{"error": {"message": "no"}}'
    text = reply if isinstance(reply, str) else json.dumps(reply)
    if provider == "openai":
        message = openai_reply(text)
        if reply == "refusal":
            message["choices"][0]["message"] |= {"content": None, "refusal": "I cannot help."}
    else:
        is_call = body.get("tools") and isinstance(reply, dict)
        message = anthropic_reply(reply if is_call else text)
        message["content"][0] |= {"name": "Answers"} if is_call else {}
        message["stop_reason"] = "refusal" if reply == "refusal" else "end_turn"
    return 200, {}, {"id": "1", **message}


@contextmanager
def judging(provider, replies, on_call=lambda: None, **settings):
    sent = []

    def respond(path, body):
        sent.append(body)
        on_call()
        return reply_to(provider, body, replies[min(len(sent), len(replies)) - 1])

    with serving(respond) as host:
        yield Judge(client(provider, host), **settings), sent


@pytest.fixture
def task(tmp_path):
    picture().save(path := tmp_path / "input.png")
    rubric = [{"question": "Red?", "weight": 3}, {"question": "Round?"}]
    return {"instruction": "Add one.", "input": path, "reference": path, "rubric": rubric}


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("setback", [429, 500, "not json {", {"answers": ANSWERS["answers"][:1]}])
def test_a_setback_is_retried(provider, setback, task):
    with judging(provider, [setback, ANSWERS]) as (judge, sent):
        verdict = verify_edit(task, EDIT, judge)
    assert (verdict.reasoning, verdict.judge, len(sent)) == (75, "mock", 2)
    blocks = sent[-1]["messages"][-1]["content"]
    assert sum(block["type"].startswith("image") for block in blocks) == 4
    assert blocks[-1]["text"] == verdict.prompts[-1]


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize(
    ("failure", "most_calls"), [(429, 3), (401, 1), ("refusal", 3), ({"answers": "yes"}, 3)]
)
def test_a_failure_is_never_a_score(provider, failure, most_calls, task):
    with judging(provider, [failure]) as (judge, sent):
        verdict = verify_edit(task | {"consistency": "none"}, EDIT, judge)
    assert (verdict.reasoning, verdict.passed) == (None, None)
    assert "no usable answer" in verdict.items[0].reason and 1 <= len(sent) <= most_calls


def test_answers_are_cached_across_judges_but_not_across_edits(task, tmp_path):
    with judging("anthropic", [ANSWERS], cache=tmp_path / "cache") as (judge, sent):
        verify_edit(task, EDIT, judge)
        verify_edit(task, EDIT, Judge(judge._model, cache=tmp_path / "cache"))
        assert len(sent) == 1
        verify_edit(task, picture(cup=LEFT), judge)
        assert len(sent) == 2


def test_calls_keep_to_the_concurrency_limit(task):
    slots = threading.Semaphore(2)
    crowded = []

    def on_call():
        crowded.append(not slots.acquire(blocking=False))
        threading.Event().wait(0.5)
        slots.release()

    with (
        judging("openai", [ANSWERS], on_call, concurrency=2) as (judge, _),
        ThreadPoolExecutor(4) as pool,
    ):
        list(pool.map(lambda n: verify_edit(task, picture(apple=LEFT, serial=n), judge), range(4)))
    assert crowded == [False] * 4


@contextmanager
def answering(provider):
    """Yields the host of a mock that always answers, and the bodies that it is sent."""
    sent = []

    def respond(path, body):
        sent.append(body)
        return reply_to(provider, body, ANSWERS)

    with serving(respond) as host:
        yield host, sent


def azure(host, **settings):
    usual = {"azure_deployment": "small", "api_version": "2024-10-21", "api_key": "first-key"}
    return AzureChatOpenAI(azure_endpoint=f"http://{host}", **usual | settings)


def test_differently_configured_models_share_no_answers(task, tmp_path):
    with answering("openai") as (host, sent), answering("openai") as (other_host, sent_elsewhere):
        models = [
            azure(host),
            azure(host, azure_deployment="large"),
            azure(host, api_version="2025-01-01"),
            azure(host, temperature=0.5),
            azure(host, max_tokens=99),
            azure(host, extra_body={"top_k": 3}),
            azure(host, default_headers={"X-Route": "east"}),
            azure(host).bind(seed=1),
            azure(host).bind(seed=2),
            azure(other_host),
        ]
        verdicts = [verify_edit(task, EDIT, Judge(m, cache=tmp_path / "cache")) for m in models]
    assert len(sent) + len(sent_elsewhere) == len(models)
    assert sent[-1]["seed"] == 2
    assert [verdict.judge for verdict in verdicts[:2]] == ["small", "large"]


def test_anthropics_endpoint_counts(task, tmp_path):
    with answering("anthropic") as (host, sent):
        for place in (host, f"{host}/other", host):
            verify_edit(task, EDIT, Judge(client("anthropic", place), cache=tmp_path / "cache"))
    assert len(sent) == 2


def test_secrets_and_timeouts_are_no_part_of_the_key(task, tmp_path):
    with answering("openai") as (host, sent):
        for at, secret in enumerate(["first-secret", "second-secret"]):
            headers = {"Authorization": f"Bearer {secret}", "X-Api-Key": secret}
            model = azure(
                f"me:{secret}@{host}", api_key=secret, default_headers=headers, timeout=30 + at
            )
            verify_edit(task, EDIT, Judge(model, cache=tmp_path / "cache"))
    assert len(sent) == 1


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_key_that_the_provider_repeats_stays_out_of_the_verdict(provider, task):
    refusal = b'{"error": {"message": "Incorrect API key: my-own-key"}}'
    with serving(lambda *_: (401, {}, refusal)) as host:
        verdict = verify_edit(task, EDIT, client(provider, host, api_key="my-own-key"))
    assert "Incorrect API key" in verdict.items[0].reason
    assert "my-own-key" not in verdict.model_dump_json()


def test_a_local_models_folder_counts_by_its_files(task, tmp_path, monkeypatch):
    asked = []

    def ask_local(model, case):
        asked.append(model)
        return Answers.model_validate(ANSWERS).answers

    monkeypatch.setattr("rover_agent.geo.local_judge.ask_local", ask_local)
    (tmp_path / "model").mkdir()
    for weights in (b"first", None, b"trained again"):
        if weights:
            (tmp_path / "model" / "model.safetensors").write_bytes(weights)
        verify_edit(task, EDIT, Judge(str(tmp_path / "model"), cache=tmp_path / "cache"))
    assert len(asked) == 2
