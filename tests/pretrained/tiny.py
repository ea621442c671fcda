"""Tiny transformers models with random weights, saved as those on the hub are."""

import torch

SIDE = 16


def save_tiny(family, folder):
    import transformers  # late, since every test process collects this file

    size = {"height": SIDE, "width": SIDE}
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    if family == "resnet":
        configuration = transformers.ResNetConfig(
            embedding_size=4, hidden_sizes=[4, 8], depths=[1, 1], layer_type="basic", num_labels=2
        )
        processor = transformers.ConvNextImageProcessorPil(
            size={"shortest_edge": SIDE}, image_mean=[0.5, 0.4, 0.3], image_std=[0.2, 0.3, 0.4]
        )
    elif family == "clip":
        configuration = transformers.CLIPConfig(
            vision_config={"image_size": SIDE, "patch_size": 4, "num_hidden_layers": 1, **sizes}
        )
        processor = transformers.CLIPImageProcessorPil(size={"shortest_edge": SIDE}, crop_size=size)
    else:
        configuration = transformers.ViTConfig(
            image_size=SIDE, patch_size=4, num_hidden_layers=6, num_labels=5, **sizes
        )
        configuration.initializer_range = 0.3
        processor = transformers.ViTImageProcessorPil(size=size)
    torch.manual_seed(0)
    transformers.AutoModelForImageClassification.from_config(configuration).save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
