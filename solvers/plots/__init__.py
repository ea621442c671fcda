"""Pictures of solutions. Its modules load Matplotlib, so they are imported only to draw."""

from collections.abc import Sequence

from ..arguments import check_name, require

# The last is for a sweep alone.
PLOTS = ("field", "contour", "surface", "streamlines", "sigma", "spectrum", "smoothness")
_OF_A_PLANE = ("contour", "surface", "streamlines")


def check_plot(what: str, kind: str, ndim: int, known: Sequence[str] = PLOTS) -> None:
    check_name(what, kind, known)
    others = ", ".join(each for each in known if each not in _OF_A_PLANE)
    remedy = f"It needs a plane, and this grid is a line. Choose from: {others}."
    require(ndim > 1 or kind not in _OF_A_PLANE, what, kind, remedy)
