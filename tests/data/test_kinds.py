"""Every column that is no identifier is read, or named in an error."""

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from pde_nn.data import load_dataset, samples_for

pytestmark = pytest.mark.filterwarnings("error")

NEW_YEAR = 19723  # 2024, in days since 1970


def load(cells):
    return load_dataset(pd.DataFrame({"c": cells, "y": np.arange(len(cells)) % 2}))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["(1.5)", "2", "($3)"], [-1.5, 2, -3]),
        (["1.5 kg", "2 kg", "30kg"], [1.5, 2, 30]),
        (["1.5", "None", "2.5"], [1.5, 2, 2.5]),
        (pd.to_timedelta(["1h", "2 days", None]), [3600, 172800, 88200]),
        (["0:01:30", "1 day, 0:00:00", "25:00:00"], [90, 86400, 90000]),
        (["08:30", "12:00", "23:59"], [30600, 43200, 86340]),
        (["2:01 PM", "12:00 AM", "9:30 am"], [50460, 0, 34200]),
        (["1:01.5", "1h 30m", "PT5M", "1 day", "-0:01:00"], [61.5, 5400, 300, 86400, -60]),
        (["USD 1.50", "USD 2.00", "USD -3.25"], [1.5, 2, -3.25]),
        (["$(1.50)", "$-2", "$3"], [-1.5, -2, 3]),
        (["Q2 2024", "02/2024", "Monday, January 1, 2024"], NEW_YEAR + np.array([91, 31, 0])),
        ([f"{k % 12} kg" for k in range(48)], np.arange(48) % 12),
        (pd.period_range("2024-01", periods=3, freq="M"), NEW_YEAR + np.array([0, 31, 60])),
        (["2024Q1", "2024-02", "Mar 2024"], NEW_YEAR + np.array([0, 31, 60])),
        (["31/01/2024", "01/02/2024", "2024/01/02"], NEW_YEAR + np.array([30, 31, 1])),
        (["1/31/24", "1/2/24", "1/1/24"], NEW_YEAR + np.array([30, 1, 0])),
        (["1 Jan 2024", "Feb 1, 2024", "02-Jan-24"], NEW_YEAR + np.array([0, 31, 1])),
        (pd.array(["1", "2", None], pd.ArrowDtype(pa.string())), [1, 2, 1.5]),
    ],
)
def test_a_column_becomes_its_values(cells, values):
    np.testing.assert_array_equal(load(cells).train.x[:, 0], values)


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (pd.Categorical(["02134", "10001"] * 2), ["02134", "10001"]),
        (["NA", None, "EU", "EU"], ["", "EU", "NA"]),
        (["None", "Low"] * 2, ["Low", "None"]),
        (["2WD", "4WD"] * 2, ["2WD", "4WD"]),
        (pd.array(["a", None, "a", "b"], pd.ArrowDtype(pa.string())), ["", "a", "b"]),
    ],
)
def test_a_column_becomes_its_categories(cells, names):
    data = load(cells)
    assert data.columns == tuple(f"c={name}" for name in names)
    assert data.train.x.sum(1).tolist() == [1] * 4


@pytest.mark.parametrize(
    "cells",
    [["1.5 kg", "2 kg", "300 g"], ["59:30", "1:02:03", "1:05:00"], [[1, 2], [3, 4], [5, 6]]],
)
def test_a_column_that_cannot_be_read_is_named(cells):
    with pytest.raises(ValueError, match=r"olumn 'c'.*name (it|the column) in ignore"):
        load(cells)


def test_new_rows_are_read_in_the_spelling_of_training():
    dated, weighed = load(["31/01/2024", "01/02/2024"]).schema, load(["1 g", "2 g", "3 g"]).schema
    assert samples_for(pd.DataFrame({"c": ["02/01/2024"]}), dated) == NEW_YEAR + 1
    assert samples_for(pd.DataFrame({"c": ["5 g", "6"]}), weighed).tolist() == [[5], [6]]
    with pytest.raises(ValueError, match=r"'5 kg', which is not a number such as -1\.5 g"):
        samples_for(pd.DataFrame({"c": ["5 kg"]}), weighed)


@pytest.mark.parametrize(
    ("known", "new"),
    [
        (["31/01/2024", "01/02/2024"], ["03/10/2024", "03/25/2024"]),
        (["1:00:00", "0:10:00"], ["45:10"]),
    ],
)
def test_new_rows_cannot_change_that_spelling(known, new):
    with pytest.raises(ValueError, match=f"{new[-1]}', which is not a"):
        samples_for(pd.DataFrame({"c": new}), load(known).schema)


def test_many_categories_that_each_recur_are_read():
    assert load([f"c{k % 120}" for k in range(3000)]).train.x.shape[1] == 120


def test_identifiers_are_ignored_and_listed(capsys):
    frame = pd.DataFrame({"PassengerId": [7, 8, 9], "seat": ["1A", "12B", "7C"], "acid": [1, 2, 3]})
    assert load_dataset((frame, [0, 1, 0])).columns == ("acid",)
    assert capsys.readouterr().err.endswith("ignored: 'PassengerId', 'seat'\n")


def workbook(path, *sheets):
    book = openpyxl.Workbook(write_only=True)
    for state, rows in sheets:
        sheet = book.create_sheet()
        sheet.sheet_state = state
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_hidden_sheet_is_passed_over(tmp_path):
    sheets = ("hidden", [["k", "y"], [9, "u"]]), ("visible", [["x", "y"], [1, "a"], [2, "b"]])
    assert load_dataset(workbook(tmp_path / "a.xlsx", *sheets)).classes == ("a", "b")


def test_formulas_without_values_are_named(tmp_path):
    rows = [["x", "twice", "y"], [1, "=A2*2", "a"], [2, "=A3*2", "b"]]
    path = workbook(tmp_path / "a.xlsx", ("visible", rows))
    with pytest.raises(ValueError, match="'twice' holds formulas"):
        load_dataset(path)
    assert load_dataset(path, ignore="twice").columns == ("x",)
