"""The plug-in's equations, against a reference written with plain loops."""

import math

import pytest
import torch

from rover_agent.evidence import Box
from rover_agent.routing.patterns import final_answer, find_patterns, write_pattern
from rover_agent.routing.plugin import Plugin
from rover_agent.routing.training.losses import advantages, grpo_loss
from rover_agent.routing.transcript import Event, ImageTokens

WIDTH = 16
HEADS = 2
HEAD = WIDTH // HEADS


@pytest.fixture
def plugin():
    torch.manual_seed(0)
    made = Plugin(WIDTH, HEADS)
    for weight in made.parameters():
        torch.nn.init.normal_(weight, std=0.4)
    return made


def image_of(rows, columns):
    features = torch.randn(rows * columns, WIDTH)
    return ImageTokens(features, grid=(rows, columns), size=(10 * columns, 10 * rows))


def softmax_over(query, keys):
    scores = torch.stack([torch.exp(query @ key / math.sqrt(len(query))) for key in keys])
    return scores / scores.sum()


def reference_block(block, query, context, differential):
    attention = block.attention
    asked = attention.query.weight @ block.query_norm(query)
    context = block.context_norm(context)
    outputs = []
    for head in range(HEADS):
        part = slice(head * HEAD, (head + 1) * HEAD)
        head_query = asked[part]
        keys = [(attention.key.weight @ token)[part] for token in context]
        values = torch.stack([(attention.value.weight @ token)[part] for token in context])
        if differential:
            q1, k1, q2, k2 = attention.lambdas
            lambda_init = 0.8 - 0.6 * math.exp(-0.3 * (1 - 1))
            strength = torch.exp(q1 @ k1) - torch.exp(q2 @ k2) + lambda_init
            first = softmax_over(head_query[: HEAD // 2], [key[: HEAD // 2] for key in keys])
            second = softmax_over(head_query[HEAD // 2 :], [key[HEAD // 2 :] for key in keys])
            mixed = (first - strength * second) @ values
            mixed = mixed / torch.sqrt((mixed**2).mean() + 1e-5) * attention.head_norm.weight
            outputs.append(mixed * (1 - lambda_init))
        else:
            outputs.append(softmax_over(head_query, keys) @ values)
    hidden = query + attention.output.weight @ torch.cat(outputs)
    return hidden + block.feed_forward(hidden)


def test_sift_reads_the_tokens_outside_the_box_with_differential_attention(plugin):
    large = image_of(3, 4)
    small = image_of(2, 2)
    cases = [(large, Box(9, 10, 20, 21), [4, 5, 8, 9]), (small, Box(12, 2, 13, 3), [1])]
    sifted, weights = plugin.sift([Event(image, box) for image, box, _ in cases])
    for row, (image, _, inside) in enumerate(cases):
        outside = [at for at in range(len(image.features)) if at not in inside]
        query = image.features[inside].mean(dim=0)
        context = image.features[outside]
        expected = reference_block(plugin.sift_block, query, context, differential=True)
        torch.testing.assert_close(sifted[row], expected, atol=1e-4, rtol=1e-4)
        assert weights[row].nonzero().flatten().tolist() == outside


def test_with_nothing_outside_the_box_sift_is_the_query(plugin):
    image = image_of(2, 2)
    sifted, _ = plugin.sift([Event(image, Box(5, 5, 15, 15))])
    torch.testing.assert_close(sifted[0], image.features.mean(dim=0))
    sifted.sum().backward()
    assert all(weight.grad.isfinite().all() for weight in plugin.sift_block.parameters())


def test_each_event_gives_link_sift_and_a_causal_weave(plugin):
    space = torch.randn(4, WIDTH)
    tokens, weights = plugin.route(space[None])
    assert tokens.shape == (1, 4, 3, WIDTH)
    assert torch.equal(weights[0] > 0, torch.ones(4, 4, dtype=torch.bool).tril())
    for k, (link, sift, weave) in enumerate(tokens[0]):
        assert torch.equal(link, plugin.link)
        assert torch.equal(sift, space[k])
        expected = reference_block(plugin.weave_block, space[k], space[: k + 1], differential=False)
        torch.testing.assert_close(weave, expected, atol=1e-4, rtol=1e-4)


def test_at_the_7b_width_the_plug_in_has_the_papers_size():
    with torch.device("meta"):
        size = sum(weight.numel() for weight in Plugin(3584, 28).parameters())
    assert round(size / 1e9, 1) == 0.2


def test_the_grpo_loss_and_its_gradient():
    gains = advantages(torch.tensor([1.0, 0.0, 0.0, 0.0]))
    assert gains.tolist() == pytest.approx([1.5, -0.5, -0.5, -0.5], abs=1e-3)
    assert not advantages(torch.ones(4)).any()
    own = torch.tensor([-1.0, -2.0], requires_grad=True)
    fixed = torch.tensor([-1.0, -1.0])
    loss = grpo_loss([own], [fixed], torch.tensor([1.5]), beta=0.04)
    loss.backward()
    assert loss.item() == pytest.approx(-1.5 + 0.04 * (math.e - 1 - 1) / 2)
    assert own.grad.tolist() == pytest.approx([-1.5 / 2, (-1.5 + 0.04 * (1 - math.e)) / 2])


@pytest.mark.parametrize(
    "text",
    [
        "<obj>cup in image 3</obj><box>[1, 1, 5, 5]</box>",
        "<obj>cup in image 0</obj><box>[1, 1, 5, 5]</box>",
        "<obj>cup in image -1</obj><box>[1, 1, 5, 5]</box>",
        "<obj>cup</obj><box>[1, 1, 5, 5]</box>",
        "<obj>cup in image 2</obj><box>[1, 1, 50, 5]</box>",
        "<obj>cup in image 1</obj><box>[5, 1, 5, 5]</box>",
        "<obj>cup in image 1</obj><box>[-1, 1, 5, 5]</box>",
        "<obj>cup in image 1</obj><box>[1, 1, 5]</box>",
        "<obj>cup in image 1</obj><box>[1, 1, 5, nan]</box>",
        "<obj>cup in image 1</obj><box>[1, 1, 5, 5]",
    ],
)
def test_a_malformed_or_out_of_range_pattern_is_no_event(text):
    assert list(find_patterns(text, [(100, 100), (10, 10)])) == []


def test_written_patterns_and_answers_are_read_back():
    text = write_pattern("the <b> in image 7", 1, (-3, 9.8, 10.4, 9.9), (10, 10))
    (pattern,) = find_patterns(text, [(100, 100), (10, 10)])
    assert (pattern.image, pattern.box) == (1, (0, 9, 10, 10))
    assert final_answer("so <answer> 2 </answer>") == "2"
    assert final_answer("<answer>1</answer><answer>2</answer>") is None
    assert final_answer("2") is None
