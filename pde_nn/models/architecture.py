"""The shape of the continuous model for vectors, as its user chooses it."""

from dataclasses import dataclass, replace

from pde_nn.data import Schema
from pde_nn.models.heads import HEADS
from pde_nn.models.transport_flow import TransportFlow, usual_motion
from pde_nn.solvers import check_count, check_name, check_number

MAX_WIDTH, MAX_DEPTH, MAX_TRAINING_STEPS, MAX_SPEED = 4096, 16, 1000, 100
USUAL_EXTRA = 8


@dataclass(frozen=True, kw_only=True)
class Continuous:
    """The shape of a continuous model for vectors. Give it to `train` as `model`.

    Attributes:
        head: `"linear"`, which leaves all the work to F; `"mlp"`, a plain network; or `"sine"`, a
            network on sine features.
        extra: Coordinates added to the state, which start at 0. With 0, the flow keeps to the
            input's own space. By default, under a linear head, one or two features gain one only
            if they fit better so, and more features gain eight. With several targets, it is
            two for each if that is more. The other heads need none.
        width: The units in each hidden layer of F and of the head.
        depth: The hidden layers of F, and of the head unless it is linear.
        steps: The steps in training and in prediction. By default training takes about 3, or
            6 where F must fold the input's own space, and prediction as many as it proves to need.
        speed_limit: The bound on each component of F, in units of the state. By default it is 3,
            or 5 where F must fold; 0 leaves diffusion alone.
    """

    head: str = "linear"
    extra: int | None = None
    width: int = 64
    depth: int = 2
    steps: int | None = None
    speed_limit: float | None = None

    def __post_init__(self) -> None:
        check_name("head", self.head, HEADS)
        check_count("width", self.width, most=MAX_WIDTH)
        check_count("depth", self.depth, most=MAX_DEPTH)
        if self.extra is not None:
            check_count("extra", self.extra, 0, MAX_WIDTH)
        if self.steps is not None:
            check_count("steps", self.steps, most=MAX_TRAINING_STEPS)
        if self.speed_limit is not None:
            check_number("speed_limit", self.speed_limit, most=MAX_SPEED)

    def _candidates(self, schema: Schema) -> list["Continuous"]:
        """The shapes that this one leaves open, the simplest first."""
        return [replace(self, extra=extra) for extra in self._extras(schema)]

    def _extras(self, schema: Schema) -> list[int]:
        if self.extra is not None or self.head != "linear":
            return [int(self.extra or 0)]
        # A linear head needs room for each target's mean and deviation.
        room = 2 * len(schema.targets) if len(schema.targets) > 1 else 1
        return [0, room] if schema.shape in ((1,), (2,)) else [max(USUAL_EXTRA, room)]

    def _build(self, schema: Schema) -> TransportFlow:
        if len(schema.shape) != 1:
            raise ValueError(
                "The head, extra, width, depth, steps and speed limit shape the model for vectors, "
                f"but these samples are images of shape {schema.shape}. Leave them out, and give "
                "model='continuous'."
            )
        extra = self._extras(schema)[0]
        usual = usual_motion(self.head, extra)
        return TransportFlow(
            schema,
            head=self.head,
            extra=extra,
            width=int(self.width),
            depth=int(self.depth),
            speed_limit=float(usual.speed_limit if self.speed_limit is None else self.speed_limit),
            training_steps=usual.training_steps if self.steps is None else (int(self.steps),),
            steps=int(self.steps or usual.steps),
        )
