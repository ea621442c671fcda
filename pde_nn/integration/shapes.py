"""Checks of the shapes that the user's functions return."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NoReturn

from torch import Tensor

from pde_nn.integration.state import Layout


def returned_parts(layout: Layout, call: str, value: Any) -> Sequence[Any]:
    count = len(layout.shapes)
    if layout.is_tuple and not (isinstance(value, tuple | list) and len(value) == count):
        refuse(layout, call, value, f"Return a tuple of {count}, one for each part of the state.")
    return layout.parts(value)


def broadcast_flat(layout: Layout, call: str, value: Any, remedy: str) -> Tensor:
    """`value` for each element of the flat state."""
    if layout.is_flat(value):
        return value
    parts = []
    for part, shape in zip(returned_parts(layout, call, value), layout.shapes, strict=True):
        if isinstance(part, Real):
            part = layout.scalar(float(part))
        if not isinstance(part, Tensor) or not broadcasts(part.shape, shape):
            refuse(layout, call, value, remedy)
        parts.append(part if part.shape == shape else part.expand(shape))
    return layout.flatten(parts)


def broadcasts(shape: Sequence[int], target: Sequence[int]) -> bool:
    return shape == target or (
        len(shape) <= len(target)
        and all(size in (1, full) for size, full in zip(shape[::-1], target[::-1], strict=False))
    )


def refuse(layout: Layout, call: str, value: object, remedy: str) -> NoReturn:
    state = ", ".join(str(shape) for shape in layout.shapes)
    raise ValueError(f"{call} returned {_describe(value)} for a state of shape {state}. {remedy}")


def _describe(value: object) -> str:
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of [{', '.join(_describe(part) for part in value)}]"
    return f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else type(value).__name__
