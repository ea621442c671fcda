"""Compiles kernels when they are first used, so that a torch solve never loads Numba."""

import hashlib
import inspect
import pickle
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,  # unused, and slow to compile
}
_inlined: set[Callable[..., Any]] = set()
_registered: set[Callable[..., Any]] = set()
_lock = threading.Lock()


def inlined(function: Function) -> Function:
    """Lets kernels call `function`. To everything else it stays plain Python."""
    _inlined.add(function)
    return function


@cache
def compiled(kernel: Any) -> Callable[..., Any]:
    """`kernel` as machine code, which is cached on disk."""
    from numba import extending, njit

    with _lock:
        for function in _inlined - _registered:
            extending.register_jitable(forceinline=True, **_OPTIONS)(function)
            _registered.add(function)
    # Numba watches only the kernel's own file. It files the code under the function's name, so a
    # name that changes with everything else that is compiled in can never meet stale code.
    named = FunctionType(
        kernel.__code__, kernel.__globals__, None, kernel.__defaults__, kernel.__closure__
    )
    digest = hashlib.sha256(b"".join(_ingredients(kernel, set())) + repr(_OPTIONS).encode())
    named.__qualname__ = f"{kernel.__name__}_{digest.hexdigest()[:12]}"
    try:
        dispatcher = njit(named, cache=True, **_OPTIONS)
    except RuntimeError:  # there is no folder that the cache can be written to
        return njit(named, **_OPTIONS)
    _load_lightly(dispatcher)
    return dispatcher


def _ingredients(function: Any, seen: set[Any]) -> Iterator[bytes]:
    """The code of `function` and of all that it calls, and the constants that they read."""
    seen.add(function)
    codes = list(_nested(function.__code__))
    names = [name for code in codes for name in code.co_names]
    for code in codes:
        literals = [value for value in code.co_consts if not inspect.iscode(value)]
        yield code.co_code + repr((literals, code.co_names, function.__defaults__)).encode()
    found = [function.__globals__.get(name) for name in names]
    modules = [vars(value) for value in found if isinstance(value, ModuleType)]
    # A library's contents depend on what has been imported, and are not ours to watch.
    found += [module.get(name) for module in modules if module is not vars(np) for name in names]
    for value in found:
        if isinstance(value, int | float | str | tuple | np.generic | np.ndarray):
            yield pickle.dumps(value)
        elif inspect.isfunction(value) and value in _inlined and value not in seen:
            yield from _ingredients(value, seen)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _nested(inner)


def _load_lightly(dispatcher: Any) -> None:
    """Saves half a second in each process, for as long as Numba's internals allow.

    Before it reads its cache, Numba imports all that it can compile, SciPy's linear algebra
    included. Finished code needs only the memory allocator. Compiling imports the rest itself.
    """
    with suppress(AttributeError, ImportError):
        from numba.core.runtime import rtsys

        usual, bare = dispatcher._cache.load_overload, dispatcher._cache._load_overload

        def load(signature: Any, context: Any) -> Any:
            try:
                rtsys.initialize(context)
                return bare(signature, context)
            except Exception:  # the usual way either works, or raises what the user should see
                return usual(signature, context)

        dispatcher._cache.load_overload = load
