"""Each lesson runs alone, shows what its text says, and judges answers as a teacher would."""

import re
from pathlib import Path

import pytest
import refresh
from nbformat.v4 import new_code_cell

from pde_nn.lessons.handout import SOLUTION_TAG, lessons
from tests.examples import watching
from tests.examples.expected import ANSWERS, CLAIMS

WATCH = f"_watching = __import__('runpy').run_path({watching.__file__!r}); _watching['watch']()"
NO_FAULTS = "assert not _watching['FAULTS'], _watching['FAULTS']"


def tags(cell):
    return cell.metadata.get("tags", ())


def printed(cell):
    return "".join(output.get("text", "") for output in cell.outputs)


def shown(cell):
    return [output.get("text") or output.data for output in cell.outputs]


class Exercise:
    """The cell to fill in, its check, and the folded solution."""

    def __init__(self, blank, checking, folded):
        self.blank, self.checking = blank.source, checking
        self.solution = re.search(r"```python\n(.*?)```", folded.source, re.DOTALL)[1]

    def trials(self, right, wrong):
        """Cells that answer and check, each with a pattern for its verdict."""
        answers = {self.solution: r"Correct\.$"}
        answers |= {self.blank.replace("...", each): r"Correct\.$" for each in right}
        answers |= {self.blank.replace("...", each): "Not yet: .*Hint: " for each in wrong}
        if "return" in self.blank:
            answers[self.solution.replace("return ", "")] = "Not yet: .*`return` missing"
        for answer, verdict in answers.items():
            yield new_code_cell(f"{answer}\n{self.checking.source}"), verdict


def exercises(cells):
    return [
        Exercise(*cells[index - 2 : index + 1])
        for index, cell in enumerate(cells)
        if SOLUTION_TAG in tags(cell)
    ]


@pytest.mark.parametrize("path", lessons(), ids=lambda path: path.stem)
def test_a_lesson_runs(path: Path):
    number, notebook = int(path.name.split("-")[0]), refresh.read(path)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    asked = exercises(notebook.cells)
    repeats = [(c, new_code_cell(c.source)) for c in reversed(code) if "slow" not in tags(c)]
    trials = [
        trial
        for exercise, answers in zip(asked, ANSWERS[number], strict=True)
        for trial in exercise.trials(*answers)
    ]
    claims = [new_code_cell(f"assert {claim}") for claim in CLAIMS[number]]
    notebook.cells = [new_code_cell(WATCH), *code, new_code_cell(NO_FAULTS), *claims]
    notebook.cells += [again for _, again in repeats] + [cell for cell, _ in trials]
    refresh.execute(notebook)

    outputs = [output for cell in code for output in cell.outputs]
    assert [o.text for o in outputs if o.get("name") == "stderr"] == []
    # A widget, once saved and reopened, is an error message.
    kinds = {kind for output in outputs for kind in output.get("data", ())}
    assert kinds == {"text/html", "image/png", "text/plain"}
    if any("load_dataset" in cell.source for cell in code):
        assert [*filter(watching.names_no_split, map(printed, code))] == []
    assert [first.source for first, again in repeats if shown(first) != shown(again)] == []

    assert len(asked) >= 2
    # A check that names only the answer can show no hint, and read no other variable.
    calls = [
        re.fullmatch(r'check_exercise\("[\d.]+", \w+\)', each.checking.source) for each in asked
    ]
    assert all(calls)
    assert all("Not answered yet" in printed(exercise.checking) for exercise in asked)
    verdicts = [(cell.source, printed(cell), verdict) for cell, verdict in trials]
    assert [each for each in verdicts if not re.search(each[2], each[1])] == []
