"""`integrate` as a layer."""

from typing import Any

from torch import nn

from pde_nn.integration.paths import integrate
from pde_nn.integration.state import Field


class SDELayer(nn.Module):
    """Carries its input along dh = f(t, h) dt + g(t, h) dW, from t = 0 to 1.

    Where `f`, `g` and `prior_drift` are modules, their parameters are the layer's. Keywords are
    those of `integrate`; any given to a call win over those given here, and so do `f=` and `g=`.
    Unlike dropout, the noise is part of the model and stays on under `eval()`: call with
    `diffusion=False` to leave it out. `integrator=` is a function to call in place of `integrate`.
    """

    def __init__(self, f: Field, g: Field | float | None = None, **options: Any) -> None:
        super().__init__()
        self.f, self.g, self.options = f, g, options
        for name, value in options.items():
            if isinstance(value, nn.Module | nn.Parameter):
                setattr(self, name, value)

    def forward(self, h: Any, *, diffusion: bool = True, **options: Any) -> Any:
        settings = settings_of(self, options | {"diffusion": diffusion})
        return settings.pop("integrator", integrate)(h0=h, **settings)

    def extra_repr(self) -> str:
        plain = (item for item in self.options.items() if item[0] not in self._modules)
        return ", ".join(f"{name}={value!r}" for name, value in plain)


def settings_of(layer: SDELayer, call: dict[str, Any]) -> dict[str, Any]:
    """What `integrate` gets in a call with these keywords, `f` and `g` among them."""
    given = {name: value for name, value in call.items() if name != "diffusion"}
    # Each of these two replaces the other.
    unset = {"steps": None, "dt": None} if given.keys() & {"steps", "dt"} else {}
    settings = {"f": layer.f, "g": layer.g} | layer.options | unset | given
    if not call.get("diffusion", True) and settings["g"] is not None:
        settings["g"] = 0.0
    return settings
