"""`ask` with a trained plug-in, and the Sift vectors that it keeps."""

import numpy as np
import pytest

from rover_agent.answering.answerer import Answerer
from rover_agent.answering.inquiry import Inquiry
from rover_agent.memory import session_of
from rover_agent.routing import decoding
from rover_agent.routing.backbones import SmolVlm
from rover_agent.routing.local_models import open_model
from rover_agent.routing.transcript import Event, Recalled
from tests.fakes import LEFT, RIGHT, open_memory, picture


@pytest.fixture
def passes(monkeypatch):
    calls = []
    encode = SmolVlm.encode_image
    monkeypatch.setattr(SmolVlm, "encode_image", lambda *given: calls.append(1) or encode(*given))
    return calls


def reply_to(memory, question, plugin, source=None):
    answerer = Answerer(session_of(memory), plugin=plugin)
    answer = answerer.answer(Inquiry.of(answerer.session, question, source))
    return answer, answerer.local_replies[0]


def sifts_of(memory, plugin):
    return session_of(memory).sifts(open_model(None, plugin, None).fingerprint)


def test_after_a_restart_a_remembered_object_costs_three_tokens_and_no_pixels(
    memory, tmp_path, tiny_plugin, passes
):
    memory.remember(picture(cup=LEFT, serial=serial) for serial in range(5))
    _, first = reply_to(memory, "What is in the cup?", tiny_plugin)
    assert len(passes) == 5
    with open_memory(tmp_path / "memory") as reopened:
        answer, second = reply_to(reopened, "What is in the cup?", tiny_plugin)
    transcript = second.generation.transcript
    assert len(passes) - 5 == len(transcript.images) == 2
    assert [type(event) for event in transcript.events] == [Recalled] * 4 + [Event]
    assert len(second.policy.layout(transcript).inserted) == 3 * len(answer.evidence) == 15
    assert second.generation.log_probabilities == first.generation.log_probabilities


def test_stored_sifts_are_the_plug_ins_own_and_go_when_forgotten(filled, tiny_plugin):
    answer, reply = reply_to(filled, "What is in the cup?", tiny_plugin)
    event = reply.generation.transcript.events[-1]
    hit = answer.evidence[0]
    sifts = sifts_of(filled, tiny_plugin)
    fresh = reply.policy.plugin.sift([event])[0][0]
    assert np.allclose(sifts.of([hit.id])[hit.id], fresh.cpu(), atol=0.02, rtol=0.02)
    assert session_of(filled).sifts("another plug-in").of([hit.id]) == {}
    filled.forget(hit.source)
    assert sifts.of([hit.id]) == session_of(filled).encoded_frames == {}


def test_faiss_preloads_relevant_objects_of_this_namespace_only(filled, tmp_path, tiny_plugin):
    with open_memory(tmp_path / "memory", "other") as other:
        other.remember(picture(cup=RIGHT))
        reply_to(other, "What is in the cup?", tiny_plugin)
    reply_to(filled, "What is on the banana?", tiny_plugin)
    reply_to(filled, "What is on the apple?", tiny_plugin)
    cups = {f"cup #{hit.id}" for hit in filled.find("cup", 9, min_score=0.5)}
    (new,) = filled.remember(picture(cup=LEFT)).added
    session = session_of(filled)
    objects = list(session.objects([filled.ground("cup", new)[0].id]).values())
    best = session.objects(sifts_of(filled, tiny_plugin).relevant_to(objects, 2)).values()
    assert {f"{found.percept.label} #{found.id}" for found in best} == cups
    _, reply = reply_to(filled, "What is in the cup?", tiny_plugin, source=new)
    assert cups <= {entry.phrase for entry in reply.generation.transcript.preloaded}


def test_a_users_box_is_routed(filled, tiny_plugin):
    question = "What is <obj>this in image 2</obj><box>[240, 60, 300, 140]</box>?"
    _, reply = reply_to(filled, question, tiny_plugin, source=filled.sources()[:2])
    transcript = reply.generation.transcript
    assert [(event.image, event.box) for event in transcript.events] == [
        (transcript.images[1], RIGHT)
    ]


def test_what_the_model_mentions_is_grounded_and_cited(filled, photos, tiny_plugin, monkeypatch):
    backbone = open_model(None, tiny_plugin, None).policy.backbone
    reply = "<obj>the apple in image 1</obj> <obj>the cactus in image 1</obj> <answer>it</answer>"
    script = iter([*backbone.text_ids(reply), *backbone.control_ids(backbone.stop)])
    monkeypatch.setattr(decoding, "choose_token", lambda *_: next(script))
    answer, local = reply_to(filled, "What is in the cup?", tiny_plugin, photos / "desk.png")
    assert "apple in image 1</obj><box>[20, 60, 80, 140]</box>" in local.generation.text
    assert "cactus in image 1</obj><box>not seen</box>" in local.generation.text
    assert local.generation.transcript.events[-1].box == LEFT
    assert filled.ground("apple", photos / "desk.png")[0].id in [hit.id for hit in answer.evidence]
