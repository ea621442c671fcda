"""The common corruptions of Hendrycks and Dietterich (2019), for images of any size."""

from pde_nn.vision.corruptions.catalogue import BENCHMARK, EXTRAS, NOISES, SEVERITIES
from pde_nn.vision.corruptions.generator import corrupt

__all__ = ["BENCHMARK", "EXTRAS", "NOISES", "SEVERITIES", "corrupt"]
