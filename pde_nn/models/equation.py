"""The PDE that a trained network solves."""

from dataclasses import replace

from torch import nn

from pde_nn.models.plane import PlaneView
from pde_nn.solvers import Grid, Problem, TransportEquation, fewest_time_samples

# Time is checked within this many standard deviations of the training data's centre.
CHECKED_DEVIATIONS = 4


def as_equation(model: nn.Module) -> TransportEquation:
    """The transport equation of a continuous model with two features, in the data's coordinates.

    Its solution u(·, 0) has one field for each class: the probabilities that `predict`
    approaches as its paths and steps grow. Later changes to the model do not reach it. Its
    `time_samples` are enough to follow F and G to a thousandth of their largest values.
    """
    view = PlaneView(model, "as_equation")
    g = view.flow.noise.coefficient(view.g)
    equation = TransportEquation(
        view.drift,
        view.sigma if callable(g) else tuple(g * view.scale),
        terminal=view.terminal,
        labels=view.schema.classes,
    )
    # F and G are far dearer than a stencil, so the grid evaluates them as seldom as it can.
    radius = CHECKED_DEVIATIONS * view.scale
    across, up = zip(view.centre - radius, view.centre + radius, strict=True)
    around = Grid(across, up, 16)
    return replace(equation, time_samples=fewest_time_samples(Problem(equation, around), around))
