"""A model of one or two features taken apart: a rescaling, one `SDELayer`, and a head."""

import copy
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pde_nn._random import seeded
from pde_nn.integration.calculus import ito_fields
from pde_nn.integration.timeline import DEFAULT_STEPS
from pde_nn.models.catalogue import as_network
from pde_nn.models.layers import ends_of, sde_layers
from pde_nn.models.scaling import Standardise
from pde_nn.models.vector_flow import VectorFlow

PROBES = 16
NOT_ON_A_GRID = ("times", "jumps", "return_path", "prior_drift", "until")


class Refusal(ValueError):
    """The model is no equation on a grid."""


class WrongWidth(Refusal):
    """It may be one with another number of features."""


class _NoTime:
    """A stand-in for t on which any use fails."""

    def _fail(self, *_: Any) -> Any:
        raise TypeError("t is used")

    __eq__ = __ne__ = __bool__ = __hash__ = __repr__ = _fail


class Flow:
    """It works on a copy, and finds the parts by running it, so any arrangement of them will do.

    The layer's state is `scaling(x)`, and then `extra` coordinates that start at 0.
    """

    def __init__(self, model: nn.Module, caller: str, features: int = 2, state: str = "2D") -> None:
        """`state` words what the caller can take."""
        self._refusal = f"{caller} needs a model with a {state} state in one SDELayer, and this "
        self.features = features
        network = as_network(model)
        shape, layers = network.schema and network.schema.shape, sde_layers(network)
        if shape and len(shape) == 3:
            raise self._refuse(f"is the image model {network.name!r}")
        if shape and shape != (features,):
            raise self._refuse(f"has {shape[0]} feature(s)", WrongWidth)
        if len(layers) != 1:
            kind = type(getattr(model, "plain", model)).__name__
            raise self._refuse(f"is a {kind} with {len(layers) or 'none'}")
        if getattr(network, "sites", ()) and network.noise.is_on:
            raise self._refuse("has noise outside it, from add_diffusion")

        self.network = copy.deepcopy(network).eval().requires_grad_(False)
        values = chain(self.network.parameters(), self.network.buffers())
        self._like = next((v for v in values if v.is_floating_point()), torch.empty(0))
        sde_layers(self.network)[0].options["integrator"] = self._stand_in
        self._calls: list[tuple[Any, dict[str, Any]]] = []
        self._end: Tensor | None = None
        try:
            with seeded(0, self._like.device):
                self._take_apart()
        except (RuntimeError, IndexError, ValueError) as error:
            if isinstance(error, Refusal):
                raise
            count = ("one feature", "two features")[features - 1]
            raise self._refuse(f"fails on {count} ({error})", WrongWidth) from error

    def tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values).to(self._like)

    def head(self, h: Tensor) -> Tensor:
        """The model's answer where a path ends at `h`."""
        return self.network.task.answer(self._run(self._origin.expand(len(h), -1), h))

    def state_at(self, points: np.ndarray) -> Tensor:
        """Added coordinates that the (n, coordinates) points leave out are 0."""
        features, added = torch.tensor(points).tensor_split([self.features], dim=1)
        state = self.tensor(torch.cat([self.scaling(features), added], dim=1))
        return nn.functional.pad(state, (0, self.extra - added.shape[1]))

    def ignores_time(self, field: Any) -> bool:
        """Whether F or G never looks at t. Its values at a few times could hide a pulse."""
        h = self.tensor(torch.linspace(-3, 3, PROBES * (self.features + self.extra)))
        h = h.reshape(PROBES, -1)
        try:
            timeless = self.tensor(field(_NoTime(), h))
        except Exception:  # a use of t can raise anything
            return False
        times = self.tensor(np.linspace(self.start, self.end, 4))
        return all(
            torch.allclose(self.tensor(field(t, h)), timeless, equal_nan=True) for t in times
        )

    def _stand_in(self, h0: Any, **settings: Any) -> Any:
        self._calls.append((h0, settings))
        return h0 if self._end is None else self._end

    def _run(self, x: Tensor, end: Tensor | None = None) -> Tensor:
        self._calls, self._end = [], end
        return self.network(x, diffusion=True)

    def _start(self, x: Tensor) -> Tensor:
        self._run(x)
        if len(self._calls) != 1:
            raise self._refuse(f"runs its layer {len(self._calls)} times")
        if getattr(h := self._calls[0][0], "shape", None) != x.shape:
            found = f"shape {tuple(h.shape[1:])}" if isinstance(h, Tensor) else "several parts"
            raise self._refuse(f"has a state of {found}", WrongWidth)
        return h

    def _take_apart(self) -> None:
        built_in = self.network if isinstance(self.network, VectorFlow) else None
        scaling = copy.deepcopy(built_in.scaling) if built_in else self._find_scaling()
        self.scaling, self.extra = scaling.cpu().double(), built_in.extra if built_in else 0
        self._origin = self.tensor(self.scaling.inverse(torch.zeros(1, self.features)))
        # With a method named, a built-in model hands its layer F and G as they are.
        self.network(self._origin, diffusion=True, **{"method": "euler"} if built_in else {})
        self._read(self._settings())
        if not built_in:
            self._check_parts()

    def _find_scaling(self) -> Standardise:
        with torch.enable_grad():
            x = self.tensor(torch.zeros(1, self.features)).requires_grad_()
            h = self._start(x)
            (slope,) = torch.autograd.grad(h.sum(), x) if h.requires_grad else (0 * x.detach(),)
        scale = 1 / slope.cpu().double()
        near = self.tensor(-h.detach().cpu() * scale)
        # Found from nearby, without the rounding of a large offset.
        centre = near.cpu() - self._start(near).cpu() * scale
        scaling = Standardise(self.features)
        scaling.centre, scaling.scale = centre[0], scale[0]
        return scaling

    def _settings(self) -> dict[str, Any]:
        return self._calls[-1][1]

    def _fields(self, x: Tensor, h: Tensor) -> list[Tensor]:
        """F and G at `h`, as the model hands them to its layer for the input `x`."""
        self._run(x)
        fields = [each for each in ito_fields(self._settings()) if callable(each)]
        return [self.tensor(field(self.tensor(self.start), h)) for field in fields]

    def _read(self, settings: dict[str, Any]) -> None:
        self.f, g = ito_fields(settings)
        self.g = g or 0.0
        self.start, self.end = ends_of(settings)
        self.steps = settings.get("steps") or DEFAULT_STEPS
        self.has_matrix_noise = callable(self.g) and settings.get("noise") == "general"
        for option in NOT_ON_A_GRID:
            if settings.get(option) is not None and settings[option] is not False:
                raise self._refuse(f"calls it with {option}=")
        if self.end < self.start:
            raise self._refuse("runs backward in time")

    def _check_parts(self) -> None:
        h = 2 * torch.randn(PROBES, self.features, dtype=torch.float64)
        x = self.tensor(self.scaling.inverse(h))
        expected = self.scaling(x.cpu().double())
        if not torch.allclose(self._start(x), self.tensor(expected), atol=0.01):
            raise self._refuse("does more than rescale each feature before it")
        ends = self.tensor(h)
        if not torch.allclose(self._run(x, ends), self._run(x.flip(0), ends), atol=1e-5):
            raise self._refuse("has a head that sees the input too, or is random")
        if not all(map(torch.allclose, self._fields(x, ends), self._fields(x.flip(0), ends))):
            raise self._refuse("has an F or G that sees the input too, or is random; try eval()")
        for name, field in zip("FG", self._fields(x, ends), strict=False):
            shape = field.shape[:-1] if name == "G" and self.has_matrix_noise else field.shape
            if shape and shape[-1] not in (1, self.features):
                raise self._refuse(f"has {shape[-1]} components in {name}", WrongWidth)

    def _refuse(self, fault: str, kind: type[Refusal] = Refusal) -> ValueError:
        return kind(
            f"{self._refusal}{fault}. Give one such as model='continuous' on two features, or "
            "Sequential(SDELayer(f, g), head); or use predict, which solves any model's equation "
            "along paths."
        )
