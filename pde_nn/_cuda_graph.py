"""Work recorded as CUDA graphs, with gaps for the functions that the host must run each time."""

import pickle
import random
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

import numpy as np
import torch
from torch import Tensor

_recording: ContextVar["Recording | None"] = ContextVar("recording", default=None)


def outside_graph(transform: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """`transform(x)`. A recording calls it again at each replay, so it may plan on the host."""
    recording = _recording.get()
    return transform(x) if recording is None else recording.gap(transform, x)


def is_recording() -> bool:
    return _recording.get() is not None


def frozen_error(fault: str, remedy: str) -> ValueError:
    return ValueError(f"{fault}, which a CUDA graph would freeze. Omit cuda_graph, or {remedy}.")


class Recording:
    """The work inside its block is done once. `replay` does it again, in the same memory."""

    def __init__(self, device: torch.device) -> None:
        self._parts: list[Callable[[], object]] = []
        self._pool, self._stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream(device)
        self._open = ExitStack()

    def __enter__(self) -> "Recording":
        self._open.enter_context(self._graph())
        return self

    def __exit__(self, *failure: object) -> None:
        self._open.__exit__(*failure)  # type: ignore[arg-type]

    def replay(self) -> None:
        for part in self._parts:
            part()

    def gap(self, transform: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        self._open.close()
        result = transform(x).clone()
        if result.requires_grad:
            raise frozen_error("An augmentation or a prior needs a gradient", "detach its result")
        self._parts.append(lambda: result.copy_(transform(x)))
        self._open.enter_context(self._graph())
        return result

    @contextmanager
    def _graph(self) -> Iterator[None]:
        graph, draws = torch.cuda.CUDAGraph(), _host_generators()
        # Only this thread is held to a graph's rules, since a loader's may pin memory meanwhile.
        with torch.cuda.graph(graph, self._pool, self._stream, "thread_local"), _never_waiting():
            token = _recording.set(self)
            try:
                yield
            finally:
                _recording.reset(token)
        if draws != _host_generators():
            raise frozen_error(
                "This model or method draws random numbers on the host",
                "give the model for vectors one count of steps: Continuous(steps=6), or --steps 6",
            )
        graph.replay()  # capture runs nothing
        self._parts.append(graph.replay)


def _host_generators() -> bytes:
    of_numpy = np.random.get_state()  # noqa: NPY002, since users' code draws from it
    return pickle.dumps((torch.get_rng_state().numpy(), of_numpy, random.getstate()))


@contextmanager
def _never_waiting() -> Iterator[None]:
    """torch refuses a wait before CUDA sees it, which would spoil the device for the process."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # that this mode is a prototype
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    except RuntimeError as error:
        error.add_note(
            "A CUDA graph cannot read from the device, or upload to it. Omit cuda_graph; or if an "
            "SDELayer reads, give it check_finite=False."
        )
        raise
    finally:
        torch.cuda.set_sync_debug_mode(before)
