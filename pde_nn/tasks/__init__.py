"""What a model's outputs mean: their loss, the answer made of them, and its metrics."""

from pde_nn.data import Schema
from pde_nn.tasks.base import Task
from pde_nn.tasks.classification import Classification
from pde_nn.tasks.regression import Regression

TASKS: tuple[type[Task], ...] = (Classification, Regression)


def task_of(schema: Schema | None) -> Task:
    """The first task that suits. A user's untrained module has no schema."""
    return next(task for task in TASKS if task.suits(schema))(schema)
