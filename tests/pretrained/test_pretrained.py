"""Fine-tuning `hub:NAME`. One file, so that few test processes pay for importing transformers."""

import csv
import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

import pde_nn
from pde_nn import _files as files
from pde_nn.evaluation import prediction
from pde_nn.models import as_input
from pde_nn.models.catalogue import new_model
from pde_nn.models.hub import Preprocessing
from tests.pretrained.tiny import SIDE, save_tiny
from tests.samples import assert_same_weights, bars, make_stepper, stopped_after_one_epoch

STORED = Path(__file__).parent / "format-2"


def train(folder, data=None, method="pde+", **options):
    settings = {"epochs": 2, "seed": 0, "progress": False, "device": "cpu", "precision": "float32"}
    return pde_nn.train(data or bars(8), f"hub:{folder}", method, **settings | options)


def untrained(folder, data=None, **options):
    return new_model(f"hub:{folder}", pde_nn.load_dataset(data or bars(4), **options))


def edited(folder, copy, **changes):
    path = shutil.copytree(folder, copy) / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    return copy


def save_photos(root):
    for n, (image, label) in enumerate(zip(*bars(8, side=24), strict=True)):
        (root / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).resize((24 + n, 24)).save(root / str(label) / f"{n}.png")
    return root


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("ViT", {"image_mean": [0.5, 0.4, 0.3], "image_std": [0.2, 0.3, 0.4]}),
        ("MobileViT", {"do_center_crop": False}),  # blue first, and not standardised
        ("EfficientNet", {"rescale_offset": True, "rescale_factor": 1 / 127.5}),
    ],
)
def test_pixels_become_what_the_networks_own_processor_makes_of_them(family, options):
    import transformers

    kind = getattr(transformers, f"{family}ImageProcessorPil")
    processor = kind(size={"height": 12, "width": 12}, **options)
    x = bars(2, side=12)[0]
    expected = np.stack(processor([*map(Image.fromarray, x)])["pixel_values"])
    found = Preprocessing.like(processor)(as_input(x, torch.device("cpu")))
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("family", ["resnet", "vit"])
def test_the_body_is_the_pretrained_one_and_the_head_is_new(folders, family):
    import transformers

    original = transformers.AutoModel.from_pretrained(folders[family], use_kernels=False)
    model = untrained(folders[family])  # the ResNet's old head has two classes too
    body, theirs = model.plain.network.base_model.state_dict(), original.state_dict()
    torch.testing.assert_close(body, {name: theirs[name] for name in body}, rtol=0, atol=0)
    assert pde_nn.predict(model, bars(2)[0]).tolist() == [[0.5, 0.5]] * 2


def test_the_head_is_found_in_a_model_that_names_no_base(tmp_path):
    model = untrained(save_tiny("clip", tmp_path))
    assert pde_nn.predict(model, bars(2)[0]).tolist() == [[0.5, 0.5]] * 2


def test_diffusion_follows_stages_or_evenly_spaced_blocks(folders):
    def places(family):
        return [(s.layer[-1], s.axis, s.features) for s in untrained(folders[family]).sites]

    assert places("resnet") == [("0", 1, 4), ("1", 1, 8)]
    assert places("vit") == [(block, -1, 8) for block in "0235"]


@pytest.mark.parametrize(("family", "method"), [("resnet", "pde+"), ("vit", "pde+paper")])
def test_a_run_resumes_and_then_loads_without_its_source(folders, family, method, tmp_path):
    source, out = shutil.copytree(folders[family], tmp_path / "source"), tmp_path / "run"
    with stopped_after_one_epoch():
        train(source, method=method, out=out)
    resumed, unbroken = (
        train(source, method=method, out=out, resume=True),
        train(source, method=method),
    )
    assert_same_weights(resumed.model, unbroken.model)
    shutil.rmtree(source)
    x, loaded = bars(4)[0], pde_nn.load(out)
    plain, noisy = (pde_nn.predict(loaded, x, paths=paths, seed=0) for paths in (0, 2))
    np.testing.assert_allclose(plain, pde_nn.predict(unbroken.model, x), atol=1e-6)
    np.testing.assert_allclose(noisy, pde_nn.predict(unbroken.model, x, paths=2, seed=0), atol=1e-6)
    assert not np.allclose(plain, noisy, atol=1e-5)


def test_a_stored_run_gives_its_stored_answers():
    found = pde_nn.predict(pde_nn.load(STORED / "weights.safetensors"), bars(4)[0])
    np.testing.assert_allclose(found, np.load(STORED / "expected.npy"), atol=1e-5)


def test_a_run_whose_weights_transformers_has_renamed_names_the_version_to_install(tmp_path):
    weights, record = files.read_tensors(STORED / "weights.safetensors")
    record["model"]["options"]["layout"] = "of another release"
    files.write_tensors(tmp_path / "weights.safetensors", weights, record)
    with pytest.raises(ValueError, match=r"pip install transformers==5\.27\.1"):
        pde_nn.load(tmp_path)


@pytest.mark.parametrize("family", ["resnet", "vit"])
def test_the_first_update_in_float16_is_not_lost_to_an_overflow(folders, family):
    data = pde_nn.load_dataset(bars(4))
    stepper = make_stepper(data, f"hub:{folders[family]}", "erm", precision="float16")
    stepper.step(torch.rand(4, 3, 8, 8), torch.zeros(4, dtype=torch.long), 1e-4)
    assert (pde_nn.predict(stepper.model, data.train.x)[:, 0] > 0.5).all()


@pytest.mark.parametrize("method", ["pde+control", "pde+fixed", "gradreg", "nfm", "rlat"])
def test_other_methods_train_a_transformer(folders, method):
    stepper = make_stepper(pde_nn.load_dataset(bars(4)), f"hub:{folders['vit']}", method)
    first = next(stepper.model.plain.network.parameters())
    before = first.detach().clone()
    for _ in range(2):  # nothing passes a head of zeros
        stepper.step(torch.rand(4, 3, 8, 8), torch.arange(4) % 2, 0.01)
    assert (first - before).abs().max() > 1e-3


def test_it_learns_grey_images_and_numbers(folders):
    x, y = bars(32, channels=1)
    run = train(folders["resnet"], (x, 5.0 * y), "erm", task="regression", epochs=25, lr=0.003)
    assert pde_nn.evaluate(run.model, (x[:8], 5.0 * y[:8])).rmse < 1


def test_files_are_read_at_its_size_and_arrays_are_enlarged(folders, tmp_path):
    def sizes(model):
        return model.schema.shape[0], model.plain.preprocessing.size[0]

    vit, photos = folders["vit"], save_photos(tmp_path)
    assert sizes(train(vit, photos, "erm", epochs=1).model) == (SIDE, SIDE)
    assert sizes(untrained(vit)) == (8, SIDE)
    assert sizes(train(vit, pde_nn.load_dataset(photos, size=12), "erm", epochs=1).model) == (
        12,
        12,
    )


def test_a_prediction_counts_memory_at_the_enlarged_size(folders, monkeypatch):
    model, batches = untrained(folders["resnet"]), []
    model.plain.register_forward_pre_hook(lambda _, inputs: batches.append(len(inputs[0])))
    monkeypatch.setattr(prediction, "VALUES_AT_ONCE", 2 * SIDE * SIDE * 3)
    pde_nn.predict(model, bars(6)[0])
    assert batches == [2, 2, 2]


def test_from_a_folder_of_pictures_to_answers_on_the_command_line(
    folders, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    save_photos(tmp_path / "photos")
    model = f"hub:{folders['resnet']}"
    status, _, errors = cli(
        "train", "--data", "photos", "--model", model, "--lr", 0.02, "--seed", 0
    )
    assert (status, "warning" in errors) == (0, False)
    run, pictures = (
        f"runs/photos-{folders['resnet'].name}-pde+",
        ["photos/1/3.png", "photos/0/0.png"],
    )
    rows = list(csv.DictReader(cli("predict", run, *pictures)[1].splitlines()))
    assert [row["input"] for row in rows] == pictures
    expected = pde_nn.predict(pde_nn.load(run), pictures).max(axis=1)
    assert [float(row["probability"]) for row in rows] == pytest.approx(expected, abs=1e-3)
    assert pde_nn.load(run).schema.shape == (SIDE, SIDE, 3)


def test_a_models_own_code_is_refused(folders, tmp_path):
    classes = {"AutoConfig": "own.Config", "AutoModelForImageClassification": "own.Model"}
    folder = edited(folders["vit"], tmp_path / "own", model_type="own", auto_map=classes)
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(ValueError, match="own code is never run"):
        untrained(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation"])
def test_no_kernel_is_taken_from_the_hub(folders, key, tmp_path):
    named = {key: "kernels-community/none"}
    model = untrained(edited(folders["vit"], tmp_path / "own", **named))
    options = model.options()
    options["configuration"] |= named
    for each in (model, type(model).from_options(model.schema, options)):
        assert each.plain.network.config._attn_implementation == "sdpa"
        assert not each.plain.network.use_kernels


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "bert"}, "'bert' model, which does not classify images"),
        ({"hidden_size": 16}, "Most weights .* do not fit"),
        ({"quantization_config": {"quant_method": "fp8"}}, "is quantised"),
    ],
)
def test_an_unfit_model_is_refused(folders, changes, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        untrained(edited(folders["vit"], tmp_path / "own", **changes))


@pytest.mark.parametrize("file", ["config.json", "preprocessor_config.json", "model.safetensors"])
def test_a_damaged_folder_is_named(folders, file, tmp_path):
    (shutil.copytree(folders["vit"], tmp_path / "own") / file).write_text("half a fi")
    with pytest.raises(ValueError, match=r"Cannot load hub:.*own.*Give the name"):
        untrained(tmp_path / "own")


def test_a_weight_that_is_absent_gets_a_warning(folders, tmp_path):
    path = shutil.copytree(folders["vit"], tmp_path / "own") / "model.safetensors"
    weights = {name: w.clone() for name, w in load_file(path).items() if "cls_token" not in name}
    save_file(weights, path, {"format": "pt"})
    with pytest.warns(UserWarning, match="no weights for .*cls_token"):
        untrained(path.parent)


def test_other_mistakes_name_the_way_out(folders, monkeypatch):
    with pytest.raises(ValueError, match="takes grey or colour images"):
        train(folders["vit"], "moons")
    with pytest.raises(ValueError, match=r"fails on images of 2×2.*Leave size out"):
        untrained(folders["vit"], size=2)
    with pytest.raises(ValueError, match=r"Did you mean 'hub:microsoft/resnet-50'"):
        pde_nn.train(bars(4), "microsoft/resnet-50")
    with pytest.raises(ValueError, match="There is no file or folder"):
        train(folders["vit"] / "nowhere")
    monkeypatch.setitem(sys.modules, "transformers", SimpleNamespace(__version__="5.9.0"))
    with pytest.raises(ValueError, match=r"or later, not 5\.9\.0"):
        train(folders["vit"])
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ValueError, match="pip install --upgrade transformers"):
        train(folders["vit"])
