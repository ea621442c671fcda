"""Compiles kernels when they are first used, so that a torch solve never loads Numba."""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,  # unused, and slow to compile
}
_unregistered: list[Callable[..., Any]] = []
_lock = threading.Lock()


def inlined(function: Function) -> Function:
    """Lets kernels call `function`. To everything else it stays plain Python."""
    _unregistered.append(function)
    return function


@cache
def compiled(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """`kernel` as machine code, which is cached on disk."""
    from numba import extending, njit

    with _lock:
        while _unregistered:
            extending.register_jitable(forceinline=True, **_OPTIONS)(_unregistered.pop())
    try:
        return njit(kernel, cache=True, **_OPTIONS)
    except RuntimeError:  # there is no folder that the cache can be written to
        return njit(kernel, **_OPTIONS)
