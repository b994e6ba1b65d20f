"""Object-detection models of several families, with tiny random weights."""

import torch
import transformers

LABELS = ("cup", "apple", "banana")

_LAYERS = {
    "d_model": 32,
    "encoder_layers": 1,
    "decoder_layers": 2,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 32,
    "decoder_ffn_dim": 32,
    "num_queries": 10,
}
_STAGES = {"embedding_size": 8, "hidden_sizes": [8, 16, 24, 32], "depths": [1, 1, 1, 1]}
_LAST_THREE = ["stage2", "stage3", "stage4"]
_REAL_TIME = {
    **_LAYERS,
    "encoder_hidden_dim": 32,
    "encoder_in_channels": [16, 24, 32],
    "decoder_in_channels": [32, 32, 32],
}
_SQUARE = {"height": 96, "width": 96}
_KEPT_SHAPE = {"shortest_edge": 96, "longest_edge": 160}


def _detr_like():
    backbone = transformers.ResNetConfig(**_STAGES, out_features=["stage4"])
    return {**_LAYERS, "backbone_config": backbone}


def _deformable():
    backbone = transformers.ResNetConfig(**_STAGES, out_features=_LAST_THREE)
    return {**_LAYERS, "backbone_config": backbone, "num_feature_levels": 3}


def _rt_detr():
    backbone = transformers.RTDetrResNetConfig(**_STAGES, out_features=_LAST_THREE)
    return {**_REAL_TIME, "backbone_config": backbone}


def _d_fine():
    backbone = transformers.HGNetV2Config(
        stem_channels=[3, 8, 8],
        stage_in_channels=[8, 8, 16, 24],
        stage_mid_channels=[8, 8, 8, 8],
        stage_out_channels=[8, 16, 24, 32],
        stage_num_blocks=[1, 1, 1, 1],
        stage_numb_of_layers=[1, 1, 1, 1],
        hidden_sizes=[8, 16, 24, 32],
        out_features=_LAST_THREE,
    )
    return {**_REAL_TIME, "backbone_config": backbone}


def _dab_detr():
    options = _detr_like()
    options["hidden_size"] = options.pop("d_model")
    return options


def _yolos():
    return {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "image_size": [96, 96],
        "num_detection_tokens": 10,
    }


# By model type: its options, its processor, and the size that the processor resizes to.
FAMILIES = {
    "rt_detr": (_rt_detr, "RTDetrImageProcessorPil", _SQUARE),
    "rt_detr_v2": (_rt_detr, "RTDetrImageProcessorPil", _SQUARE),
    "d_fine": (_d_fine, "RTDetrImageProcessorPil", _SQUARE),
    "yolos": (_yolos, "YolosImageProcessorPil", _KEPT_SHAPE),
    "conditional_detr": (_detr_like, "ConditionalDetrImageProcessorPil", _KEPT_SHAPE),
    "dab-detr": (_dab_detr, "ConditionalDetrImageProcessorPil", _KEPT_SHAPE),
    "deformable_detr": (_deformable, "DeformableDetrImageProcessorPil", _KEPT_SHAPE),
    "table-transformer": (_detr_like, "DetrImageProcessorPil", _KEPT_SHAPE),
}


def save_tiny_detector(model_type, folder, labels=LABELS, **processing):
    """Write a model and its processor to `folder`, and return both."""
    options, processor_name, size = FAMILIES[model_type]
    config = transformers.AutoConfig.for_model(
        model_type, **options(), id2label=dict(enumerate(labels))
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForObjectDetection.from_config(config).eval()
    # As initialised, a model gives nearly the same answer for every query and every image.
    with torch.no_grad():
        for weight in model.parameters():
            if weight.ndim > 1 and weight.numel():
                torch.nn.init.kaiming_normal_(weight, nonlinearity="linear")
    processor = getattr(transformers, processor_name)(**{"size": size, **processing})
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor
