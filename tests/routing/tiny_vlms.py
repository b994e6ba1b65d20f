"""Both supported architectures with a few random weights, saved as a hub model would be."""

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

_QWEN_CONTROL = [
    "<|im_start|>",
    "<|im_end|>",
    "<|vision_start|>",
    "<|vision_end|>",
    "<|image_pad|>",
]
_SMOLVLM_CONTROL = ["<end_of_utterance>", "<fake_token_around_image>", "<global-img>", "<image>"]
_VISION = {"hidden_size": 16, "intermediate_size": 16, "initializer_range": 0.1}
_TEXT = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "initializer_range": 0.1,
    "bos_token_id": 0,
    "eos_token_id": 0,
    "pad_token_id": 0,
}


def _tokenizer():
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({byte: at for at, byte in enumerate(alphabet)}, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    core.add_special_tokens(_QWEN_CONTROL + _SMOLVLM_CONTROL)
    core.add_tokens(["<answer>", "</answer>", "<obj>", "</obj><box>[", "]</box>", " in image "])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core)


def _smolvlm_config(tokenizer):
    return transformers.Idefics3Config(
        text_config={**_TEXT, "vocab_size": len(tokenizer), "model_type": "llama"},
        vision_config={
            **_VISION,
            "num_hidden_layers": 1,
            "num_attention_heads": 2,
            "image_size": 48,
            "patch_size": 8,
        },
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        scale_factor=2,
        pad_token_id=0,
        initializer_range=0.1,
    )


def _qwen_config(tokenizer):
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]}
    return transformers.Qwen2_5_VLConfig(
        text_config={**_TEXT, "vocab_size": len(tokenizer), "rope_parameters": rope},
        vision_config={**_VISION, "depth": 1, "num_heads": 2, "out_hidden_size": 32},
        image_token_id=tokenizer.convert_tokens_to_ids("<|image_pad|>"),
        vision_start_token_id=tokenizer.convert_tokens_to_ids("<|vision_start|>"),
    )


def save_tiny_vlm(kind, folder):
    """Save a model of the kind "smolvlm" or "qwen" in `folder`, and return its name."""
    torch.manual_seed(0)
    tokenizer = _tokenizer()
    if kind == "smolvlm":
        config = _smolvlm_config(tokenizer)
    else:
        config = _qwen_config(tokenizer)
        transformers.Qwen2VLImageProcessorPil(max_pixels=112 * 112).save_pretrained(folder)
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
