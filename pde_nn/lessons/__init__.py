"""What the course's notebooks import: figures, sliders, and the checks of exercises."""

from pde_nn.lessons.checks import check, check_function
from pde_nn.lessons.exercises import check_exercise
from pde_nn.lessons.figures import panels, show_field, show_points
from pde_nn.lessons.sliders import Slider

__all__ = [
    "Slider",
    "check",
    "check_exercise",
    "check_function",
    "panels",
    "show_field",
    "show_points",
]
