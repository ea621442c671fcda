"""The examples of the README and the manual run, in the order in which a page gives them."""

import re
import shlex

import numpy as np
import pytest
from numpy import cos, exp, sin
from PIL import Image

import pde_nn
from tests.data.files import save_cifar, save_classes, save_image
from tests.examples import gallery
from tests.pretrained.tiny import save_tiny
from tests.test_docs import PAGES


def blocks(page):
    return re.findall(r"```(python|sh)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(block):
    lines = (shlex.split(line, comments=True) for line in block.splitlines())
    return [words[1:] for words in lines if words[:1] == ["pde-nn"]]


def has_examples(page):
    return page != gallery.PAGE and any(
        language == "python" or commands(code) for language, code in blocks(page)
    )


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """Small stand-ins for the files that the examples name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PDE_NN_DATA", str(tmp_path))
    save_cifar(tmp_path, "cifar10", binary=True)
    for folder in ("photos", "scans"):
        save_classes(tmp_path / folder)
    for name in ("photo.png", "photo.jpg"):
        save_image(tmp_path / name, size=(32, 32))
    (tmp_path / "leaves.csv").write_text("id,species,length\na,oak,9\nb,ash,4\nc,oak,8\nd,ash,5\n")
    houses = (f"{40 + 3 * n},{'Ayr' if n % 3 else 'Oban'},{90_000 + 5000 * n}" for n in range(30))
    (tmp_path / "houses.csv").write_text("\n".join(["area,town,price", *houses]))


def solving_gives_the_values_that_it_quotes(names):
    exact, estimate = exp(-1 / 4) * sin(1) * cos(2), names["estimate"]
    assert names["sol"]([0, 0]) == pytest.approx(exact, abs=1e-4)
    assert estimate.value == pytest.approx(exact, abs=4 * estimate.standard_error[0])
    assert names["sigma"].grad.item() == pytest.approx(-0.5 * exp(-1 / 4), abs=1e-5)


def the_network_agrees_with_its_pde(names):
    assert np.abs(names["network"] - names["solution"](names["points"])).mean() < 0.01


def transport_gives_the_values_that_it_quotes(names):
    assert pde_nn.solve(names["cloud"], names["box"]).mass == pytest.approx(0.998, abs=5e-4)
    assert pde_nn.solve(names["filling"], names["line"]).u == pytest.approx(1.5 * (1 - exp(-2)))


def the_fit_is_near_the_truth(names):
    layer, states = names["layer"], names["states"]
    assert layer.f(0, states).ravel().tolist() == pytest.approx([0, 0.375, 0], abs=0.15)
    assert layer.g(0, states).ravel().tolist() == pytest.approx([0.7] * 3, abs=0.03)


def the_readme_gives_the_values_that_it_quotes(names):
    the_network_agrees_with_its_pde(names)
    fitted, state = names["fitted"], names["torch"].tensor([0.5])
    assert fitted.f(0, state).item() == pytest.approx(-0.5, abs=0.1)
    assert fitted.g(0, state).item() == pytest.approx(0.5, abs=0.03)


OUTCOMES = {
    "transport.md": transport_gives_the_values_that_it_quotes,
    "trajectories.md": the_fit_is_near_the_truth,
    "solving.md": solving_gives_the_values_that_it_quotes,
    "equation.md": the_network_agrees_with_its_pde,
    "README.md": the_readme_gives_the_values_that_it_quotes,
}


@pytest.mark.usefixtures("readers_folder")
@pytest.mark.parametrize("page", [*filter(has_examples, PAGES)], ids=lambda page: page.name)
def test_the_examples_run(page, cli):
    x, y = np.random.default_rng(0).normal(size=(8, 2)), np.arange(8) % 2
    names = {"__name__": "__main__", "x": x, "y": y, "x_test": x, "y_test": y}
    if "hub:" in "".join(code for _, code in blocks(page)):
        save_tiny("resnet", "microsoft/resnet-50")  # a folder of that name comes before the hub
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for words in commands(code):
            # tests/cli runs the demo.
            if words[0] != "demo":
                status, _, errors = cli(*words, *(["--epochs", 2] if words[0] == "train" else []))
                assert status == 0, errors
    if page.name in OUTCOMES:
        OUTCOMES[page.name](names)


@pytest.mark.parametrize("name", gallery.pictures())
def test_each_block_of_the_gallery_draws_its_picture_alone(name, tmp_path):
    drawn, shown = gallery.draw(name, tmp_path), Image.open(gallery.FIGURES / name)
    # Fonts and trained weights differ a little between machines, so compare coarse copies.
    coarse = [np.array(image.convert("L").resize((24, 12)), float) for image in (drawn, shown)]
    assert np.corrcoef(*(image.ravel() for image in coarse))[0, 1] > 0.8


def test_every_block_of_the_gallery_has_a_picture():
    assert list(gallery.pictures().values()) == [code for _, code in blocks(gallery.PAGE)]
