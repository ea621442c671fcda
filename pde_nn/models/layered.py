"""A user's module whose own `SDELayer`s are its places for diffusion."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from pde_nn._random import seeded
from pde_nn.data import Schema
from pde_nn.integration import SDELayer
from pde_nn.integration.layer import settings_of
from pde_nn.integration.problem import with_args
from pde_nn.integration.replay import if_kept
from pde_nn.models.inputs import evaluating, frozen
from pde_nn.models.layers import ends_of, recorded, sde_layers
from pde_nn.models.network import Change, Network, Trace, unchanged
from pde_nn.models.wrapped import Site, Wrapped, logits_of
from pde_nn.noise import NO_NOISE, Noise, as_noise

# G has little to learn, so coverage takes only so many of a pass's steps, at random.
COVERED_STEPS = 6

Visit = tuple[dict[str, Any], list[tuple[Tensor, Any]]]
"""One call of a layer: its settings, with its own `g`, and the time and state of each step."""


class Layered(Wrapped):
    """Learned noise is each layer's own `g`.

    Any other kind stands in for it among the layer's options, so that `plain` alone is the model
    that was trained.
    """

    def __init__(
        self, plain: nn.Module, sites: Sequence[Site] = (), schema: Schema | None = None
    ) -> None:
        super().__init__(plain, sites, schema)
        self.layers = tuple(layer for layer in sde_layers(plain) if layer.g is not None)
        g = self.layers[0].options.get("g")
        self.noise = as_noise(None if callable(g) else g)
        self.g_names: frozenset[str] = frozenset()
        """The parameters of `plain` that only its G uses."""

    @property
    def stage_count(self) -> int:
        return len(self.sites) + len(self.layers)

    def integrates(self) -> bool:
        return True

    @property
    def learned_parameters(self) -> list[nn.Parameter]:
        own = [p for name, p in self.plain.named_parameters() if name in self.g_names]
        return super().learned_parameters + (own if self.noise.learns else [])

    def set_sigma(self, sigma: Noise | float | None) -> None:
        Network.set_sigma(self, sigma)
        for layer in self.layers:
            layer.options.pop("g", None)
            if not self.noise.learns:
                layer.options["g"] = self.noise.coefficient(layer.g)  # type: ignore[arg-type]

    def find_diffusion_parameters(self, x: Tensor) -> None:
        """G may be any function, or share layers with F, so its gradients tell what is its own."""
        named = {name: p for name, p in self.plain.named_parameters() if p.requires_grad}

        def reached(values: list[Tensor]) -> set[str]:
            if not (sums := [value.sum() for value in values if value.requires_grad]):
                return set()
            found = torch.autograd.grad(sums, list(named.values()), allow_unused=True)
            return {name for name, each in zip(named, found, strict=True) if each is not None}

        with evaluating(self), seeded(0, x.device), torch.enable_grad():
            with self._visits() as visits:
                outputs = self(x, diffusion=False)
            sigmas = [
                _flat(settings["g"](t, _detached(h)))
                for settings, steps in visits
                for t, h in steps
                if callable(settings["g"])
            ]
            self.g_names = frozenset(reached(sigmas) - reached([outputs]))

    def walk(
        self, x: Tensor, diffusion: bool, trace: Trace, change: Change, solve: dict[str, Any]
    ) -> Tensor:
        def record(layer: SDELayer, call: dict[str, Any]) -> dict[str, Any]:
            settings, noise = settings_of(layer, call), self.noise if diffusion else NO_NOISE
            g = settings["g"] if noise.learns else noise.coefficient(settings["g"])
            if settings.get("checkpoint") and callable(g):
                # The backward pass calls it again, and must find the same parameters frozen.
                g = frozen([p for p in self.parameters() if not p.requires_grad])(g)
            if not g and settings.get("prior_drift"):
                # Without noise, any other prior has an infinite divergence.
                return recorded(settings["f"], None, trace) | solve | _still(settings["f"])
            return recorded(settings["f"], g, trace) | solve

        def changed(stage: int, _layer: nn.Module, inputs: Any, h: Any) -> Tensor:
            if not isinstance(h, Tensor) or (inputs and h.shape != inputs[0].shape):
                raise ValueError(
                    "This method changes a stage's output, but an SDELayer here returns several "
                    "times or parts. Choose one that acts on the input, such as 'mixup'."
                )
            return change(stage, h)

        if torch.compiler.is_compiling() and not self.sites and not solve:
            # Across a loop that is not unrolled, torch loses the second of two stores to a name.
            return self._without_hooks(x, {} if diffusion else {"g": 0.0, "unroll": True})
        with self._overriding(record), ExitStack() as hooks:
            for stage, layer in enumerate(self.layers, start=len(self.sites)):
                if change is not unchanged:
                    hooks.enter_context(layer.register_forward_hook(partial(changed, stage)))
            return super().walk(x, diffusion, trace, change, solve)

    def _without_hooks(self, x: Tensor, changes: dict[str, Any]) -> Tensor:
        """A compiler cannot follow a hook being added."""
        own = [layer.options for layer in self.layers]
        for layer in self.layers:
            layer.options = layer.options | changes
        try:
            return logits_of(self.plain(x))
        finally:
            for layer, options in zip(self.layers, own, strict=True):
                layer.options = options

    def stage_displacements(self, x: Tensor, moved: Tensor) -> list[tuple[Tensor, Tensor]]:
        with torch.no_grad(), self._visits() as visits:
            for start in (x, moved):
                self(start, diffusion=False)
        half = len(visits) // 2
        pairs = [
            _covered(settings, steps, targets)
            for (settings, steps), (_, targets) in zip(visits[:half], visits[half:], strict=True)
            if callable(settings["g"])
        ]
        return (self._at_sites(x, moved) if self.sites else []) + pairs

    def _at_sites(self, x: Tensor, moved: Tensor) -> list[tuple[Tensor, Tensor]]:
        states: dict[int, Tensor] = {}
        with torch.no_grad():
            self.trace(torch.cat([x, moved]), diffusion=False, change=states.setdefault)
        halves = (states[site].chunk(2) for site in range(len(self.sites)))
        return [(there - h, g(h)) for (h, there), g in zip(halves, self.diffusion, strict=True)]

    def options(self) -> dict[str, Any]:
        return super().options() | {"sde_layers": len(self.layers)}

    @contextmanager
    def _overriding(self, keywords: Callable[..., dict[str, Any]]) -> Iterator[None]:
        def hook(layer: Any, inputs: Any, call: dict[str, Any]) -> tuple[Any, Any]:
            return inputs, call | keywords(layer, call)

        with ExitStack() as hooks:
            for layer in self.layers:
                hooks.enter_context(layer.register_forward_pre_hook(hook, with_kwargs=True))
            yield

    @contextmanager
    def _visits(self) -> Iterator[list[Visit]]:
        visits: list[Visit] = []

        def visit(layer: SDELayer, call: dict[str, Any]) -> dict[str, Any]:
            settings: Any = settings_of(layer, call) | {"g": call.get("g", layer.g)}
            settings["g"] = with_args(settings["g"], settings.get("args", ()))
            visits.append((settings, steps := []))

            def f(t: Tensor, h: Any, *args: Any) -> Any:
                if_kept(lambda: steps.append((t, h)))
                return settings["f"](t, h, *args)

            return {"f": f}

        with self._overriding(visit):
            yield visits


def wrap(plain: nn.Module, sites: Sequence[Site] = (), schema: Schema | None = None) -> Wrapped:
    noisy = any(layer.g is not None for layer in sde_layers(plain))
    return (Layered if noisy else Wrapped)(plain, sites, schema)


def _still(f: Callable) -> dict[str, Any]:
    return {
        "g": lambda t, h, *_: tuple(0.0 for _ in h) if isinstance(h, tuple) else 0.0,
        "prior_drift": f,
    }


def _covered(settings: dict[str, Any], steps: list, targets: list) -> tuple[Tensor, Tensor]:
    """How far the second path lies from the first, and how far G carries over the whole span."""
    start, end = ends_of(settings)
    root = math.sqrt(abs(end - start))
    g, moves, sigmas = settings["g"], [], []
    for step in torch.randperm(len(steps), device="cpu")[:COVERED_STEPS].tolist():
        t, h = steps[step]
        # A layer that chooses its steps may have taken another count for the second path.
        _, target = targets[step * len(targets) // len(steps)]
        for here, there, sigma in zip(*map(_parts, (h, target, g(t, h))), strict=True):
            sigma = torch.as_tensor(sigma, device=here.device)
            sigma = sigma.norm(dim=-1) if settings.get("noise") == "general" else sigma.abs()
            moves.append(there - here)
            sigmas.append(sigma.expand_as(here))
    return _flat(tuple(moves)), root * _flat(tuple(sigmas))


def _parts(state: Any) -> tuple:
    return state if isinstance(state, tuple) else (state,)


def _flat(state: Any) -> Tensor:
    return torch.cat([torch.as_tensor(part).flatten() for part in _parts(state)])


def _detached(state: Any) -> Any:
    return tuple(part.detach() for part in state) if isinstance(state, tuple) else state.detach()
