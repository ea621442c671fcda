"""The schemes for the drift. To add one, write its file and name it in `SCHEMES`."""

from pkgutil import resolve_name

from ..arguments import check_name
from ..grid import Grid
from .base import Scheme

DEFAULT_SCHEME = "weno5"
# Each is "module:class", and is imported only when it is asked for.
SCHEMES = {
    "weno5": "weno:Weno5",
    "upwind": "upwind:Upwind",
    "central": "central:Central",
}


def make_scheme(name: str, order: int | None, grid: Grid) -> Scheme:
    return resolve_name(f"{__name__}.{SCHEMES[check_name('scheme', name, SCHEMES)]}")(order, grid)
