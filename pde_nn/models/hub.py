"""Image classifiers from transformers, built from its installed code alone, and their inputs."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.torch_version import TorchVersion

from pde_nn.data.dataset import Shape
from pde_nn.data.folders import existing
from pde_nn.data.options import some

PREFIX = "hub:"
OLDEST = "5.27.1"  # as in the hub extra
# A configuration may name an attention kernel on the hub, which would be fetched and run.
_OWN_CODE: dict[str, Any] = {"trust_remote_code": False, "attn_implementation": None}


def library() -> Any:
    try:
        import transformers
    except ImportError:
        raise ValueError(
            "hub:NAME needs transformers. Install it: pip install --upgrade transformers"
        ) from None
    # One that came with the machine, and not with the extra, may lack the options used here.
    if TorchVersion(transformers.__version__) < OLDEST:
        raise ValueError(
            f"hub:NAME needs transformers {OLDEST} or later, not {transformers.__version__}. "
            "Upgrade it: pip install --upgrade transformers"
        )
    return transformers


@dataclass(frozen=True)
class HubModel:
    """A model's name on the Hugging Face hub, or the folder that `save_pretrained` wrote."""

    source: str

    def processor(self) -> Any:
        self._configuration()  # whose faults say more than a missing processor does
        with self._reading():
            return library().AutoImageProcessor.from_pretrained(
                self._place, backend="pil", trust_remote_code=False
            )

    def classifier(self, outputs: int) -> nn.Module:
        """The pretrained network under a head of zeros."""
        configuration = self._configuration()
        configuration.num_labels = outputs  # which PVT keeps apart from the labels
        configuration.id2label = {n: str(n) for n in range(outputs)}
        configuration.label2id = {str(n): n for n in range(outputs)}
        with self._reading():
            model, report = library().AutoModelForImageClassification.from_pretrained(
                self._place,
                config=configuration,
                dtype=torch.float32,
                ignore_mismatched_sizes=True,
                output_loading_info=True,
                use_kernels=False,  # by default, layers are swapped for code from the hub
                **_OWN_CODE,
            )
        if not (heads := _heads(model, outputs)):
            raise ValueError(
                f"{PREFIX}{self.source} has no linear head of {outputs} outputs to train. Choose a "
                "network such as hub:microsoft/resnet-50."
            )
        unread = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
        self._check_read(model, [key for key in unread if key.rpartition(".")[0] not in heads])
        for head in heads.values():
            for parameter in head.parameters():
                nn.init.zeros_(parameter)
        return model

    def _check_read(self, model: nn.Module, unread: list[str]) -> None:
        weights = model.state_dict()
        if 2 * sum(weights[key].numel() for key in unread) > sum(
            map(torch.numel, weights.values())
        ):
            raise ValueError(
                f"Most weights of {PREFIX}{self.source} do not fit its config.json, such as "
                f"{some(sorted(unread), 3)}. Give a model that save_pretrained wrote."
            )
        if unread:
            warnings.warn(
                f"{PREFIX}{self.source} has no weights for {some(sorted(unread), 3)}, which start "
                "untrained.",
                stacklevel=2,
            )

    @property
    def _place(self) -> str:
        """No name on the hub starts as a path does."""
        is_path = self.source.startswith((".", "~")) or Path(self.source).is_absolute()
        return str(existing(Path(self.source).expanduser())) if is_path else self.source

    def _configuration(self) -> Any:
        transformers = library()
        with self._reading():
            configuration = transformers.AutoConfig.from_pretrained(self._place, **_OWN_CODE)
        if type(configuration) not in transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING:
            raise ValueError(
                f"{PREFIX}{self.source} is a {configuration.model_type!r} model, which does not "
                "classify images. Give one such as hub:microsoft/resnet-50."
            )
        if getattr(configuration, "quantization_config", None):
            raise ValueError(
                f"{PREFIX}{self.source} is quantised, and cannot be fine-tuned. Give its original."
            )
        return configuration

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Without the library's report on the head, which is replaced on purpose."""
        logging = library().logging
        level = logging.get_verbosity()
        logging.set_verbosity_error()
        try:
            yield
        except (OSError, ValueError, ImportError, SafetensorError) as error:
            reason = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
            raise ValueError(
                f"Cannot load {PREFIX}{self.source}: {reason}. Give the name of a transformers "
                "model on the Hugging Face hub, such as hub:microsoft/resnet-50, or a folder with "
                "its config.json, preprocessor_config.json and weights. A model's own code is "
                "never run."
            ) from error
        finally:
            logging.set_verbosity(level)


def _heads(model: Any, outputs: int) -> dict[str, nn.Module]:
    """The layers that give the logits. A distilled network has two."""
    backbones = [part for part in model.children() if isinstance(part, library().PreTrainedModel)]
    body = set(nn.ModuleList(backbones).modules())
    return {
        name: layer
        for name, layer in model.named_modules()
        if isinstance(layer, nn.Linear) and layer.out_features == outputs and layer not in body
    }


def configuration_of(classifier: Any) -> dict[str, Any]:
    """With every default written out, since a later transformers may change one."""
    described = json.loads(classifier.config.to_json_string(use_diff=False))
    return {key: value for key, value in described.items() if key != "_name_or_path"}


def untrained_classifier(configuration: dict[str, Any]) -> nn.Module:
    transformers = library()
    return transformers.AutoModelForImageClassification.from_config(
        transformers.AutoConfig.for_model(**configuration), dtype=torch.float32, **_OWN_CODE
    )


PROBE_SIDE = 64
PROBE_COLOURS = ("black", "red", "lime", "blue")


class Preprocessing(nn.Module):
    """From images in [0, 1] to the size and the colours that a network was trained on.

    It lies inside the model, so that augmentation, noise and corruptions all act on plain pixels.
    """

    colours: Tensor
    black: Tensor

    def __init__(self, size: Shape) -> None:
        super().__init__()
        self.size = tuple(size)
        self.register_buffer("colours", torch.eye(3))
        self.register_buffer("black", torch.zeros(3))

    @classmethod
    def like(cls, processor: Any) -> "Preprocessing":
        """Read off four plain pictures, since each family words its scaling in its own way."""
        pictures = [Image.new("RGB", (PROBE_SIDE, PROBE_SIDE), name) for name in PROBE_COLOURS]
        seen = torch.as_tensor(np.stack(processor(pictures)["pixel_values"])).float()
        if seen.ndim != 4 or seen.shape[1] != 3:
            raise ValueError(
                f"{type(processor).__name__} turns a picture into shape {tuple(seen.shape[1:])}, "
                "not (3, height, width). Choose a network such as hub:microsoft/resnet-50."
            )
        height, width = seen.shape[2:]
        middles = seen[:, :, height // 2, width // 2]
        layer = cls((height, width))
        layer.black, layer.colours = middles[0].clone(), (middles[1:] - middles[0]).T.contiguous()
        return layer

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[2:] != self.size:
            # Enlarging needs no filter, and not every device has the gradient of one.
            shrinks = any(now > wanted for now, wanted in zip(x.shape[2:], self.size, strict=True))
            x = nn.functional.interpolate(x, self.size, mode="bilinear", antialias=shrinks)
        x = x.expand(-1, 3, -1, -1)
        return nn.functional.conv2d(x, self.colours[:, :, None, None], self.black)
