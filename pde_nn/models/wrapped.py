"""Diffusion for a network that someone else wrote, attached through forward hooks."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from torch import Tensor, nn

from pde_nn.data import Schema
from pde_nn.models.network import Change, ResidualNetwork
from pde_nn.noise import NO_NOISE, Noise, as_noise


@dataclass(frozen=True)
class Site:
    """The output of a named layer, and which of its axes holds the features."""

    layer: str
    axis: int
    features: int


class _RelativeSigma(nn.Module):
    """σ for each element, as a learned share of the sample's root mean square.

    The share starts at 5% and stays under 50%, so a pretrained network survives whatever the
    scale of its features.
    """

    def __init__(self, site: Site) -> None:
        super().__init__()
        self.axis = site.axis
        width = min(max(site.features // 4, 16), 128)
        self.hidden, self.out = nn.Linear(site.features, width), nn.Linear(width, site.features)
        nn.init.zeros_(self.out.weight)
        nn.init.constant_(self.out.bias, -2.2)

    def forward(self, h: Tensor) -> Tensor:
        h = h.movedim(self.axis, -1)
        size = h.detach().square().mean(tuple(range(1, h.ndim)), keepdim=True).add(1e-12).sqrt()
        share = 0.5 * self.out(self.hidden(h / size).relu()).sigmoid()
        return (size * share).movedim(-1, self.axis)


class Wrapped(ResidualNetwork):
    """`plain` with noise after some of its layers. `plain` itself is left as it was written."""

    name = "wrapped"

    def __init__(
        self, plain: nn.Module, sites: Sequence[Site] = (), schema: Schema | None = None
    ) -> None:
        super().__init__(schema)
        self.plain, self.sites, self.training = plain, tuple(sites), plain.training

    @property
    def stage_count(self) -> int:
        return len(self.sites)

    def arrange_weights(self) -> None:
        """They stay as they are, since the common `h.view(n, -1)` fails on any other order."""

    def diffuse_images(self, sigma: Noise | float | None) -> None:
        self.set_sigma(sigma if self.stage_count else NO_NOISE)
        self.set_input_sigma(sigma)

    def set_sigma(self, sigma: Noise | float | None) -> None:
        if as_noise(sigma).is_on and not self.sites:
            raise ValueError(
                f"This {type(self.plain).__name__} has no place for diffusion. Wrap it with "
                "pde_nn.add_diffusion(model, after=[...], example=x), give it an SDELayer with a "
                "g, or use method='erm'."
            )
        super().set_sigma(sigma)

    def make_diffusion(self) -> list[nn.Module]:
        return [_RelativeSigma(site) for site in self.sites]

    def run(self, x: Tensor, visit: Change, at_stem: Change) -> Tensor:
        def guarded(stage: int, h: Tensor) -> Tensor:
            # The next layer may work in place, and `h` is kept in the trace.
            visited = visit(stage, h)
            return h.clone() if visited is h else visited

        with visiting(self.plain, [site.layer for site in self.sites], guarded):
            return logits_of(self.plain(x.contiguous()))

    def compilable_parts(self) -> list[nn.Module]:
        hooked = [self.plain.get_submodule(site.layer) for site in self.sites]
        inner = [child for layer in hooked for child in layer.children()]
        return [*inner, *self.diffusion] if hooked else [self.plain]

    def options(self) -> dict[str, Any]:
        return {"class": type(self.plain).__name__, "sites": [asdict(s) for s in self.sites]}


@contextmanager
def visiting(module: nn.Module, layers: Sequence[str], visit: Change) -> Iterator[None]:
    def hook(index: int, _layer: nn.Module, _inputs: object, output: Any) -> Any:
        if isinstance(output, Tensor):
            return visit(index, output)
        if type(output) in (tuple, list) and output and isinstance(output[0], Tensor):
            return type(output)([visit(index, output[0]), *output[1:]])
        raise ValueError(
            f"Layer {layers[index]!r} returns a {type(output).__name__}, not a tensor. "
            "Name a layer inside it."
        )

    with ExitStack() as hooks:
        for index, layer in enumerate(layers):
            handle = module.get_submodule(layer).register_forward_hook(partial(hook, index))
            hooks.callback(handle.remove)
        yield


def logits_of(output: Any) -> Tensor:
    if isinstance(output, Mapping):
        output = output.get("logits", output)
    logits = getattr(output, "logits", output)
    if not isinstance(logits, Tensor):
        raise ValueError(
            f"The model returned a {type(output).__name__}. It must return logits, or an object "
            "or a dict with `logits`."
        )
    return logits
