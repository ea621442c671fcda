"""CI runs few of the benchmarks, so a name that leaves the package must show here."""

from importlib import import_module
from pathlib import Path

import pytest

PEERS = {"devito", "diffrax", "fipy", "jax", "kramersmoyal", "pde", "statsmodels"}
NAMES = sorted(path.stem for path in Path(__file__).parent.glob("*.py"))


@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith("test_")])
def test_a_script_imports_and_says_what_it_is_for(name):
    try:
        assert import_module(name).__doc__
    except ModuleNotFoundError as error:
        if error.name not in PEERS:
            raise
        pytest.skip(f"needs {error.name}, of the benchmarks extra")
