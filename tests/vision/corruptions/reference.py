"""Output of the generator that made CIFAR-10-C.

The generator is by Hendrycks and Dietterich (2019), github.com/hendrycks/robustness, and the images
are from CIFAR-10 (Krizhevsky, 2009). reference.npz holds:

    clean       test image 0
    <name>      that image at the five severities; one draw for motion_blur
    rms_change  by `names` and severity, the root mean square change over test images 0–499
"""

from pathlib import Path

import numpy as np

with np.load(Path(__file__).with_name("reference.npz")) as _file:
    REFERENCE = dict(_file)

CLEAN = REFERENCE["clean"]
RMS_CHANGE = dict(zip(REFERENCE["names"].tolist(), REFERENCE["rms_change"], strict=True))
DETERMINISTIC = [name for name in RMS_CHANGE if name in REFERENCE and name != "motion_blur"]


def rms(changed, clean):
    return np.sqrt(np.mean((changed.astype(float) - clean) ** 2))
