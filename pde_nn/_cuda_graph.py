"""Work recorded as CUDA graphs, with gaps for the functions that the host must run each time."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor

_recording: ContextVar["Recording | None"] = ContextVar("recording", default=None)


def outside_graph(transform: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """`transform(x)`. A recording calls it again at each replay, so it may plan on the host."""
    recording = _recording.get()
    return transform(x) if recording is None else recording.gap(transform, x)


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
        result = transform(x)
        if not isinstance(result, Tensor) or result.requires_grad:
            raise ValueError(
                "With cuda_graph=True, an augmentation or a prior must return a tensor that needs "
                "no gradient. Detach it, or omit cuda_graph."
            )
        result = result.clone()
        self._parts.append(lambda: result.copy_(transform(x)))
        self._open.enter_context(self._graph())
        return result

    @contextmanager
    def _graph(self) -> Iterator[None]:
        graph, draws = torch.cuda.CUDAGraph(), torch.get_rng_state()
        # Only this thread is held to a graph's rules, since a loader's may pin memory meanwhile.
        with torch.cuda.graph(graph, self._pool, self._stream, "thread_local"), _never_waiting():
            token = _recording.set(self)
            try:
                yield
            finally:
                _recording.reset(token)
        if not torch.equal(draws, torch.get_rng_state()):
            raise ValueError(
                "This model or method draws random numbers on the host, which cuda_graph=True "
                "would freeze. Omit it; or for vectors, fix the count with Continuous(steps=)."
            )
        graph.replay()  # capture runs nothing
        self._parts.append(graph.replay)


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
            "With cuda_graph=True, a step cannot read from the device. Give an SDELayer steps= and "
            "check_finite=False, or omit cuda_graph."
        )
        raise
    finally:
        torch.cuda.set_sync_debug_mode(before)
