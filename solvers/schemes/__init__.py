"""The schemes for the drift. To add one, write its file and name it in `SCHEMES`."""

from importlib import import_module

from ..arguments import check_name
from ..grid import Grid
from .base import Scheme

DEFAULT_SCHEME = "weno5"
# Each is "module:class", and is imported only when it is asked for.
SCHEMES = {
    "weno5": "weno:Weno5",
    "upwind": "upwind:Upwind",
    "central": "central:Central",
    "lax-wendroff": "lax_wendroff:LaxWendroff",
    "euler-central": "euler_central:EulerCentral",
}


def make_scheme(name: str, order: int | None, grid: Grid) -> Scheme:
    module, kind = SCHEMES[check_name("scheme", name, SCHEMES)].split(":")
    return getattr(import_module(f".{module}", __name__), kind)(order, grid)
