"""SigLIP's text side without torch, held against transformers on tiny models."""

import hashlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from rover_agent import RoverError
from rover_agent.perception import siglip
from rover_agent.perception.siglip import SiglipEncoder
from rover_agent.perception.siglip_tokens import open_tokenizer
from rover_agent.perception.vocabulary import everyday_names
from rover_agent.perception.weights import weights_fingerprint

PHRASES = ["Mug", "red  kettle, 1/2 l", "tea <eos> 茶", "", "very " * 80, *everyday_names()[:15]]
TINY = {"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 2}


def trained(kind):
    """Byte pairs as SigLIP 2 has them, or else unigrams as SigLIP has."""
    special = ["<pad>", "<eos>", "<unk>"]
    if kind == "pairs":
        tokenizer = Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=True))
        tokenizer.normalizer = normalizers.Replace(" ", "▁")
        special += [f"<0x{byte:02X}>" for byte in range(256)]
        trainer = trainers.BpeTrainer(vocab_size=700, special_tokens=special, show_progress=False)
    else:
        tokenizer = Tokenizer(models.Unigram())
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
        trainer = trainers.UnigramTrainer(
            vocab_size=200, special_tokens=special, unk_token="<unk>", show_progress=False
        )
    tokenizer.train_from_iterator([f"a photo of a {name}." for name in everyday_names()], trainer)
    tokenizer.post_processor = processors.TemplateProcessing(
        "$A <eos>", special_tokens=[("<eos>", 1)]
    )
    return tokenizer


def save_siglip(folder, kind="pairs", dtype=torch.float32, shard="1GB", side="right", **text):
    torch.manual_seed(0)
    config = transformers.SiglipConfig(
        text_config={**TINY, "num_hidden_layers": 2, "vocab_size": 700, **text},
        vision_config={**TINY, "num_hidden_layers": 1, "image_size": 32},
    )
    model = transformers.SiglipModel(config)
    for weight in model.parameters():  # biases start at 0, which would hide a missing one
        torch.nn.init.normal_(weight, std=0.4)
    model.to(dtype).save_pretrained(folder, max_shard_size=shard)
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=trained(kind), pad_token="<pad>", padding_side=side
    ).save_pretrained(folder)
    return str(folder)


def by_transformers(folder):
    prompts = [f"a photo of a {phrase.lower()}." for phrase in PHRASES]
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(
        prompts, padding="max_length", max_length=64, truncation=True, return_tensors="pt"
    )
    model = transformers.SiglipTextModel.from_pretrained(folder, dtype=torch.float32)
    with torch.inference_mode():
        return torch.nn.functional.normalize(model(tokens.input_ids).pooler_output).numpy()


def edit_json(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_bytes()) | changes))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return save_siglip(tmp_path_factory.mktemp("siglip"))


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "model")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kind": "unigrams", "dtype": torch.float16, "projection_size": 8},
        {"dtype": torch.bfloat16, "shard": "20KB", "side": "left"},
        {"hidden_act": "relu"},
    ],
)
def test_vectors_are_those_of_transformers(tmp_path, monkeypatch, options):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    folder = save_siglip(tmp_path / "model", **options)
    expected = by_transformers(folder)
    encoder = SiglipEncoder(folder)
    assert np.allclose(encoder.embed_text(PHRASES), expected, atol=1e-5)
    with ThreadPoolExecutor(4) as pool:
        singly = list(pool.map(encoder.embed_text, ([phrase] for phrase in PHRASES)))
    assert np.allclose(np.concatenate(singly), expected, atol=1e-5)
    assert singly[0].dtype == np.float32
    assert encoder.embed_text([]).shape == (0, expected.shape[1])


def test_a_tokenizer_that_is_described_unusually_is_left_to_transformers(folder):
    pad_token = {"__type": "AddedToken", "content": "<pad>"}
    edit_json(folder / "tokenizer_config.json", pad_token=pad_token)
    vectors = SiglipEncoder(str(folder)).embed_text(PHRASES)
    assert np.allclose(vectors, by_transformers(folder), atol=1e-5)


def test_the_first_siglip_sees_no_punctuation(folder):
    edit_json(folder / "tokenizer_config.json", tokenizer_class="SiglipTokenizer")
    marked, plain = SiglipEncoder(str(folder)).embed_text(["<a/c> unit", "ac unit"])
    assert np.allclose(marked, plain, atol=1e-6)


def test_sentencepiece_is_used_only_where_it_has_all_the_tokens(folder):
    file = folder / "tokenizer.model"
    texts = ["a photo of a cup.", "very " * 80]
    from_json = open_tokenizer(str(folder))(texts)
    with file.open("wb") as written:
        SentencePieceTrainer.train(
            sentence_iterator=iter(everyday_names()),
            model_writer=written,
            vocab_size=100,
            pad_id=3,
            minloglevel=2,
        )
    settings = {"tokenizer_class": "GemmaTokenizer", "add_bos_token": False, "add_eos_token": True}
    edit_json(folder / "tokenizer_config.json", **settings, added_tokens_decoder={"100": {}})
    assert np.array_equal(open_tokenizer(str(folder))(texts), from_json)

    edit_json(folder / "tokenizer_config.json", added_tokens_decoder={"99": {}})
    short, cut = open_tokenizer(str(folder))(texts).tolist()
    pieces = SentencePieceProcessor(str(file))
    ended = pieces.encode(texts[0], add_eos=True)
    assert short == ended + [3] * (64 - len(ended))
    assert cut == [*pieces.encode(texts[1])[:63], pieces.eos_id()]

    for kept in (-9, 0):
        file.write_bytes(file.read_bytes()[:kept])
        with pytest.raises(RoverError, match=r"tokenizer\.model is damaged"):
            open_tokenizer(str(folder))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float64])
def test_fingerprints_are_those_that_stores_have_recorded(tmp_path, dtype):
    random = torch.Generator().manual_seed(0)
    halfway = torch.tensor([[1 + 2**-8, 1 + 3 * 2**-8, -0.0, 1e-40, 3.4e38, -torch.inf]])
    tensors = {
        "wide": torch.randn(3, 100, generator=random).to(dtype),
        "deep": torch.randn(2, 3, 4, 4, generator=random).to(dtype),
        "bias": torch.randn(70, generator=random).to(dtype),
        "halfway": halfway.to(dtype),
        "positions": torch.arange(250, 330)[None],
    }
    save_file({**tensors, "scalar": torch.tensor(1.0)}, tmp_path / "model.safetensors")
    samples = [tensors[key][:1].flatten()[:64].bfloat16().float() for key in sorted(tensors)]
    expected = hashlib.sha256(b"resized" + torch.cat(samples).numpy().tobytes()).hexdigest()
    assert weights_fingerprint(str(tmp_path), "resized") == expected[:16]


@pytest.mark.parametrize("file", ["model.safetensors", "tokenizer.json", "tokenizer_config.json"])
@pytest.mark.parametrize("kept", [0, -9])
def test_a_file_that_is_cut_off_is_named(folder, file, kept):
    (folder / file).write_bytes((folder / file).read_bytes()[:kept])
    with pytest.raises(RoverError, match=rf"{file} is .*damaged.*save_pretrained"):
        SiglipEncoder(str(folder)).embed_text(["mug"])


def test_weights_that_do_not_fit_are_explained(folder):
    def refused(match):
        with pytest.raises(RoverError, match=match):
            SiglipEncoder(str(folder)).embed_text(["mug"])

    file = folder / "model.safetensors"
    tensors = {name: tensor.clone() for name, tensor in load_file(file).items()}
    table = "text_model.embeddings.token_embedding.weight"
    save_file(tensors | {table: tensors[table][:5]}, file)
    refused("config.json says")
    config = json.loads((folder / "config.json").read_bytes())["text_config"]
    edit_json(folder / "config.json", text_config=config | {"vocab_size": 5})
    refused("more tokens than its weights")
    del tensors[table]
    save_file(tensors, file)
    refused("lacks weights")
    file.unlink()
    refused("model.safetensors is missing")


@pytest.mark.parametrize("reason", ["named", "images", "many phrases"])
def test_text_goes_to_a_gpu_once_that_costs_no_wait(saved, monkeypatch, reason):
    monkeypatch.setattr(siglip, "_is_gpu", lambda requested: True)
    encoder = SiglipEncoder(saved, "cpu" if reason == "named" else None)
    if reason != "named":
        encoder.embed_text(["mug"])
        assert "_torch_tower" not in vars(encoder)
    if reason == "images":
        assert encoder.batch_size
    vectors = encoder.embed_text(PHRASES * (4 if reason == "many phrases" else 1))
    assert "_torch_tower" in vars(encoder)
    assert np.allclose(vectors[: len(PHRASES)], by_transformers(saved), atol=1e-4)
