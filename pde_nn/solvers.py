"""Makes the sibling folder `solvers/` importable as `pde_nn.solvers` in a checkout.

In a wheel the folder is installed beside this file, and the package wins over the module.
"""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from solvers import *  # noqa: F403
else:
    _folder = Path(__file__).resolve().parent.parent / "solvers"
    _spec = spec_from_file_location(
        __name__, _folder / "__init__.py", submodule_search_locations=[str(_folder)]
    )
    sys.modules[__name__] = module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules[__name__])
