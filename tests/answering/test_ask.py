import json
import re

import pytest
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage

from rover_agent import RoverError, RoverTool, VisualMemory, ask, ask_graph
from tests.fakes import LEFT, RIGHT, ScriptedModel, calling, open_memory, picture
from tests.helpers import image_block, names
from tests.providers import PROVIDERS, hosted_model

OPEN_QUESTION = "What is on the cup?"


def cited_in(text):
    return [int(number) for number in re.findall(r"#(\d+)", text)]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Is there a banana?", True),
        ("Is there a cactus?", False),
        ("Is there a banana and a cup?", True),
        ("Is there a photo with a banana and a cup?", False),
        ("Is there a banana in desk.png?", False),
        ("How many bananas are there?", 2),
        ("How many cups are in 'photos/hall.png'?", 1),
        ("How many cups are near an apple?", 1),
        ("How many images show a banana?", 1),
        ("Which images show both a cup and an apple?", ["desk.png", "hall.png"]),
        ("Which images show both a cup and a banana?", []),
        ("Which images show a cactus or a banana?", ["shelf.png"]),
        ("Which images show an apple but no cup?", []),
        ("Where is the banana?", ["shelf.png"]),
    ],
)
def test_computed_answers_need_no_model_and_cite_real_evidence(filled, question, expected):
    model = ScriptedModel()
    answer = ask(filled, question, model=model)
    value = sorted(names(answer.value)) if isinstance(expected, list) else answer.value
    assert (answer.kind, value, type(value), model.received) == (
        "computed",
        expected,
        type(expected),
        [],
    )
    assert bool(answer.evidence) == bool(expected) != answer.text.startswith("Not seen")
    assert cited_in(answer.text) == [hit.id for hit in answer.evidence]


def test_a_count_is_not_limited_by_k(memory):
    boxes = [(x, y, x + 40, y + 45) for x in (20, 100, 180, 260) for y in (30, 150)]
    memory.remember(picture(cup=boxes, serial=serial) for serial in range(40))
    assert ask(memory, "How many cups are there?").value == 320


@pytest.mark.parametrize(
    "question", ["What colour is the cactus?", "Is the cactus on the cup tall?"]
)
def test_without_evidence_the_model_is_not_asked(filled, question):
    model = ScriptedModel()
    for source, where in ((None, "the remembered images"), (filled.sources()[0], "desk.png")):
        answer = ask(filled, question, model=model, source=source)
        assert (answer.evidence, model.received) == ([], [])
        assert answer.text == f"Not seen: nothing in {where} matches cactus."
        assert answer.sure


def test_invented_foreign_and_unrouted_citations_are_rejected(filled, tmp_path):
    with open_memory(tmp_path / "memory", "other") as other:
        (foreign,) = other.ground("cup", picture(cup=LEFT))
    cup = filled.find("cup")[0]
    banana = filled.find("banana")[0]
    replies = [
        f"Tea [#999999, #{cup.id}], milk [#{foreign.id}] and sugar (#{banana.id}).",
        "Tea [#999999].",
    ]
    model = ScriptedModel(replies=replies)
    answer = ask(filled, OPEN_QUESTION, model=model)
    assert answer.text == f"Tea [#{cup.id}], milk and sugar."
    assert cup.sure
    assert (answer.evidence, answer.rejected) == ([cup], [999999, foreign.id, banana.id])
    assert ask(filled, OPEN_QUESTION, model=model).text.startswith("No grounded answer")


def test_the_prompt_does_not_grow_with_the_memory(memory):
    model = ScriptedModel()
    sizes = []
    for count in (6, 60):
        memory.remember(picture(cup=[LEFT, RIGHT], serial=serial) for serial in range(count))
        ask(memory, OPEN_QUESTION, model=model)
        blocks = model.received[-1][-1].content
        sizes.append((len(blocks), sum(len(cited_in(block.get("text", ""))) for block in blocks)))
    assert sizes == [(9, 8), (9, 8)]


def test_named_images_are_shown_in_their_order(filled):
    model = ScriptedModel()
    ask(filled, "Why is shelf.png darker than desk.png?", model=model)
    text = model.received[0][-1].text
    assert re.findall(r'Image (\d), "(\w+)', text) == [("1", "shelf"), ("2", "desk")]
    assert text.endswith("Why is image 1 darker than image 2?")


@pytest.mark.parametrize("provider", PROVIDERS)
def test_hosted_models_get_marked_images_and_their_citations_count(filled, provider):
    def cite_the_last(body):
        return f"Nothing [#{cited_in(json.dumps(body['messages'][-1]))[-1]}]."

    with hosted_model(provider, [cite_the_last]) as (model, sent):
        answer = ask(filled, OPEN_QUESTION, model=model)
    assert (answer.kind, [hit.label for hit in answer.evidence]) == ("generated", ["cup"])
    assert json.dumps(sent[0]).count("image/jpeg") == 2


def test_failures_are_explained(filled, photos, tmp_path):
    class Failing(ScriptedModel):
        def _generate(self, *arguments, **options):
            raise TimeoutError("too slow")

    (photos / "old").mkdir()
    picture().save(photos / "old" / "desk.png")
    filled.remember(photos)
    for question, options, complaint in [
        (OPEN_QUESTION, {"model": Failing()}, "too slow"),
        (OPEN_QUESTION, {"model": ScriptedModel(replies=[""])}, "empty reply"),
        (OPEN_QUESTION, {"plugin": tmp_path}, "no trained plug-in"),
        (OPEN_QUESTION, {"plugin": tmp_path, "model": "other"}, "only one"),
        ("Is there a cup in nowhere.jpg?", {}, "not a remembered image"),
        ("Is there a cup in desk.png?", {}, "fits several"),
        ("", {}, "not empty"),
    ]:
        with pytest.raises(RoverError, match=complaint):
            ask(filled, question, **options)
    assert ask(filled, "Is there a cup in old/desk.png?").value is False


def test_the_action_joins_the_working_space_and_follows_up(filled):
    answering = ScriptedModel(replies=["Yellow."])
    script = [{"action": "ask", "query": q} for q in ("How many bananas?", "What colour are they?")]
    tool = RoverTool(memory=filled, answer_model=answering)
    agent = create_agent(ScriptedModel(replies=list(map(calling, script))), [tool])
    messages = agent.invoke({"messages": ["go"]}, {"configurable": {"thread_id": "t"}})["messages"]
    count, colour = (json.loads(json.dumps(m.artifact)) for m in messages if m.type == "tool")
    assert (count["value"], colour["kind"]) == (2, "generated")
    assert [entry.step for entry in filled.working_space("t")] == [1, 1, 2, 2]
    assert "same image" in answering.received[0][-1].text


async def test_the_graph_answers_from_the_memory_or_from_an_attachment(filled):
    graph = ask_graph(filled)
    state = await graph.ainvoke({"messages": ["How many cups are there?"]})
    assert (state["answer"]["value"], state["messages"][-1].text) == (2, state["answer"]["text"])
    attached = HumanMessage(["How many cups are there?", image_block(picture(cup=LEFT))])
    state = graph.invoke({"messages": [attached]})
    assert state["answer"]["value"] == 1
    assert "base64" not in str(state)


@pytest.mark.weights
def test_the_real_models_compute_and_generate(sample_memory):
    with VisualMemory(sample_memory) as memory:
        assert names(ask(memory, "Which images show both a cup and a spoon?").value) == [
            "coffee.png"
        ]
        assert ask(memory, "How many cats are there?").value == 1
        assert ask(memory, "What is the giraffe eating?").evidence == []
        answer = ask(memory, "What is in the cup?")
    assert "coffee" in answer.text.lower() or "espresso" in answer.text.lower()
    assert (answer.kind, set(names(answer.evidence))) == ("generated", {"coffee.png"})
