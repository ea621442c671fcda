import json

from pde_nn.lessons.handout import SOURCE, lessons


def cells(path):
    return json.loads(path.read_bytes())["cells"]


def test_the_whole_course_is_written(cli, tmp_path):
    folder = tmp_path / "new" / "course"
    status, printed, _ = cli("lessons", folder)
    assert status == 0
    assert "Wrote 11 lessons" in printed
    assert [path.name.split("-")[0] for path in lessons()] == [str(n) for n in range(1, 12)]
    written = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert written == {path.name: path.read_bytes() for path in [SOURCE / "README.md", *lessons()]}


def test_the_solutions_and_nothing_else_can_be_left_out(cli, tmp_path):
    assert cli("lessons", tmp_path, "--no-solutions")[0] == 0
    for path in lessons():
        rest = [cell for cell in cells(path) if "<details>" not in "".join(cell["source"])]
        assert cells(tmp_path / path.name) == rest != cells(path)


def test_a_students_work_is_kept_and_what_is_missing_is_written(cli, tmp_path):
    worked = [tmp_path / "1-transport.ipynb", tmp_path / "README.md"]
    for path in worked:
        path.write_text("mine")
    status, printed, _ = cli("lessons", tmp_path, "--no-solutions")
    assert status == 0
    assert [path.read_text() for path in worked] == ["mine", "mine"]
    assert f"Kept {worked[0]}" in printed
    assert "Wrote 10 lessons" in printed
    assert len(list(tmp_path.iterdir())) == 12


def test_a_handout_is_refused_where_solutions_would_remain(cli, tmp_path):
    cli("lessons", tmp_path)
    status, _, errors = cli("lessons", tmp_path, "--no-solutions")
    assert (status, "holds solutions" in errors) == (1, True)


def test_a_file_is_no_folder(cli, tmp_path):
    (tmp_path / "notes").write_text("mine")
    status, _, errors = cli("lessons", tmp_path / "notes")
    assert status == 1
    assert "is a file. Give a folder" in errors
