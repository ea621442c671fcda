"""Methods by name."""

from pde_nn.methods.base import ERM, Method
from pde_nn.methods.baselines.adversarial import PGD, RLAT, GradReg, RLATAugMix
from pde_nn.methods.baselines.augmented import AugMix, AutoAugment, Noise2Net
from pde_nn.methods.baselines.mixing import NFM, Mixup
from pde_nn.methods.baselines.noise import RSE, EnResNet, GaussianNoise
from pde_nn.methods.guided import PDEPlusGuided
from pde_nn.methods.paper import PDEPlusPaper
from pde_nn.methods.pde_plus import PDEPlus
from pde_nn.solvers import check_name

METHODS: dict[str, Method] = {
    "pde+": PDEPlus(),
    "pde+control": PDEPlus(sigma=0.0),
    "pde+fixed": PDEPlus(sigma=0.1),
    "pde+paper": PDEPlusPaper(),
    "pde+paper-control": PDEPlusPaper(sigma=0.0),
    "erm": ERM(),
    "gradreg": GradReg(),
    "enresnet": EnResNet(),
    "rse": RSE(),
    "nfm": NFM(),
    "gaussian": GaussianNoise(),
    "mixup": Mixup(),
    "deepaugment": Noise2Net(),
    "autoaugment": AutoAugment(),
    "augmix": AugMix(),
    "augmix-jsd": AugMix(consistency=12.0),
    "pgd-linf": PGD(norm="linf"),
    "pgd-l2": PGD(norm="l2"),
    "rlat": RLAT(),
    "rlat-augmix": RLATAugMix(),
}


def as_method(method: str | Method) -> Method:
    if isinstance(method, Method):
        return method
    if isinstance(method, str):
        return METHODS[check_name("method", method, METHODS)]
    raise TypeError(
        f"method={method!r} is neither a name nor a Method object. Give one such as 'pde+' or "
        "pde_nn.methods.PDEPlus()."
    )


def method_name(method: Method) -> str:
    if isinstance(method, PDEPlusGuided) and method == PDEPlusGuided(guide=method.guide):
        return "pde+paper-guided"
    return next((name for name, known in METHODS.items() if known == method), type(method).__name__)
