import json
from pathlib import Path

import pytest

from fcombine import InputError
from fcombine.report.folder import MANIFEST, write_folder

OLD = {"report.html": "old", "figures/a.png": b"a", "figures/b.png": b"b"}
NEW = {"report.html": "new", "figures/a.png": b"A", "run.json": lambda path: path.write_text("{}")}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_a_second_run_replaces_the_first_and_leaves_the_users_files(tmp_path):
    write_folder(tmp_path, OLD)
    (tmp_path / "figures/mine.png").write_text("mine")
    write_folder(tmp_path, NEW)
    assert contents(tmp_path) == {
        "report.html": "new",
        "figures/a.png": "A",
        "run.json": "{}",
        "figures/mine.png": "mine",
    }


@pytest.mark.parametrize("name", ["run.json", "report.html"], ids=["never ours", "edited since"])
def test_a_file_of_the_users_is_not_overwritten(tmp_path, name):
    write_folder(tmp_path, OLD)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=name):
        write_folder(tmp_path, NEW)
    assert contents(tmp_path) == before


def test_an_edited_file_is_not_removed_as_stale(tmp_path):
    write_folder(tmp_path, OLD)
    (tmp_path / "figures/b.png").write_text("annotated")
    write_folder(tmp_path, NEW)
    assert contents(tmp_path)["figures/b.png"] == "annotated"


def test_a_file_where_a_folder_is_needed_is_refused(tmp_path):
    (tmp_path / "figures").write_text("mine")
    for place in (tmp_path, tmp_path / "figures"):
        with pytest.raises(InputError, match="figures is a file"):
            write_folder(place, NEW)


def test_a_manifest_reaches_nothing_outside_its_folder(tmp_path):
    write_folder(tmp_path / "other", OLD)
    folder = write_folder(tmp_path / "report", OLD)
    listed = json.loads((folder / MANIFEST).read_text())
    (folder / MANIFEST).write_text(json.dumps(listed | {"../other/report.html": listed["report.html"]}))
    write_folder(folder, NEW)
    assert (tmp_path / "other/report.html").read_text() == "old"


def test_a_failure_while_writing_leaves_the_previous_report(tmp_path):
    def full(path):
        raise OSError("no space left")

    before = contents(write_folder(tmp_path, OLD))
    with pytest.raises(OSError, match="no space"):
        write_folder(tmp_path, NEW | {"weights.csv": full})
    with pytest.raises(OSError, match="no space"):
        write_folder(tmp_path, NEW, meanwhile=lambda: full(None))
    assert contents(tmp_path) == before


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("step", range(8))
def test_a_failure_at_any_step_of_the_swap_is_undone_or_mended_by_the_next_run(tmp_path, monkeypatch, step, killed):
    before, real, moves = contents(write_folder(tmp_path, OLD)), Path.replace, []

    def replace(source, target):
        moves.append(source)
        if len(moves) == step + 1 or (killed and len(moves) > step):
            raise PermissionError("the file is open elsewhere")
        return real(source, target)

    with monkeypatch.context() as patch, pytest.raises(PermissionError):
        patch.setattr(Path, "replace", replace)
        write_folder(tmp_path, NEW)
    assert killed or contents(tmp_path) == before
    assert contents(write_folder(tmp_path, NEW)) == {"report.html": "new", "figures/a.png": "A", "run.json": "{}"}
