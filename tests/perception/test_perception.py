import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers

from rover_agent import VisualMemory
from rover_agent.perception.detectors import open_detector
from rover_agent.perception.runtime import pick_device
from rover_agent.perception.tiling import tiles
from tests.fakes import LEFT, picture


@given(st.integers(1, 30_000), st.integers(1, 30_000))
def test_tiles_cover_the_image_and_stay_in_it(width, height):
    windows = np.array(tiles(width, height) or [(0, 0, width, height)])
    for axis, length in enumerate((width, height)):
        starts = np.unique(windows[:, axis])
        ends = np.unique(windows[:, axis + 2])
        assert starts[0] == 0
        assert ends[-1] == length
        assert (starts[1:] < ends[:-1]).all()


@pytest.mark.parametrize(
    ("cuda", "mps", "expected"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_the_best_device_is_picked(monkeypatch, cuda, mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert pick_device().type == expected


def test_a_zero_shot_detector_enters_through_the_same_protocol(tmp_path, encoder):
    torch.manual_seed(0)
    tiny = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    config = transformers.Owlv2Config(
        text_config={**tiny, "vocab_size": 4, "bos_token_id": 1, "eos_token_id": 1},
        vision_config={**tiny, "image_size": 64, "patch_size": 16},
        projection_dim=16,
    )
    words = Tokenizer(models.WordLevel({"pad": 0, "other": 1, "cup": 2}, unk_token="other"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    processor = transformers.Owlv2Processor(
        transformers.Owlv2ImageProcessor(size={"height": 64, "width": 64}),
        transformers.PreTrainedTokenizerFast(
            tokenizer_object=words, pad_token="pad", model_max_length=16
        ),
    )
    for part in (transformers.Owlv2ForObjectDetection(config), processor):
        part.save_pretrained(tmp_path / "owl")
    assert open_detector(str(tmp_path / "owl")).propose(picture()).boxes.shape == (16, 4)
    with VisualMemory(tmp_path / "memory", encoder=encoder, detector=tmp_path / "owl") as memory:
        memory.remember(picture(cup=LEFT))
        assert memory.find("cup")
