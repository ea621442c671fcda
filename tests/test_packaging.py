"""An editable install finds packages that a wheel would leave out."""

from configparser import ConfigParser
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_package_is_listed_for_the_wheel():
    setup = ConfigParser()
    setup.read(ROOT / "setup.cfg", encoding="utf-8")
    found = {
        ".".join((name, *file.parent.relative_to(ROOT / folder).parts))
        for folder, name in (("pde_nn", "pde_nn"), ("solvers", "pde_nn.solvers"))
        for file in (ROOT / folder).rglob("__init__.py")
    }
    assert set(setup["options"]["packages"].split()) == found | {"pde_nn.notebooks"}  # only data
