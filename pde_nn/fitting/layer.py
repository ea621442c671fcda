"""The layer that `fit_sde` returns."""

import inspect
import math
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from pde_nn._hardware import widest_float
from pde_nn.fitting.optimiser import assign, flattened
from pde_nn.fitting.polynomials import Noise
from pde_nn.fitting.series import Reading
from pde_nn.integration import SDELayer, integrate
from pde_nn.integration.calculus import ito_fields
from pde_nn.integration.layer import settings_of
from pde_nn.models.layers import ends_of

STEP = 0.05  # of the dynamics' own time
FEWEST_STEPS = 100


class FittedSDE(SDELayer):
    """An `SDELayer` whose default steps are short beside its dynamics, whatever the unit of time.

    It shares the F and G of its `model`. If it was fitted with inputs, a call takes `inputs=`:
    their values, or a function of t. By default they have their means.
    """

    measurement_noise: Tensor
    """The standard deviation of each observed coordinate's error."""
    standard_errors: dict[str, Tensor]
    """For each of your own parameters that is no network's weight, by name."""
    usual_inputs: Tensor
    box: Tensor  # the least and the greatest values that were observed
    hidden_moments: Tensor  # the mean and the deviation of each hidden coordinate
    draws: Tensor  # changes of the flattened parameters, as wide as the fit's uncertainty

    def __init__(
        self, model: SDELayer, observed: int, hidden: int = 0, inputs: int = 0,
        reading: Reading | None = None,
    ) -> None:  # fmt: skip
        super().__init__(model.f, model.g)
        self.options = dict(model.options)
        for name, part in [*model.named_parameters(recurse=False), *model.named_children()]:
            setattr(self, name, part)
        self.hidden, self.reading, self.standard_errors = hidden, reading or Reading(), {}
        self.fastest_rate = 0.0  # one over the shortest typical time of F and G
        sizes = {"measurement_noise": (observed,), "usual_inputs": (inputs,), "box": (2, observed)}
        for name, shape in (sizes | {"hidden_moments": (2, hidden), "draws": (0, 0)}).items():
            self.register_buffer(name, torch.zeros(shape, dtype=torch.float64))

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The coordinates' names, if the data had any."""
        return self.reading.columns

    def forward(self, h: Any, *, diffusion: bool = True, inputs: Any = None, **options: Any) -> Any:
        h, options = torch.as_tensor(h), settings_of(self, options)
        if self.fastest_rate and not any(map(options.get, ("steps", "dt", "rtol", "atol"))):
            start, end = ends_of(options | ({"times": None} if "span" in options else {}))
            options["steps"] = max(self.steps_over(abs(end - start)), FEWEST_STEPS)
        low, high = self.box.cpu()
        if (
            h.is_floating_point()
            and (high.abs() * torch.finfo(h.dtype).eps > (high - low) / 1e4).any()
        ):
            warnings.warn(
                f"{h.dtype} blurs the steps of states between {low.tolist()} and {high.tolist()}. "
                "Give the state in float64.",
                stacklevel=4,
            )
        if (low > 0).any():
            options.setdefault(
                "integrator", partial(_reflected, nn.functional.pad(low > 0, (0, self.hidden)))
            )
        if len(self.usual_inputs):
            options |= self._driven(options, options.pop("args", [inputs])[0])
        if isinstance(self.g, Noise) and self.g.mixing.any() and callable(options["g"]):
            options |= {"g": partial(_mixed, options["g"], self.g.factor), "noise": "general"}
        return super().forward(h, diffusion=diffusion, **options)

    def placed(self, device: torch.device) -> "FittedSDE":
        """Moved there, in the widest precision that it has for what is not the user's."""
        dtype = widest_float(device)
        for name, buffer in list(self.named_buffers(recurse=False)):
            setattr(self, name, buffer.to(dtype))
        return self.to(device, dtype if isinstance(self.g, Noise) else None)

    def steps_over(self, duration: float) -> int:
        return math.ceil(duration * self.fastest_rate / STEP)

    def covariance(self, t: Any, h: Any) -> Tensor:
        """GGᵀ, as (..., d, d)."""
        sigma = self.fields(torch.as_tensor(t), h := torch.as_tensor(h))[1]
        if sigma.ndim == h.ndim:
            mixing = self.g.factor if isinstance(self.g, Noise) else torch.eye(h.shape[-1])
            sigma = sigma[..., None] * mixing.to(sigma)
        return sigma @ sigma.mT

    def fields(self, t: Tensor, h: Tensor, inputs: Any = None) -> tuple[Tensor, Tensor]:
        """Itô's F, shaped as `h`; and G, shaped so too, or with a last axis of Brownian motions."""
        settings = settings_of(self, {})
        settings |= self._driven(settings, inputs) if len(self.usual_inputs) else {}
        f, g = ito_fields(settings)
        drift, sigma = (
            torch.as_tensor(
                value, dtype=h.dtype if h.is_floating_point() else None, device=h.device
            )
            for value in (f(t, h), g(t, h) if callable(g) else g or 0.0)
        )
        is_matrix = settings.get("noise") == "general" and callable(g)
        return drift.expand(h.shape), sigma.expand(*h.shape, *[-1] * is_matrix)

    def plausible(self) -> Iterator[None]:
        """Gives the parameters each of the `draws` in turn, or just their own values."""
        parameters = list(self.parameters())
        fitted = flattened(parameters)
        try:
            for draw in self.draws if len(self.draws) else [torch.zeros(1)]:
                assign(parameters, fitted + flattened([draw]))
                yield
        finally:
            assign(parameters, fitted)

    def _driven(self, settings: dict[str, Any], inputs: Any) -> dict[str, Any]:
        """F as a function of t and h; and G too, if it takes inputs."""

        def call(field: Callable[..., Tensor], t: Tensor, h: Tensor) -> Tensor:
            u = self.usual_inputs if inputs is None else inputs(t) if callable(inputs) else inputs
            shape = *h.shape[:-1], len(self.usual_inputs)
            if (u := torch.as_tensor(u).to(h)).ndim and u.shape[-1] != shape[-1]:
                raise ValueError(
                    f"inputs has shape {tuple(u.shape)}. Give the {shape[-1]} value(s) that hold "
                    "throughout, or a function of t. To go on from a record, use sample."
                )
            return field(t, h, u.expand(shape))

        g: Any = getattr(self.g, "forward", self.g)
        takes = callable(settings["g"]) and len(inspect.signature(g).parameters) > 2
        return {name: partial(call, settings[name]) for name in ("fg" if takes else "f")}


def _mixed(g: Callable[..., Tensor], factor: Tensor, t: Tensor, h: Tensor) -> Tensor:
    return g(t, h)[..., None] * factor.to(h)


def _reflected(positive: Tensor, h0: Tensor, **settings: Any) -> Any:
    """`integrate`, with a mirror at zero for the `positive` coordinates, which a step may pass."""
    mirrored = positive.to(h0.device) & (h0 > 0)

    def folded(h: Tensor) -> Tensor:
        return h.abs().where(mirrored, h)

    def unfolded(name: str, field: Any) -> Callable[..., Tensor]:
        def at(t: Tensor, h: Tensor, *args: Any) -> Tensor:
            value = field(t, folded(h), *args) if callable(field) else field
            sign = 1 - 2 * (mirrored & (h < 0)).to(h)
            is_matrix = name == "g" and settings.get("noise") == "general"
            return value if name == "until" else value * (sign[..., None] if is_matrix else sign)

        return at

    names = [name for name in ("f", "g", "prior_drift", "until") if callable(settings.get(name))]
    settings |= {name: unfolded(name, settings[name]) for name in names}
    found = integrate(h0=h0, **settings)
    return (folded(found[0]), *found[1:]) if isinstance(found, tuple) else folded(found)
