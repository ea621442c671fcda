"""What can be seen in the stored lessons without running them. tests/examples runs them."""

import ast
import json
import re
import symtable
from collections import Counter

import pytest

from pde_nn.lessons.handout import SOURCE, lessons

each_lesson = pytest.mark.parametrize("path", lessons(), ids=lambda path: path.stem)


def cells(path, kind):
    return [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == kind]


def sources(path, kind):
    return ["".join(cell["source"]) for cell in cells(path, kind)]


@each_lesson
def test_a_lesson_stands_alone(path):
    text = sources(path, "markdown")
    assert "Colab" in text[0]
    assert "%pip install" in text[0]
    assert re.findall(r"\]\((?!https?:)", "\n".join(text)) == []
    assert f"]({path.name})" in (SOURCE / "README.md").read_text(encoding="utf-8")


@each_lesson
def test_a_lesson_is_stored_with_small_clean_outputs(path):
    code = cells(path, "code")
    outputs = [output for cell in code for output in cell["outputs"]]
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    assert not [o for o in outputs if o["output_type"] == "error" or o.get("name") == "stderr"]
    assert {kind for o in outputs for kind in o.get("data", ())} == {"image/png", "text/plain"}
    assert path.stat().st_size < 250_000


def globals_read_inside(table):
    for child in table.get_children():
        # A comprehension runs at once, and a function whenever some later cell calls it.
        if child.get_name() not in ("listcomp", "dictcomp", "setcomp", "genexpr"):
            yield from (each.get_name() for each in child.get_symbols() if each.is_global())
        yield from globals_read_inside(child)


def shared_names_that_change(codes):
    """The names whose meaning depends on which cell ran last."""
    bindings, shared, altered = Counter(), set(), set()
    for code in codes:
        table, tree = symtable.symtable(code, "cell", "exec"), ast.parse(code)
        bound = {each.get_name() for each in table.get_symbols() if each.is_local()}
        bindings.update(bound)
        names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
        local = {arg.arg for arg in ast.walk(tree) if isinstance(arg, ast.arg)}
        local |= {node.id for node in names if isinstance(node.ctx, ast.Store)}
        read = {node.id for node in names} - local - bound
        shared |= read | set(globals_read_inside(table))
        for node in ast.walk(tree):
            if isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.ctx, ast.Store):
                altered |= read & {getattr(node.value, "id", None)}
    return altered | {name for name in shared if bindings[name] > 1}


@each_lesson
def test_no_cell_replaces_what_another_one_uses(path):
    assert shared_names_that_change(sources(path, "code")) == set()


@pytest.mark.parametrize(
    "codes",
    [
        ["model = 1", "print(model)", "model = 2"],
        ["model = 1\ndef draw(): return model", "model = 2"],
        ["model = {}", "model['a'] = 2"],
    ],
)
def test_a_replaced_model_is_seen(codes):
    assert shared_names_that_change(codes) == {"model"}
