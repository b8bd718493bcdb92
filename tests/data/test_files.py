import gzip
import os
from pathlib import Path

import pytest

import modelspec
from modelspec.data import files, readers
from modelspec.errors import DataError, SpecError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_spec_files_in_any_encoding(encoding, tmp_path):
    script = "# Die Größe der Männer, für jede Stadt\ngröße ~ a+b-c\n"
    (tmp_path / "a.mspec").write_bytes(script.replace("\n", "\r\n").encode(encoding))
    assert files.read_text(tmp_path / "a.mspec") == script


def test_a_url_is_not_read():
    with pytest.raises(DataError, match="not a local file"):
        modelspec.run('data "file:///d.csv"')


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_neither_read_nor_replaced(tmp_path):
    os.mkfifo(tmp_path / "d.csv")
    with pytest.raises(DataError, match="a device or a pipe"):
        readers.load(tmp_path / "d.csv")
    with pytest.raises(DataError, match="not an ordinary file"):
        files.write(tmp_path / "d.csv", b"")


def test_unpacking_stops_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "UNPACKED_BYTES", 10**6)
    (tmp_path / "d.csv.gz").write_bytes(gzip.compress(b"0" * 2 * 10**6))
    with pytest.raises(DataError, match="limit of 1 MB and 200 times"):
        readers.load(tmp_path / "d.csv.gz")


def test_output_stays_inside_the_folder(tmp_path):
    (home := tmp_path / "home").mkdir()
    (home / "out").symlink_to(tmp_path)
    (home / "link.png").symlink_to(tmp_path / "f.png")
    assert files.output_path(home, "plots/f.png") == home.resolve() / "plots" / "f.png"
    for name in ["../f.png", "../home2/f.png", str(tmp_path / "f.png"), "out/f.png", "link.png", "C:\\f.png", "", "\0"]:
        with pytest.raises(SpecError, match="inside the folder"):
            files.output_path(home, name)


def test_an_input_is_not_written_over_under_any_name(tmp_path):
    (data := tmp_path / "d.csv").write_text("x\n1\n")
    (tmp_path / "link.csv").symlink_to(data)
    readers.load(data)
    for path in [data, tmp_path / "link.csv"]:
        with pytest.raises(DataError, match="is an input"):
            files.write(path, b"lost")
    assert data.read_text() == "x\n1\n"


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    files.write(out := tmp_path / "out.txt", b"old")
    monkeypatch.setattr(Path, "replace", full)
    with pytest.raises(DataError, match="No space"):
        files.write(out, b"new")
    assert (list(tmp_path.iterdir()), out.read_bytes()) == ([out], b"old")
