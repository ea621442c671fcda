"""Linear operators as the weights of each cell's neighbours, with enough algebra to build them."""

from collections import defaultdict
from collections.abc import Iterable
from operator import add

from ..arrays import Array, ahead, like

Offset = tuple[int, ...]


def shifted(values: Array, offset: Offset) -> Array:
    """Each cell's neighbour at `offset`. Every axis wraps round."""
    for axis, cells in enumerate(offset, -len(offset)):
        values = ahead(values, cells, axis)
    return values


def unit(axis: int, cells: int, ndim: int) -> Offset:
    return tuple(cells * (k == axis % ndim) for k in range(ndim))


class Stencil:
    """(A u)[i] = Σ weights[k][i] × u[i + k]. A weight that would reach past a wall must be 0."""

    def __init__(self, terms: Iterable[tuple[Offset, Array]] = ()) -> None:
        self.weights: dict[Offset, Array] = defaultdict(float)
        for offset, weight in terms:
            self.weights[offset] = self.weights[offset] + weight

    def __add__(self, other: "Stencil") -> "Stencil":
        return Stencil([*self.weights.items(), *other.weights.items()])

    def __matmul__(self, other: "Stencil") -> "Stencil":
        return Stencil(
            (tuple(map(add, first, second)), outer * shifted(inner, first))
            for first, outer in self.weights.items()
            for second, inner in other.weights.items()
        )

    def times(self, factor: Array) -> "Stencil":
        """Each cell's row, times its own factor."""
        return Stencil((offset, factor * weight) for offset, weight in self.weights.items())

    def like(self, template: Array) -> "Stencil":
        return Stencil((offset, like(w, template)) for offset, w in self.weights.items())

    def transposed(self) -> "Stencil":
        opposite = {k: tuple(-cells for cells in k) for k in self.weights}
        return Stencil((opposite[k], shifted(w, opposite[k])) for k, w in self.weights.items())
