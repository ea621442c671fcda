"""What each suite trains, and how it scores the runs.

The small suites give every method 60 views of each image: 60 epochs of one, 30 of two, or 20 of
three. CIFAR-10's training images 45,000 to 49,999 are the validation split. RSE's input noise is
0.1, since with its authors' 0.4 one pass scores 61% there, against 76%.

The authors' ERM for PACS has a rate of 0.02 and the AugMix of their PDE+, and so has `erm` in the
`pacs` suite. Elsewhere it only crops and flips.
"""

from dataclasses import dataclass, field, replace

from pde_nn import augment, methods
from pde_nn.methods.base import transformed
from pde_nn.methods.catalogue import METHODS
from pde_nn.noise.input_diffusion import Amplitude

BASELINES = (
    *("gaussian", "mixup", "autoaugment", "augmix", "nfm", "pgd-linf", "pgd-l2", "rlat"),
    *("rlat-augmix", "enresnet", "rse", "deepaugment", "gradreg", "augmix-jsd"),
)
OURS = ("pde+", "pde+control", "pde+fixed")
PUBLISHED = ("erm", "pde+paper-control", "pde+paper")
GUIDED = "pde+paper-guided"
# Each source's guide, round the circle that starts with the pair in the authors' script.
GUIDES = {
    "art_painting": "cartoon",
    "cartoon": "photo",
    "photo": "sketch",
    "sketch": "art_painting",
}
# For the analysis of constant against learned σ. The control stands for σ = 0.
FIXED = {f"pde+paper-fixed{s:g}": methods.PDEPlusPaper(sigma=s) for s in (0.1, 0.3, 0.9)}


@dataclass(frozen=True, kw_only=True)
class Without(methods.PDEPlus):
    """`pde+` with one part of its noise, "gain" or "grain", left out."""

    part: str

    def prepare(self, model):
        super().prepare(model)
        model.set_input_sigma(None, replace(Amplitude(), **{self.part: 0.0}))


@dataclass(frozen=True, kw_only=True)
class AtInputOnly(methods.PDEPlus):
    """`pde+` with no noise inside the flow."""

    def prepare(self, model):
        model.set_input_sigma(self.sigma)


@dataclass(frozen=True, kw_only=True)
class ERMWithAugMix(methods.ERM):
    """The authors' ERM for PACS, which sees the same AugMix as their PDE+."""

    def view(self, x):
        mix = augment.AugMix(severity=10, width=10, all_operations=True)
        return transformed("augment", mix, super().view(x))


ABLATIONS = {f"pde+no-{part}": Without(part=part) for part in ("gain", "grain")}
CONTINUOUS = {f"continuous-{name}": METHODS[name] for name in ("pde+", "pde+control")} | {
    "continuous-pde+input-only": AtInputOnly()
}
VARIANTS = FIXED | CONTINUOUS | ABLATIONS


@dataclass(frozen=True)
class Suite:
    data: str
    model: str
    seeds: dict[str, int]
    """How many seeds each method gets."""
    views: int | None = None
    """Of each training image, whatever the method. None takes `equal_epochs`."""
    equal_epochs: int = 200
    training_images: int | None = None
    corruptions: str = "generated"
    corrupted_images: int | None = None
    in_full: tuple[str, ...] = ()
    """Methods that are also scored on the corruptions of every test image."""
    changed: dict[str, methods.Method] = field(default_factory=dict)
    """Methods whose settings differ from those of their name."""
    rates: dict[str, float] = field(default_factory=dict)
    """Methods whose learning rate differs from the model's usual one."""
    rehearsal: bool = False

    def known(self):
        return [*METHODS, *VARIANTS, *([GUIDED] if self.data == "pacs" else [])]

    def method(self, name):
        return (METHODS | VARIANTS | self.changed)[name]

    def model_for(self, name):
        return "continuous" if name in CONTINUOUS else self.model

    def epochs(self, method):
        if self.rehearsal:
            return 2
        if self.views is None:
            return self.equal_epochs
        if getattr(method, "consistency", 0):
            return self.views // 3
        return self.views // (2 if isinstance(method, methods.PDEPlusPaper) else 1)

    def jobs(self):
        """Every method's first seed, and then the further seeds."""
        rounds = range(max(self.seeds.values()))
        return [(name, seed) for seed in rounds for name, n in self.seeds.items() if seed < n]


TABLE = dict.fromkeys(OURS + PUBLISHED, 3) | dict.fromkeys(BASELINES, 1)
# These draw on the host only to augment, so a GPU can replay their steps.
REPLAYED = (*OURS, *PUBLISHED, *FIXED)
WITH_CONTROLS = (*PUBLISHED, "pde+control", "pde+")
HEADLINE = ("erm", "pde+control", "pde+")
# No setting was chosen on these sets.
BLIND = {
    f"{data}-small": Suite(
        data,
        "resnet-small",
        dict.fromkeys(HEADLINE, 2) | {"pde+paper": 1},
        views=60,
        training_images=10_000,
        corrupted_images=2000,
    )
    for data in ("cifar100", "tiny-imagenet")
}
SUITES = {
    "cifar10-small": Suite(
        "cifar10",
        "resnet-small",
        TABLE
        | dict.fromkeys(FIXED, 1)
        | dict.fromkeys(CONTINUOUS, 2)
        | dict.fromkeys([*ABLATIONS, "rlat-augmix"], 3)
        | dict.fromkeys(HEADLINE, 5),
        views=60,
        training_images=10_000,
        corrupted_images=2000,
        in_full=HEADLINE,
        changed={
            "enresnet": methods.EnResNet(networks=2),
            "rse": methods.RSE(input_sigma=0.1, passes=10),
        },
    ),
    **BLIND,
    "pacs-small": Suite(
        "pacs",
        "resnet-small",
        dict.fromkeys(OURS, 3) | dict.fromkeys(PUBLISHED, 1),
        views=60,
    ),
    "cifar10-short": Suite(
        "cifar10",
        "resnet18",
        dict.fromkeys(WITH_CONTROLS, 1),
        equal_epochs=70,
        corrupted_images=1000,
        in_full=WITH_CONTROLS,
    ),
    "cifar10": Suite(
        "cifar10", "resnet18", TABLE | dict.fromkeys(FIXED, 1), corruptions="cifar10-c"
    ),
    "cifar100": Suite("cifar100", "resnet18", TABLE, corruptions="cifar100-c"),
    "tiny-imagenet": Suite("tiny-imagenet", "resnet18", TABLE, corruptions="tiny-imagenet-c"),
    "pacs": Suite(
        "pacs",
        "resnet18",
        TABLE | {GUIDED: 3},
        changed={"erm": ERMWithAugMix()},
        rates={"erm": 0.02},
    ),
}
