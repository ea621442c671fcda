"""Each lesson runs, shows what its text says, and accepts its own solutions."""

import re

import course
import numpy as np
import pytest
import refresh
from nbformat.v4 import new_code_cell

# What each lesson's text says of its output, in the lesson's own variables.
CLAIMS = {
    "1": [
        "gap.mean() < 0.002",
        "np.array_equal(upwind(box(line), 1, 40), box(line + 0.4))",
        "upwind(box(line), 0.5, 80).max() < 1 < 2 < upwind(box(line), 1.05, 38).max()",
    ],
    "2": [
        "accuracy(free, 256) < accuracy(free, 16) - 5",
        "accuracy(calm, 256) > accuracy(calm, 16) - 2 > 94",
        "torch.allclose(same, states[-1], atol=1e-5)",
        "abs(slope + 1) < 0.1",
    ],
    "3": [
        "np.abs(diffuse(rough, 0.03) - solved.u).max() < 1e-4",
        "(still_slopes <= bound).all() and still_slopes[1] > 0.9 * bound[1]",
        "(stirred_slopes > bound).any() and (np.diff(stirred_slopes) < 0).all()",
        "np.abs(smeared - blurred).max() < np.abs(smeared - sharp).max() / 50",
        "'outweighs sigma' in str(caught[0].message)",
    ],
    "4": [
        "abs(score(*walk(start, 0.2, 10_000, 400)[-1]).mean() - solution(start)) < 0.03",
        "abs(wrong - without_noise(start)) < 0.02",
        "abs(slope + 0.5) < 0.07",
        "d == 1000 and abs(scores.mean() - exact) < 4 * error < 0.04",
    ],
    "5": [
        "fit < 100 and new > accuracy(lambda x: vote(x, 0), validation)",
        "sigmas[np.argmax(left)] >= 0.1 and right[sigmas.index(0.1)] < 90",
        "(scores[:, 2] > scores[:, 1]).all()",
        "abs(left[-1] - 84.1) < 2",
    ],
    "6": [
        "seen[-1] < seen[0] / 10",
        "(by_hand - torch.where(x[:, :1] < 0, 0.4, 0.04)).abs().mean() < 0.03",
        "scores[1].loss < scores[0].loss and abs(scores[1].accuracy - scores[0].accuracy) < 2.5",
        "ratios['clouds'][lifts.index(0.3)] < 1 < 3 < ratios['stripes'][lifts.index(0.3)]",
        "hits['clouds'][lifts.index(0.2)] > 90",
        "hits['clouds'][lifts.index(0.3)] > 0.8 * hits['clouds'][0]",
        "hits['stripes'][lifts.index(0.3)] < 50",
        "ratios['clouds'][lifts.index(0.8)] < 2 and hits['clouds'][lifts.index(0.8)] < 85",
    ],
    "7": [
        "min(gaps, key=gaps.get) == SIGMA and gaps[SIGMA] < 0.01",
        "min(accuracies) > 96",
        "library_gap < 0.01",
    ],
    "8": [
        "abs(kept['own'] - 1 / 3) < 0.02 and kept['shared'] > 0.5",
        "found['pde+'].mean_accuracy() > found['pde+control'].mean_accuracy() + 5",
        "found['pde+control'].mean_accuracy() > found['erm'].mean_accuracy() + 3",
    ],
}
MOVE_SLIDERS = """
import gc, ipywidgets
boxes = [each for each in gc.get_objects() if type(each) is ipywidgets.VBox]
assert boxes
for control, image in (each.children for each in boxes):
    pictures = set()
    for control.index in (0, len(control.options) - 1):
        pictures.add(bytes(image.value))
    assert len(pictures) == 2
"""

each_lesson = pytest.mark.parametrize("path", refresh.LESSONS, ids=lambda path: path.stem)


def printed(cell):
    return "".join(output.get("text", "") for output in cell.outputs)


def exercises(notebook):
    """Each checking cell, with the code of the folded solution that follows it."""
    return [
        (checking, re.search(r"```python\n(.*?)```", folded.source, re.DOTALL)[1])
        for checking, folded in zip(notebook.cells, notebook.cells[1:], strict=False)
        if folded.source.startswith("<details>")
    ]


@each_lesson
def test_a_lesson_runs(path):
    notebook = refresh.read(path)
    asked = exercises(notebook)
    claims = [f"assert {claim}" for claim in CLAIMS[path.name[0]]]
    answered = [new_code_cell(f"{solution}\n{checking.source}") for checking, solution in asked]
    notebook.cells += [*map(new_code_cell, [*claims, MOVE_SLIDERS]), *answered]
    refresh.execute(notebook)

    assert len(asked) >= 2
    assert all("Not answered yet" in printed(checking) for checking, _ in asked)
    assert [printed(cell).splitlines()[-1] for cell in answered] == ["Correct."] * len(asked)


@each_lesson
def test_a_lesson_is_stored_with_small_clean_outputs(path):
    cells = [cell for cell in refresh.read(path).cells if cell.cell_type == "code"]
    outputs = [output for cell in cells for output in cell.outputs]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert not [o for o in outputs if o.output_type == "error" or o.get("name") == "stderr"]
    assert {kind for o in outputs for kind in o.get("data", ())} == {"image/png", "text/plain"}
    assert path.stat().st_size < 250_000


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        ([1.0, 2.05], "Correct."),
        ([1.0, 2.2], "Not yet. Hint: h"),
        ([1.0, np.nan], "Not yet. Hint: h"),
        (1.5, "Not yet: the answer has shape (), not (2,). Hint: h"),
        ("two", "Not yet: 'two' is not a number or an array. Hint: h"),
    ],
)
def test_check_accepts_only_a_right_answer(answer, verdict, capsys):
    course.check(answer, [1, 2], within=0.1, hint="h")
    assert capsys.readouterr().out == verdict + "\n"
