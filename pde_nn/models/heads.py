"""The kinds of head for vectors, each built from the state's size, a width, a depth and outputs."""

from collections.abc import Callable

from torch import Tensor, nn

from pde_nn.models.fields import Waves, dense_layers

LINEAR_GAIN = 2.0


class LinearHead(nn.Linear):
    """Its gain lets Adam reach confident logits from states that F's bound keeps small."""

    def forward(self, h: Tensor) -> Tensor:
        return LINEAR_GAIN * super().forward(h)


def _linear_head(size: int, width: int, depth: int, outputs: int) -> nn.Module:
    return LinearHead(size, outputs)


def _mlp_head(size: int, width: int, depth: int, outputs: int) -> nn.Module:
    return nn.Sequential(*dense_layers(size, width, depth, outputs))


def _sine_head(size: int, width: int, depth: int, outputs: int) -> nn.Module:
    waves = Waves(size, width, amplitude=0.3)
    return nn.Sequential(waves, *dense_layers(waves.out_features, width, depth, outputs))


HEADS: dict[str, Callable[[int, int, int, int], nn.Module]] = {
    "linear": _linear_head,
    "mlp": _mlp_head,
    "sine": _sine_head,
}
