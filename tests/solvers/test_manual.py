import re
from pathlib import Path

import pytest
from numpy import cos, exp, sin

MANUAL = Path(__file__).parents[2] / "docs" / "solving.md"


def test_the_manual_runs_and_gives_the_values_that_it_quotes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.S):
        exec(block, names)
    exact, estimate = exp(-1 / 4) * sin(1) * cos(2), names["estimate"]
    assert names["sol"]([0, 0]) == pytest.approx(exact, abs=1e-4)
    assert estimate.value == pytest.approx(exact, abs=4 * estimate.standard_error[0])
    assert names["sigma"].grad.item() == pytest.approx(-0.5 * exp(-1 / 4), abs=1e-5)
