import importlib
import subprocess
import sys

import pytest
from pde_nn.solvers.backends.jit import compiled

FILES = {
    "outer": "import middle\ndef kernel(x):\n    return middle.helper(x)\n",
    "middle": (
        "from pde_nn.solvers.backends.jit import inlined\nfrom inner import FACTOR, shifted\n"
        "@inlined\ndef helper(x):\n    return FACTOR * shifted(x)\n"
    ),
    "inner": (
        "from pde_nn.solvers.backends.jit import inlined\nFACTOR = {}\n"
        "@inlined\ndef shifted(x):\n    return x + {}\n"
    ),
}


@pytest.fixture
def run_kernel(tmp_path, monkeypatch):
    """Imports a kernel afresh, with a factor and a shift that are set two files away from it."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(factor, shift):
        for name, text in FILES.items():
            if name == "inner" or not (tmp_path / f"{name}.py").exists():
                (tmp_path / f"{name}.py").write_text(text.format(factor, shift))
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        kernel = compiled(importlib.import_module("outer").kernel)
        return kernel(1.0), bool(kernel.stats.cache_hits)

    yield run
    for name in FILES:
        sys.modules.pop(name, None)


def test_the_cache_is_used_until_something_that_a_kernel_calls_is_changed(run_kernel):
    assert run_kernel(2, 1) == (4, False)
    assert run_kernel(2, 1) == (4, True)
    assert run_kernel(2, 5) == (12, False)
    assert run_kernel(3, 5) == (18, False)


def test_a_new_process_loads_cached_kernels_without_the_compilers_imports():
    solve = """
import sys, pde_nn
equation = pde_nn.TransportEquation((1, 0), 2, terminal="x")
pde_nn.solve(equation, pde_nn.Grid((0, 1), (0, 1), 8, 0), "weno5")
"""
    script = solve + "sys.exit('numba.np.linalg' in sys.modules)"
    # The first run may have to fill the cache.
    assert any(subprocess.run([sys.executable, "-c", script]).returncode == 0 for _ in range(2))
