"""Tables with text, dates and empty cells: what is learnt from them, and from which rows."""

import json
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_array_equal

import pde_nn
from pde_nn.data import Schema, Split, hold_out, load_dataset, samples_for
from pde_nn.data.splits import with_held_out
from pde_nn.data.tables import reading

pytestmark = pytest.mark.filterwarnings("error")

PEOPLE = pd.DataFrame(
    {
        "name": ["Ann", "Bob", "Cy", "Di"],
        "age": [10, None, 30, 80],
        "city": ["Oslo", "Rome", None, "Oslo"],
        "member": [True, False, None, True],
        "since": pd.to_datetime(["1970-01-03", "1970-01-11", "1970-01-05", None]),
        "notes": [None] * 4,
        "plan": ["007", "B", "007", "B"],
    }
)
COLUMNS = ("age", "city=", "city=Oslo", "city=Rome", "member", "since")
X = [[10, 0, 1, 0, 1, 2], [30, 0, 0, 1, 0, 10], [30, 1, 0, 0, 1, 4], [80, 0, 1, 0, 1, 4]]
WRITERS = {
    "a.csv": lambda path: PEOPLE.to_csv(path, index=False),
    "index.csv": lambda path: PEOPLE.to_csv(path, sep=";", decimal=",", na_rep="NA"),
    "a.xlsx": lambda path: PEOPLE.to_excel(path, index=False),
    "inset.XLSX": lambda path: PEOPLE.to_excel(path, startrow=2, startcol=1, engine="openpyxl"),
    "a.parquet": PEOPLE.to_parquet,
}


def assert_people(data):
    assert (data.columns, data.label, data.classes) == (COLUMNS, "plan", ("007", "B"))
    assert_array_equal(data.train.x, np.array(X, np.float32), strict=True)


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_samples(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_people(load_dataset(tmp_path / name))


def test_a_frame_gives_them_too_whatever_its_dtypes():
    for frame in (
        PEOPLE,
        PEOPLE.convert_dtypes(),
        PEOPLE.astype(object),
        PEOPLE.astype("category").assign(age=PEOPLE["age"]),
    ):
        assert_people(load_dataset(frame))
    assert load_dataset((PEOPLE.drop(columns="plan"), PEOPLE["plan"])).train.x.tolist() == X


def test_parquet_without_pyarrow_names_the_extra(tmp_path, monkeypatch):
    PEOPLE.to_parquet(tmp_path / "a.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ValueError, match=r"pip install 'pde-nn\[parquet\]'"):
        load_dataset(tmp_path / "a.parquet")


@pytest.mark.parametrize("header", ["cap,smell,class\n", "Fungi\n\ncap,smell,edible\n", ""])
def test_a_table_of_text_alone_loses_no_row_and_gains_none(tmp_path, header):
    (tmp_path / "a.csv").write_text(header + "x,foul,no\nb,none,yes\nx,none,yes\nb,foul,no\n")
    x = load_dataset(tmp_path / "a.csv").train.x
    assert x.tolist() == [[0, 1, 1, 0], [1, 0, 0, 1], [0, 1, 0, 1], [1, 0, 1, 0]]


def test_each_load_says_what_it_took_for_what(capsys):
    load_dataset(PEOPLE)
    assert capsys.readouterr() == (
        "",
        "Read 4 rows of the data frame, from row 0.\n"
        "  label: 'plan'\n"
        "  features: 'age', 'city', 'member', 'since'\n"
        "  as categories: 'city'\n"
        "  as days: 'since'\n"
        "  with empty cells: 'age', 'city', 'member', 'since'\n"
        "  ignored: 'name', 'notes'\n",
    )


def test_features_brings_back_what_would_be_ignored(tmp_path, capsys):
    data = load_dataset(PEOPLE, features=["NAME", "age"])
    assert data.columns == ("name=Ann", "name=Bob", "name=Cy", "name=Di", "age")
    (path := tmp_path / "a.csv").write_text(",x,y\n0.5,1,a\n0.25,2,b\n")
    assert load_dataset(path).columns == ("x",)
    assert capsys.readouterr().err.endswith("ignored: 'Unnamed: 0'\n")
    data = load_dataset(path, features=["Unnamed: 0", "x"])
    assert data.train.x.tolist() == [[0.5, 1], [0.25, 2]]
    assert_array_equal(load_dataset(**data.origin, like=data.schema).train.x, data.train.x)


@pytest.mark.parametrize(("distinct", "width"), [(100, 101), (101, 1)])
def test_text_with_over_100_values_is_ignored(distinct, width):
    rows = np.arange(400)
    frame = pd.DataFrame({"x": rows % 7, "town": [f"t{k}" for k in rows % distinct], "y": rows % 2})
    assert load_dataset(frame).train.x.shape == (400, width)


def test_a_table_that_would_encode_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(reading, "MOST_VALUES", 23)
    with pytest.raises(ValueError, match=r"4 rows of 6 features.*at most 23"):
        load_dataset(PEOPLE)


def test_a_true_number_among_decimal_commas_keeps_its_value():
    frame = pd.DataFrame({"x": [1.125, "2,5", 3], "y": ["a", "b", "a"]})
    assert load_dataset(frame).train.x.tolist() == [[1.125], [2.5], [3]]


def test_a_schema_survives_json():
    schema = load_dataset(PEOPLE).schema
    assert Schema.from_description(json.loads(json.dumps(schema.describe()))) == schema


def test_new_rows_are_matched_by_name_and_filled_from_training():
    schema = load_dataset(PEOPLE).schema
    new = pd.DataFrame(
        {
            "Since": "1970/01/02",
            "extra": 1,
            "CITY": ["ROME ", "Lima"],
            "age": [None, 5],
            "member": 0,
        }
    )
    with pytest.warns(UserWarning, match="'city' holds 'Lima', unseen in training"):
        x = samples_for(new, schema)
    assert x.tolist() == [[30, 0, 0, 1, 0, 1], [5, 0, 0, 0, 0, 1]]
    with pytest.raises(ValueError, match="column 'age' holds 'old'"):
        samples_for(new.assign(age="old"), schema)


def test_codes_stay_categories_when_the_new_rows_hold_only_digits(tmp_path):
    schema = load_dataset(pd.DataFrame({"k": ["007", "A", "B"] * 2, "y": [0, 1] * 3})).schema
    (tmp_path / "new.csv").write_text("k,y\n007,0\n")
    assert load_dataset(tmp_path / "new.csv", like=schema).train.x.tolist() == [[1, 0, 0]]


def test_test_rows_teach_nothing():
    test = PEOPLE.assign(age=[1000, 1000, 1000, None], city="Lima")
    with pytest.warns(UserWarning, match="'Lima', unseen"):
        data = load_dataset(PEOPLE, test=test)
    assert_people(data)
    assert data.test.x[3, :4].tolist() == [30, 0, 0, 0]


def survey(rows=40):
    age = np.where(np.arange(rows) % 5, np.arange(rows) * 7 % 41, np.nan)
    return pd.DataFrame(
        {
            "age": age,
            "city": ["Oslo", "Oslo", "Rome", "Rome"] * (rows // 4),
            "y": [0, 1] * (rows // 2),
        }
    )


def test_rows_past_the_limit_teach_nothing():
    frame = survey()
    data = load_dataset(frame, limit=4)
    assert data.train.x[0, 0] == frame["age"][:4].median() != frame["age"].median()


def test_validation_rows_teach_nothing():
    frame = survey()
    is_held = np.arange(len(frame)) % 10 > 7
    chosen = np.flatnonzero(is_held)
    frame.loc[chosen, ["age", "city"]] = [1000, "Lima"]
    whole = load_dataset(frame, test=frame)
    data = with_held_out(whole, is_held)
    median = frame["age"].drop(chosen).median()
    assert median != frame["age"].median()
    assert [(f.fill, f.category) for f in data.features] == [
        (median, None),
        (None, None),
        (None, "Oslo"),
        (None, "Rome"),
    ]
    assert set(data.test.x[frame["age"].isna(), 0]) == {median}
    assert not data.validation.x[:, 1:].any()
    # The data as it was first loaded is encoded anew for the model.
    with pytest.warns(UserWarning, match="'Lima', unseen"):
        assert_array_equal(load_dataset(whole, like=data.schema).test.x, data.test.x)


def test_a_run_stores_what_its_own_training_rows_taught_and_keeps_it_when_tuned(tmp_path):
    frame, options = survey(), {"epochs": 1, "seed": 0, "validation": 0.5, "progress": False}
    run = pde_nn.train(frame, torch.nn.Linear(3, 2), "erm", out=tmp_path, **options)
    schema = pde_nn.load(tmp_path, module=torch.nn.Linear(3, 2)).schema
    assert schema == run.model.schema
    assert schema.features[0].fill != frame["age"].median()
    older = frame.assign(age=frame["age"] + 50)
    assert pde_nn.train(older, run.model, "erm", **options).model.schema == schema


def test_samples_that_the_user_replaced_are_left_alone():
    data = load_dataset(survey())
    for train in (
        Split(data.train.x + 1, data.train.y),
        replace(data.train, x=data.train.x[:, :2]),
    ):
        kept = hold_out(replace(data, train=train), 0.25, 0)
        assert sum(split.x.sum() for split in kept.splits.values()) == train.x.sum()
