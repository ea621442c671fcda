import csv
import io

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from PIL import Image
from torch.utils.data import TensorDataset

import pde_nn
from pde_nn.data import Schema, load_dataset, read_inputs, write_table
from tests.data.files import IMAGES, save_classes

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def read(tmp_path):
    def save_and_read(text, columns=("a", "b")):
        (tmp_path / "new.csv").write_text(text)
        names, x = read_inputs(tmp_path / "new.csv", Schema((2,), (), columns))
        return names, x.tolist()

    return save_and_read


def test_images_are_prepared_exactly_as_for_training(tmp_path):
    (tmp_path / "cat" / "old").mkdir(parents=True)
    Image.fromarray(IMAGES[0]).resize((300, 200)).save(tmp_path / "cat" / "a.JPG")
    Image.fromarray(IMAGES[1]).convert("P").save(tmp_path / "cat" / "old" / "b.png")
    trained = load_dataset(tmp_path, size=8).train.x
    names, x = read_inputs(tmp_path, Schema((8, 8, 3), ()))
    assert names == ["cat/a.JPG", "cat/old/b.png"]
    assert_array_equal(x, trained, strict=True)
    names, x = read_inputs(tmp_path / "cat" / "a.JPG", Schema((8, 8, 1), ()))
    assert (names, x.shape) == (["a.JPG"], (1, 8, 8, 1))


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1.5,2\n3,4\n",
        "id,B,label,A\nu,2,,1.5\nv,4,cat,3\n",
        "New samples\n\nb;a\n2;1,5\n4;3",
        "1.5,2\n3,4\n",
    ],
)
def test_features_are_matched_by_name_or_else_by_place(read, text):
    assert read(text) == (["1", "2"], [[1.5, 2], [3, 4]])


@pytest.mark.parametrize("text", ["400,410\n1,2\n3,4\n", "Spectra\n410;7;400\n2;0;1\n4;0;3\n"])
def test_a_header_of_numbers_is_no_sample(read, text):
    assert read(text, ("400", "410")) == (["1", "2"], [[1, 2], [3, 4]])


@pytest.mark.parametrize("header", ["", "a,b\n", "Title\n\na,b\n"])
def test_an_empty_row_keeps_its_number_so_that_later_rows_do_not_shift(read, header):
    assert read(header + "1,2\n\n3,4\n,\n5,6\n\n") == (["1", "3", "5"], [[1, 2], [3, 4], [5, 6]])


def test_decimal_commas_in_a_lone_column_are_not_cut_off(tmp_path):
    (tmp_path / "new.csv").write_text("x\n1,5\n2,5\n")
    with pytest.raises(ValueError, match="row 2 has more cells than the header's 1"):
        read_inputs(tmp_path / "new.csv", Schema((1,), (), ("x",)))


def test_a_missing_column_is_named(read):
    with pytest.raises(ValueError, match="no column 'b'"):
        read("a,c\n1,2\n")


def test_a_label_is_never_taken_for_a_feature(read):
    assert read("label,u,v\n0,1,2\n", columns=None)[1] == [[1, 2]]
    with pytest.warns(UserWarning, match="taken for the label"):
        assert read("1,2,cat\n")[1] == [[1, 2]]
    with pytest.raises(ValueError, match=r"are 1 features.*\(2,\)"):
        read("u,label\n1,0\n", columns=None)


def test_a_run_of_format_1_has_no_value_for_an_empty_cell(read):
    with pytest.raises(ValueError, match="row 2, column 'a' is empty"):
        read("id,a,b\nu,,\nv,1,2\n")


def test_numpy_files_are_read(tmp_path):
    np.save(tmp_path / "a.npy", IMAGES[:2])
    np.savez(tmp_path / "a.npz", x=IMAGES[:2], y=[0, 1])
    np.savez(tmp_path / "b.npz", anything=IMAGES[:2])
    for name in ("a.npy", "a.npz", "b.npz"):
        names, x = read_inputs(tmp_path / name, Schema((32, 32, 3), ()))
        assert names == ["1", "2"]
        assert_array_equal(x, IMAGES[:2])
    assert read_inputs(tmp_path / "a.npy", Schema((8, 8, 1), ()))[1].shape == (2, 8, 8, 1)


def test_input_of_the_wrong_kind_is_refused(tmp_path):
    with pytest.raises(ValueError, match="holds no images"):
        read_inputs(tmp_path, Schema((8, 8, 3), ()))
    with pytest.raises(ValueError, match="takes 2 features"):
        read_inputs(save_classes(tmp_path), Schema((2,), ()))


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    formulas = ["=1+1", "+a", "-2+3", "@SUM(A1)", "\t=1", "＝1"]
    plain = ["猫, é", 'a "b"', "-1", "a=b"]
    write_table(tmp_path / "out.csv", ["=name", "p"], [[t, -0.5] for t in formulas + plain])
    raw = (tmp_path / "out.csv").read_bytes()
    assert raw.startswith(b"\xef\xbb\xbf")
    header, *rows = csv.reader(io.StringIO(raw.decode("utf-8-sig")))
    assert header == ["'=name", "p"]
    assert rows == [[text, "-0.5"] for text in [f"'{formula}" for formula in formulas] + plain]


def test_a_stream_gets_plain_csv_whatever_a_file_name_holds():
    write_table(stream := io.StringIO(), ["file", "p"], [["a\udcff\r=1", np.float32(0.25)]])
    assert stream.getvalue() == 'file,p\n"a\\udcff\n=1",0.25\n'


def test_an_existing_file_is_replaced_only_when_asked_and_only_whole(tmp_path):
    def failing_rows():
        yield [1]
        raise OSError("disk full")

    (path := tmp_path / "out.csv").write_text("mine")
    with pytest.raises(FileExistsError):
        write_table(path, ["a"], [])
    with pytest.raises(OSError, match="disk full"):
        write_table(path, ["a"], failing_rows(), overwrite=True)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("mine", [path])
    write_table(path, ["a"], [[1]], overwrite=True)
    assert path.read_text("utf-8-sig") == "a\n1\n"


def test_evaluate_and_predict_see_the_same_unrounded_float_images():
    x, y, seen = torch.rand(4, 3, 8, 8), torch.arange(4) % 2, []
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(192, 2))
    model.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    for source in ((x, y), (x.numpy(), y), TensorDataset(x, y)):
        pde_nn.evaluate(model, source)
    for source in (x, TensorDataset(x, y)):
        pde_nn.predict(model, source)
    assert [torch.equal(each, x) for each in seen] == [True] * 5
