"""The explicit schemes, for teaching. To add one, write its class and name it in `SCHEMES`."""

from .base import Scheme
from .central import Central, EulerCentral
from .lax_wendroff import LaxWendroff
from .upwind import Upwind
from .weno import Weno5

SCHEMES: dict[str, type[Scheme]] = {
    kind.name: kind for kind in (Weno5, Upwind, Central, LaxWendroff, EulerCentral)
}
