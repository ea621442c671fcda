"""Training methods. A name stands for a default object; settings go on the object."""

from pde_nn.methods.base import ERM, Method, Update
from pde_nn.methods.baselines.adversarial import PGD, RLAT, GradReg, RLATAugMix
from pde_nn.methods.baselines.augmented import AugMix, AutoAugment, Noise2Net
from pde_nn.methods.baselines.mixing import NFM, Mixup
from pde_nn.methods.baselines.noise import RSE, EnResNet, GaussianNoise
from pde_nn.methods.guided import PDEPlusGuided
from pde_nn.methods.paper import PDEPlusPaper
from pde_nn.methods.pde_plus import PDEPlus

__all__ = [
    "ERM",
    "NFM",
    "PGD",
    "RLAT",
    "RSE",
    "AugMix",
    "AutoAugment",
    "EnResNet",
    "GaussianNoise",
    "GradReg",
    "Method",
    "Mixup",
    "Noise2Net",
    "PDEPlus",
    "PDEPlusGuided",
    "PDEPlusPaper",
    "RLATAugMix",
    "Update",
]
