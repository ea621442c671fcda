import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pde_nn.data import Schema, load_dataset
from pde_nn.data.tables import sheets
from pde_nn.data.tables.numerals import parse_number

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "length,width,kind\n5.1,-3.25,thé\n1200.5,0.125,café\n7,3,thé\n"
VALUES = np.array([[5.1, -3.25], [1200.5, 0.125], [7, 3]], np.float32)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
BODY = CLEAN.partition("\n")[2]


@pytest.fixture
def load(tmp_path):
    def save_and_load(text, saved_as="utf-8", **options):
        (tmp_path / "table.CSV").write_bytes(text.encode(saved_as))
        return load_dataset(tmp_path / "table.CSV", **options)

    return save_and_load


def assert_clean(data, columns=("length", "width")):
    assert (data.classes, data.columns) == (("café", "thé"), columns)
    assert_array_equal(data.train.x, VALUES, strict=True)
    assert data.train.y.tolist() == [1, 0, 1]


FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",", "   "),
    "spaces and thousands commas": "length width kind\n5.1 -3.25 thé\n1,200.5 0.125 café\n7 3 thé",
    "decimal commas": GERMAN,
    "quoted decimal commas": '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "thousands commas": CLEAN.replace("1200.5", '"1,200.50"'),
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands spaces": GERMAN.replace("1200", "1\u202f200"),
    "formats": CLEAN.replace("-", "−").replace("0.125", "12.5%").replace("7", "$7.00"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Leaves, 2024\n" + GERMAN,
    "padded title": "Leaves,,\nRows,3,\n,,\n" + CLEAN,
    "sep line": "sep=;\n" + GERMAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n ,,\n"),
    "empty columns": "," + CLEAN.replace("\n", ",,\n,"),
    "row numbers": "".join(f"{k or ''},{row}\n" for k, row in enumerate(CLEAN.splitlines())),
    "savetxt header": "# " + CLEAN,
    "separate accents": CLEAN.replace("é", "e\u0301", 1),
    "LABEL first": "LABEL,length,width\nthé,5.1,-3.25\ncafé,1200.5,.125\nthé,7e0,3",
}


@pytest.mark.parametrize("form", FORMS)
def test_an_ordinary_file_reads_as_the_clean_one(load, form):
    assert_clean(load(FORMS[form]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_every_form_of_unicode_reads_as_the_clean_file(load, encoding):
    assert_clean(load(GERMAN, encoding))


def test_a_code_page_is_assumed_aloud_and_can_be_set(load):
    with pytest.warns(UserWarning, match="Windows-1252. If 'thé' looks wrong"):
        assert_clean(load(GERMAN, "cp1252"))
    assert load("x,y\n1,кот\n", "cp1251", encoding="cp1251").classes == ("кот",)


@pytest.mark.parametrize("title", ["", "Leaves\n\n"])
def test_a_file_without_a_header_loses_no_row(load, title):
    assert_clean(load(title + BODY), columns=None)


def test_columns_may_be_named_by_numbers(load):
    assert_clean(load("400,410,Label\n" + BODY), ("400", "410"))
    assert_clean(load("400,410,leaf\n" + BODY, label="leaf"), ("400", "410"))


@pytest.mark.parametrize("header", ["0,1,2", "0,1,leaf"])
def test_the_default_header_of_pandas_is_not_a_sample(load, header):
    with pytest.warns(UserWarning, match="read as the header"):
        assert len(load(header + "\n0.5,1.5,0\n2.5,3.5,1\n").train) == 2


@pytest.mark.parametrize(
    "text", ["0,1,2\n5,5,0\n2,3,1", "0,1,a\n5,5,b\n2,3,b", "4,4,target\n5,5,b\n2,3,target"]
)
def test_a_first_sample_that_resembles_a_header_is_kept(load, text):
    assert len(load(text).train) == 3


def test_label_and_ignore_pick_columns_in_any_case(load):
    data = load("Kind,name,x,ok\na,Ann,1,TRUE\nb,Bob,2,false\n", label="kind", ignore="NAME")
    assert (data.classes, data.columns) == (("a", "b"), ("x", "ok"))
    assert data.train.x.tolist() == [[1, 1], [2, 0]]
    assert load("a,1\nb,2\n", label="1").classes == ("a", "b")


def test_numeric_labels_sort_as_numbers_and_codes_keep_their_spelling(load):
    assert load("x;y\n1;10\n2;2,0\n3;2,0\n4;-1\n").classes == ("-1", "2", "10")
    assert load("x,y\n1,007\n2,Na\n3,None\n").classes == ("007", "Na", "None")


@pytest.mark.parametrize(
    "labels", [["1", "1,000"], ["038.0", "38.0"], ["250", "250.00", "V45"], ["1,5", "1.5", "a"]]
)
def test_labels_that_differ_stay_apart_and_as_they_were_typed(load, labels):
    data = load("x;y\n" + "".join(f"1;{label}\n" for label in labels * 2))
    assert [data.classes[y] for y in data.train.y] == labels * 2


def test_two_spellings_of_one_number_are_merged_aloud(load):
    with pytest.warns(UserWarning, match=r"'2\.0', '2' are read as numbers"):
        assert load("x,y\n1,2.0\n2,2\n3,1\n").classes == ("1", "2")


@pytest.mark.parametrize("word", ["", "NA", "N/A", "NULL", "?", "nan", "#N/A"])
def test_rows_without_a_label_are_counted_and_left_out(load, word):
    with pytest.warns(UserWarning, match="2 of 5 rows have no label.*first in row 5"):
        assert_clean(load(CLEAN + f"1,1,{word}\nnote,,{word}\n"))


def test_a_class_that_the_model_knows_is_never_missing_or_respelt(load):
    assert load("x,y\n1,NA\n", like=Schema((1,), ("EU", "NA"))).train.y.tolist() == [1]
    assert load("x,y\n1,2.0\n", like=Schema((1,), ("2", "2.0", "V"))).train.y.tolist() == [1]


@pytest.mark.parametrize(("mark", "value"), [(",", 1.125), (".", 1125)])
def test_only_an_ambiguous_number_needs_the_decimal_mark(load, mark, value):
    text = "x;y\n1,125;a\n15;b\n"
    with pytest.raises(ValueError, match=r"'1,125' could be 1125 or 1\.125.*Set decimal"):
        load(text)
    assert load(text, decimal=mark).train.x[0, 0] == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("5.1", "5.l"), "row 2, column 'length' holds '5.l'"),
        (CLEAN.replace("0.125", "inf"), "row 3, column 'width' holds 'inf'"),
        (CLEAN.replace("0.125", "1_0"), "row 3, column 'width' holds '1_0'"),
        (BODY.replace("5.1", "five"), "row 1, column '1' holds 'five'"),
        ("x,y\n1,a\n2,b\n1,a\ntwo,b\n2,a\n", "row 5, column 'x' holds 'two'"),
        ("d,y\n01/02/2024,a\n03/02/2024,b\n", "'01/02/2024' may begin with the day or"),
        (CLEAN.replace("thé", ""), "2 of 3 rows have no label in column 'kind'"),
        (CLEAN.replace("thé", '"thé'), "line 2 has a stray quote"),
        (CLEAN.replace(".", ","), "row 2 has more cells than the header's 3"),
        (GERMAN.replace("0,125", "0.125"), "row 3.*'0.125'.*number such as -1,5"),
        (CLEAN.replace("café", '"café'), "line 3 has a stray quote"),
        (CLEAN.replace("width", "length"), "no single column for 'length'"),
        (CLEAN.replace("kind\n", "kind\ncm,cm,-\n"), "row 2, column 'length' holds 'cm'"),
        ("t,y\n1700000001,a\n1700000002,b\n", "Column 't'.*Subtract 1700000001"),
        ("x,y\n" + "".join(f"1,{k}.5\n" for k in range(9)), "column 'y'.*look continuous"),
        ("kind\na\nb\n", "2 rows of 0 features.*at least one"),
        ("x,y\n", "no rows of data"),
        ("", "no rows of data"),
    ],
)
def test_a_fault_is_named_with_its_place(load, text, message):
    with pytest.raises(ValueError, match=message):
        load(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("no,y\n" + "".join(f"{k * k},{k % 2}\n" for k in range(20)), "'no' seems to number"),
        ("Target,y\n1,a\n0,b\n", "'Target' is a feature.*name it in label"),
        ("rooms,y\n" + "1,a\n2,b\n3+,b\n" * 2, r"'3\+' among numbers, and is read as categories"),
        ("sex,y\n" + "male,a\nMale,b\n" * 2, "'Male', 'male' are kept apart"),
        ("x,y\n" + "1,a\n2,b\n" * 5 + "15,Total\n", "row 12 is the only sample of class 'Total'"),
        ("400,410,leaf\n5,5,0\n2,3,1\n", "row 1 is the only sample of class 'leaf'"),
        ("x,y\n1,cat\n2,Cat\n", "'Cat', 'cat' are kept apart"),
    ],
)
def test_a_likely_slip_gets_a_warning(load, text, message):
    with pytest.warns(UserWarning, match=message):
        load(text)


def test_row_numbers_are_not_confused_with_a_column_named_by_a_number(load):
    assert load(",0,1,label\n0,5,6,a\n1,7,8,b\n").train.x.tolist() == [[5, 6], [7, 8]]


def test_a_file_past_the_limit_is_refused(load, monkeypatch):
    monkeypatch.setattr(sheets, "LARGEST_BYTES", 10)
    with pytest.raises(ValueError, match=r"Convert it to \.npz"):
        load(CLEAN)


def test_like_matches_columns_and_classes_by_name(load):
    model = Schema((2,), ("thé", "maté", "café"), ("width", "length"))
    data = load("Length,kind,WIDTH,note\n1,café,2,hello\n", like=model)
    assert (data.schema, data.train.x.tolist(), data.train.y.tolist()) == (model, [[2, 1]], [2])
    assert load("LENGTH,WIDTH,KIND\n1,2,CAFÉ\n", like=model).train.y.tolist() == [2]
    with pytest.raises(ValueError, match=r"no column 'width'.*Is it 'widht'"):
        load("length,widht,kind\n1,2,thé\n", like=model)


def test_a_test_table_beside_the_training_table_shares_its_columns_and_classes(tmp_path):
    (tmp_path / "train.csv").write_text(CLEAN, "utf-8")
    (tmp_path / "test.csv").write_text("width;kind;length\n1,5;thé;2\n", "utf-8")
    beside = load_dataset(tmp_path / "train.csv", test=tmp_path / "test.csv")
    for data in (load_dataset(tmp_path), beside):
        assert_clean(data)
        assert (data.test.x.tolist(), data.test.y.tolist()) == ([[2, 1.5]], [1])


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_printed_numbers_read_back_with_either_mark(value):
    for text in (repr(value), f"{value:,}"):
        assert parse_number(text, ".") == value
        assert parse_number(text.translate(str.maketrans(".,", ",.")), ",") == value


@settings(max_examples=150)
@given(
    rows=st.lists(
        st.tuples(st.integers(200, 99_999), st.sampled_from(["a", "b, c", 'd "e"', "f;g", "h i"])),
        min_size=1,
        max_size=5,
    ),
    separator=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    header=st.booleans(),
    title=st.sampled_from([[], [["My results"]], [["Table 1", "", ""], []]]),
)
def test_what_a_spreadsheet_writes_reads_back(
    tmp_path_factory, rows, separator, mark, header, title
):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    cells = [[f"{n / 4:.2f}".replace(".", mark), -n, name] for n, name in rows]
    with path.open("w", newline="") as stream:
        top = [["size, cm", "n", "kind"]] if header else []
        csv.writer(stream, delimiter=separator).writerows(title + top + cells)
    data = load_dataset(path)
    assert data.train.x.tolist() == [[n / 4, -n] for n, _ in rows]
    assert [data.classes[y] for y in data.train.y] == [name for _, name in rows]
