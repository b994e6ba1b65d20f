"""The plug-in around both architectures."""

from dataclasses import replace

import pytest
import torch
import transformers

from rover_agent import load_image
from rover_agent.evidence import Box
from rover_agent.graphs.demo import sample_photos
from rover_agent.perception.hub import DEFAULT_VLM, model_folder
from rover_agent.routing import decoding
from rover_agent.routing.attention import draw_attention
from rover_agent.routing.patterns import NOT_SEEN, find_patterns, without_patterns, write_pattern
from rover_agent.routing.policy import Policy
from rover_agent.routing.trained import Architecture, build_policy
from rover_agent.routing.training.losses import sft_loss
from rover_agent.routing.transcript import Recalled
from tests.fakes import LEFT, picture
from tests.helpers import overlap

CPU = torch.device("cpu")
PICTURES = [picture(cup=LEFT), picture((200, 400), apple=LEFT)]
GIVEN = "<obj>this in image 1</obj><box>[20, 60, 80, 140]</box>"
WRITTEN = "<obj>that in image 2</obj><box>[20, 60, 80, 140]</box>"
OUTSIDE = "<obj>that in image 2</obj><box>[20, 60, 300, 140]</box>"
REPLY = f"{WRITTEN} not {OUTSIDE} but {GIVEN}. <answer>1</answer>"


@pytest.fixture(
    scope="module", params=["smolvlm", "qwen", pytest.param("real", marks=pytest.mark.weights)]
)
def policy(request, tiny_vlms):
    torch.manual_seed(0)
    model = tiny_vlms.get(request.param, DEFAULT_VLM)
    return build_policy(Architecture(model=model, tune="plugin", boxes="model"), CPU, torch.float32)


@pytest.fixture
def supplied(policy):
    return Policy(policy.backbone, policy.plugin, is_supplied=True)


@pytest.fixture(scope="module")
def images(policy):
    return [policy.backbone.encode_image(image) for image in PICTURES]


@pytest.fixture
def transcript(policy, images):
    """Four events, by all three triggers, and one preloaded entry."""
    first, second = (Recalled(image.features[0], "remembered") for image in images)
    return policy.transcript(images, [first, f"Where is {GIVEN}?"], REPLY, preloaded=[second])


def test_k_events_cost_3k_tokens_and_none_of_them_is_a_target(policy, transcript):
    routed = policy.layout(transcript)
    plain = Policy(policy.backbone, None).layout(transcript)
    assert len(transcript.events) == 4
    assert len(routed.ids) - len(plain.ids) == len(routed.inserted) == 3 * 4
    assert [routed.ids[at] for at in routed.targets] == transcript.reply_ids
    assert not set(routed.targets) & set(routed.inserted)


def test_cached_decoding_equals_teacher_forcing(policy, transcript, monkeypatch):
    script = iter(transcript.reply_ids)
    fed = []
    monkeypatch.setattr(decoding, "choose_token", lambda *_: next(script))
    hooks = [
        policy.backbone.register_forward_pre_hook(lambda _, given: fed.append(given[0].shape[1])),
        policy.backbone.vision.register_forward_pre_hook(lambda *_: pytest.fail("encoded again")),
    ]
    generation = decoding.generate(policy, replace(transcript, reply=[]), 500)
    for hook in hooks:
        hook.remove()
    written = find_patterns(generation.text, transcript.sizes)
    assert [found.image for found in written] == [1, 0]
    assert all(overlap(event.box, LEFT) > 0.8 for event in generation.transcript.events[2:])
    assert without_patterns(generation.text) == without_patterns(REPLY)
    assert fed[1:].count(1 + 3) == 2
    assert sum(fed) + 1 == generation.prompt_tokens + generation.reply_tokens
    assert sum(fed) + 1 == len(policy.layout(transcript).ids)
    with torch.no_grad():
        (forced,) = policy([generation.transcript])
    assert generation.log_probabilities == pytest.approx(forced.tolist(), abs=2e-3)


def test_the_memory_supplies_boxes_as_training_showed_them(supplied, images, monkeypatch):
    reply = f"<obj>the cat in image 1</obj>{NOT_SEEN} but {WRITTEN}. <answer>2</answer>"
    taught = supplied.transcript(images, ["Which?"], reply)
    script = iter(taught.reply_ids)
    assert "box" not in supplied.backbone.text_of(taught.reply_ids)
    monkeypatch.setattr(decoding, "choose_token", lambda *_: next(script))
    boxes = {(1, "that"): Box(*LEFT), (0, "the cat"): None}
    prompt = replace(taught, reply=[])
    generation = decoding.generate(supplied, prompt, 99, ground=lambda *asked: boxes[asked])
    assert generation.text == reply
    assert supplied.layout(generation.transcript) == supplied.layout(taught)
    assert [event.box for event in generation.transcript.events] == [LEFT]
    with torch.no_grad():
        (forced,) = supplied([taught])
    assert generation.log_probabilities == pytest.approx(forced.tolist(), abs=2e-3)


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("<obj>it</obj>.", "<obj>it</obj>."),
        ("<obj>that in image 2</obj> <box>[1, 1, 9, 9]</box>.", f"{WRITTEN}."),
    ],
)
def test_no_box_is_supplied_for_no_image_and_none_is_kept_twice(
    supplied, images, monkeypatch, written, text
):
    backbone = supplied.backbone
    script = iter([*backbone.text_ids(written), *backbone.control_ids(backbone.stop)])
    monkeypatch.setattr(decoding, "choose_token", lambda *_: next(script))
    prompt = supplied.transcript(images, ["Which?"])
    assert decoding.generate(supplied, prompt, 99, ground=lambda *_: Box(*LEFT)).text == text


def test_a_box_that_the_model_writes_at_once_stays_its_own(supplied, images, monkeypatch):
    own = Policy(supplied.backbone, supplied.plugin).transcript(images, ["Which?"], WRITTEN)
    script = iter(own.reply_ids)
    monkeypatch.setattr(decoding, "choose_token", lambda *_: next(script))
    generation = decoding.generate(supplied, replace(own, reply=[]), 99, ground=lambda *_: None)
    (event,) = generation.transcript.events
    assert overlap(event.box, LEFT) > 0.8


def test_a_large_and_a_small_copy_give_the_same_input_and_targets(policy):
    layouts = []
    for width in (4032, 1600):
        size = (width, width * 3 // 4)
        image = policy.backbone.encode_image(picture().resize(size))
        box = [0.11 * size[0], 0.26 * size[1], 0.42 * size[0], 0.83 * size[1]]
        transcript = policy.transcript([image], ["Where?"], write_pattern("it", 0, box, size))
        assert transcript.events[0].box == pytest.approx(box, abs=0.5)
        layouts.append(policy.layout(transcript))
    assert layouts[0].ids == layouts[1].ids
    assert layouts[0].targets == layouts[1].targets


@torch.no_grad()
def test_questions_on_the_same_images_share_a_pass_and_keep_their_results(
    policy, images, transcript
):
    second = policy.transcript(images, ["What?"], f"{GIVEN}.")
    batch = [transcript, second, second, policy.transcript(images[1:], ["What?"], "Nothing.")]
    for together, one in zip(policy(batch), batch, strict=True):
        torch.testing.assert_close(together, policy([one])[0], atol=2e-3, rtol=1e-3)
    prompts = [replace(one, reply=[]) for one in batch[:2]]
    for together, prompt in zip(decoding.generate_all(policy, prompts, 4), prompts, strict=True):
        alone = decoding.generate(policy, prompt, 4)
        assert together.transcript.reply_ids == alone.transcript.reply_ids
        assert together.log_probabilities == pytest.approx(alone.log_probabilities, abs=2e-3)


def test_gradients_reach_all_three_tokens_and_nothing_frozen(policy, transcript):
    sft_loss(policy([transcript])).backward()
    for name, weight in policy.named_parameters():
        has_gradient = weight.grad is not None and bool(weight.grad.any())
        assert has_gradient == name.startswith("plugin.")
    policy.zero_grad()


@torch.no_grad()
def test_a_batch_gives_each_transcript_what_it_gets_alone(policy, images, transcript):
    short = policy.transcript(images[1:], ["What?"], "Nothing.")
    for together, one in zip(policy([short, transcript]), (short, transcript), strict=True):
        torch.testing.assert_close(together, policy([one])[0], atol=2e-3, rtol=1e-3)


@torch.no_grad()
def test_preloaded_entries_change_only_weave(policy, transcript):
    inputs = policy.embed([transcript]).inputs
    without = policy.embed([replace(transcript, preloaded=())]).inputs
    difference = (inputs - without)[0].abs().amax(dim=1)
    changed = (difference > 1e-4).nonzero().flatten().tolist()
    assert changed == policy.layout(transcript).inserted[2::3]


def test_a_control_tokens_name_in_a_question_stays_text(policy):
    backbone = policy.backbone
    assert not set(backbone.control_ids(backbone.stop)) & set(backbone.text_ids(backbone.stop))


def test_attention_is_drawn(policy, transcript):
    assert draw_attention(policy, transcript, PICTURES).width > 1200


def own_ids(policy, prompt, image_token):
    layout = policy.layout(prompt)
    ids = torch.tensor([layout.ids])
    for start, image in layout.images:
        ids[0, start : start + len(image.features)] = image_token
    return ids


@torch.no_grad()
def test_without_events_qwen_gives_its_own_logits(tiny_vlms):
    policy = build_policy(Architecture(model=tiny_vlms["qwen"], tune="plugin"), CPU, torch.float32)
    model = transformers.AutoModelForImageTextToText.from_pretrained(tiny_vlms["qwen"])
    backbone = policy.backbone
    image_token = model.config.image_token_id
    prompt = policy.transcript([backbone.encode_image(image) for image in PICTURES], ["What?"])
    ids = own_ids(policy, prompt, image_token)
    pixels = backbone.image_processor(PICTURES, return_tensors="pt")
    expected = model(ids, mm_token_type_ids=(ids == image_token).int(), **pixels).logits
    inputs, positions, *_ = policy.embed([prompt])
    assert not torch.equal(positions[1], positions[2])
    torch.testing.assert_close(
        backbone.head(backbone(inputs, positions)), expected, atol=1e-4, rtol=1e-4
    )


@pytest.mark.weights
@pytest.mark.parametrize("model", [DEFAULT_VLM, "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"])
def test_without_events_smolvlm_reads_and_says_what_it_would_by_itself(model):
    folder = model_folder(model)
    cat = load_image(sample_photos()[2])
    question = "What animal is it?"
    policy = build_policy(Architecture(model=model, tune="plugin"), CPU, torch.float32)
    prompt = policy.transcript([policy.backbone.encode_image(cat)], [question])
    processor = transformers.AutoProcessor.from_pretrained(folder, do_image_splitting=False)
    content = [
        {"type": "text", "text": "Image 1:"},
        {"type": "image"},
        {"type": "text", "text": question},
    ]
    chat = processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )
    expected = processor(text=chat, images=[cat], return_tensors="pt").input_ids
    assert torch.equal(own_ids(policy, prompt, processor.image_token_id), expected)
    assert "cat" in decoding.generate(policy, prompt, 12).text.lower()
