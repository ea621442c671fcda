"""A table reaches a trained model as its training table did, or is refused with the cause."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import pde_nn
from pde_nn.data import load_dataset, samples_for

pytestmark = pytest.mark.filterwarnings("error")

FRAME = pd.DataFrame(
    {"a": [1, 2, 3, 4], "colour": ["red", "red", "blue", "blue"], "kind": ["u", "v", "u", "v"]}
)


@pytest.fixture
def save(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_the_decimal_mark_of_training_settles_a_doubt_or_raises_it(save):
    schema = load_dataset(save("pay;a;label\n1.100;0,5;u\n"), decimal=",").schema
    for text in ("pay;a\n1.100;2\n", "pay\ta\n1.100\t2\n"):
        assert samples_for(save(text), schema).tolist() == [[1100, 2]]
    assert samples_for(save("pay,a\n1.250,0.5\n"), schema).tolist() == [[1.25, 0.5]]
    with pytest.raises(ValueError, match=r"'1\.100' could be 1\.1 or 1100"):
        samples_for(save("pay,a\n1.100,2\n"), schema)


@pytest.mark.parametrize(
    "text",
    [
        'picks,pay,y\n"1,2","10,100",u\n"3,4","20,200",v\n',
        "picks;pay;y\n1,2;10,100;u\nnone;20,200;v\nall;5;u\n",
    ],
)
def test_a_list_of_codes_does_not_settle_another_columns_mark(save, text):
    with pytest.raises(ValueError, match="column 'pay', '10,100' could be"):
        load_dataset(save(text))


def test_a_column_of_numbers_does(save):
    assert load_dataset(save("a;b;y\n0,5;1,125;u\n")).train.x.tolist() == [[0.5, 1.125]]


@pytest.mark.parametrize("separator", ",\t")
def test_a_short_row_is_refused_and_an_empty_last_cell_is_not(save, separator):
    top = "label,a,b,c\nu,1,2,3\n\n"
    with pytest.raises(ValueError, match="row 4 has 3 cells, not 4"):
        load_dataset(save(f"{top}v,4,6\n".replace(",", separator)))
    data = load_dataset(save(f"{top}v,4,6,\n".replace(",", separator)))
    assert data.train.x[1].tolist() == [4, 6, 3]


@pytest.mark.parametrize("names", [(400, 410), (400.0, 410.0)])
def test_columns_named_by_numbers_are_matched_by_name(save, names):
    frame = pd.DataFrame([[1, 2], [3, 4]], columns=names)
    schema = load_dataset((frame, [0, 1])).schema
    for new in (frame[[410, 400]], save("410.0,400.0\n2,1\n4,3\n")):
        assert samples_for(new, schema).tolist() == [[1, 2], [3, 4]]
    with pytest.raises(ValueError, match="no column '410'"):
        samples_for(save("400,420\n1,2\n"), schema)


def test_default_column_numbers_keep_their_meaning_when_reordered():
    frame = pd.DataFrame([[1, 2], [3, 4]])
    assert samples_for(frame[[1, 0]], load_dataset((frame, [0, 1])).schema)[0].tolist() == [1, 2]


def test_loaded_data_is_encoded_as_its_table_is():
    schema = load_dataset(FRAME).schema
    new = FRAME.assign(a=[None, 7, 8, 9], colour=["RED", "RED", "green", "blue"])
    for source in (new, load_dataset(new)):
        with pytest.warns(UserWarning, match="'green', unseen"):
            x = load_dataset(source, like=schema).train.x
        assert x.tolist() == [[2.5, 0, 1], [7, 0, 1], [8, 0, 0], [9, 1, 0]]


def test_a_renamed_label_is_taken_only_if_nothing_else_could_be_it():
    schema, renamed = load_dataset(FRAME).schema, FRAME.rename(columns={"kind": "truth"})
    assert load_dataset(renamed.assign(note="x"), like=schema).train.y.tolist() == [0, 1, 0, 1]
    with pytest.raises(ValueError, match=r"no column 'kind'.*'truth', 'predicted'"):
        load_dataset(renamed.assign(predicted="u"), like=schema)


def test_a_test_table_without_labels_is_refused(save):
    save("Name,a,kind\nAnn,1,u\nBob,2,v\nCy,3,u\n", "train.csv")
    with pytest.raises(ValueError, match=r"test\.csv has no column 'kind'"):
        load_dataset(save("Name,a\nDi,1\n", "test.csv").parent)


def test_a_named_index_is_a_column_that_is_used_on_request(tmp_path, capsys):
    FRAME.rename(columns={"kind": "label"}).set_index("label").to_parquet(tmp_path / "a.parquet")
    assert load_dataset(tmp_path / "a.parquet").classes == ("u", "v")
    assert "a" not in load_dataset(FRAME.set_index("a")).columns
    assert capsys.readouterr().err.endswith("ignored: 'a'\n")
    assert load_dataset(FRAME.set_index("a"), features="a").columns == ("a",)


@pytest.mark.parametrize("key", ["label", "features", "ignore"])
def test_a_choice_of_columns_is_never_dropped(key):
    for source in (load_dataset(FRAME), (np.eye(2), [0, 1])):
        with pytest.raises(ValueError, match=f"{key}=.*names a table's columns"):
            load_dataset(source, **{key: "1"})


def test_a_label_beside_y_is_refused():
    with pytest.raises(ValueError, match="Both label='kind' and y"):
        load_dataset((FRAME, [0, 1, 0, 1]), label="kind")


def test_columns_without_a_header_never_shift(save):
    schema = load_dataset(save("7,0.5,0.25,0\n8,1.5,2,1\n"), ignore="1").schema
    for text in ("0.5,0.25\n", "7,0.5,0.25,0\n"):
        assert samples_for(save(text), schema).tolist() == [[0.5, 0.25]]
    with pytest.raises(ValueError, match=r"3 features.*takes '2', '3'"):
        samples_for(save("7,0.5,1\n"), schema)


@pytest.mark.parametrize("text", ["cap,smell,edible\nx,foul,no\nb,none,yes\n", "a,y\n1,u\n2,v\n"])
def test_the_second_header_of_joined_exports_is_named(save, text):
    with pytest.raises(ValueError, match="row 4 repeats the header"):
        load_dataset(save(text * 2))


def test_the_command_knows_the_training_rows_under_any_name(cli, save, tmp_path):
    path, run = save(FRAME.to_csv(index=False)), tmp_path / "run"
    pde_nn.train(path, method="erm", epochs=1, out=run, progress=False)
    with pytest.warns(UserWarning, match="trained on"):
        assert cli("evaluate", run, "--data", path)[1].startswith("Training accuracy")
    assert cli("evaluate", run, "--data", save(FRAME[:3].to_csv()))[1].startswith("Test accuracy")


def test_a_class_called_na_can_be_kept(save):
    path = save("x,y\n1,EU\n2,NA\n3,EU\n")
    with pytest.warns(UserWarning, match="keep 'NA' as a class, give task='classification'"):
        load_dataset(path)
    for source in (path, ([1, 2], ["EU", "NA"])):
        assert load_dataset(source, task="classification").classes == ("EU", "NA")


@pytest.mark.parametrize(
    ("classes", "cells"), [(["EU", "NA"], ["EU", "NA"]), (["38", "V45"], ["038.0", "V45"])]
)
def test_a_run_of_format_1_resumes_with_the_classes_that_it_had(save, tmp_path, classes, cells):
    stored = Path(__file__).parents[1] / "training/format-1/vectors"
    run = shutil.copytree(stored / "defaults", tmp_path / "run")
    settings = json.loads((run / "settings.json").read_text())
    settings["model"]["schema"]["classes"] = classes
    (run / "settings.json").write_text(json.dumps(settings))
    expected = np.load(stored / "expected.npz")
    frame = pd.DataFrame(expected["x"]).assign(y=np.take(cells, expected["y"]))
    path = save(frame.to_csv(index=False, header=False))
    model = pde_nn.train(path, out=run, resume=True, progress=False, device="cpu").model
    assert model.schema.classes == tuple(classes)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1/03/2024", "2/03/2024"], "Start dates with the year"),
        (["13/03/2024", "03/14/2024"], "Start dates with the year"),
        (["2024-01-01 00:00:00", "2024-01-01 00:00:10"], "days since 1970. Give seconds"),
    ],
)
def test_dates_that_cannot_be_used_say_what_can(cells, message):
    with pytest.raises(ValueError, match=message):
        load_dataset(pd.DataFrame({"when": cells, "y": [0, 1]}))


def test_a_categorical_of_numbers_is_categories():
    data = load_dataset(pd.DataFrame({"k": pd.Categorical([3, 5, 3]), "y": [0, 1, 0]}))
    assert data.columns == ("k=3", "k=5")
    assert_array_equal(samples_for(pd.DataFrame({"k": [5.0]}), data.schema), [[0, 1]])


def test_a_folders_tables_may_have_any_suffix_that_a_table_may(save):
    assert len(load_dataset(save("1 u\n2 v\n", "train.txt").parent).train) == 2
