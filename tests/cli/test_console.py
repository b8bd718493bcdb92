"""Piped input, `save`, and plots without a file."""

import io
from pathlib import Path

import pytest

import modelspec
from modelspec.cli import figures
from modelspec.cli.main import main
from modelspec.results.blocks import Figure

CSV = "y,save,quit\n" + "\n".join(f"{k * k % 11 + k / 4},{k},{'ab'[k % 2]}" for k in range(24))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "d.csv").write_text(CSV)
    (tmp_path / "out").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def pipe(monkeypatch, capsys):
    def run(script, *arguments):
        monkeypatch.setattr("sys.stdin", io.StringIO(script))
        return main(list(arguments)), *capsys.readouterr()

    return run


def test_a_pipe_prints_results_and_nothing_else(pipe):
    expected = f"{modelspec.run('y ~ quit', 'd.csv')}\n\n3\n\n"
    assert pipe("# a comment\ny ~ quit\n\nshow (1 +\n\n2)", "--data", "d.csv") == (0, expected, "")


def test_a_pipe_goes_on_after_a_fault_and_exits_with_1(pipe):
    status, out, err = pipe('data """\nx\n1\n\n3\n"""\nshow z\nshow mean(x, na.rm=TRUE)\nshow (')
    assert (status, out.split()[-1]) == (1, "2")
    assert "line 7" in err and "line 9" in err
    assert pipe("show 1", "--data", "none.csv")[:2] == (1, "")


def test_save_and_quit_are_columns_too(pipe):
    specs = ["save ~ y", "quit ~ 1", "save - y ~ 1", "save = y ~ save", "save of 30 ~ 1"]
    status, out, _ = pipe("\n".join([*specs, "quit", "show 12345"]), "--data", "d.csv")
    assert (status, out) == (0, "".join(f"{modelspec.run(spec, 'd.csv')}\n\n" for spec in specs))


def test_a_saved_file_reproduces_the_session_from_its_own_folder(pipe, folder, monkeypatch):
    (folder / "it's.csv").write_text(CSV.replace(",", ";"))
    script = """#' Prose
        t = data 'it\\'s.csv', sep=";"
        let e = rnorm(n())
        ?ci
        let e = nope
        set seed=3
        e ~ quit, boot=bca(99)
        list
        save "out/a.mspec"
    """
    _, out, _ = pipe(script, "--data", "d.csv")
    lines = (folder / "out" / "a.mspec").read_text().splitlines()
    assert lines[:3] == ['data "../d.csv"', "#' Prose", 't = data "../it\'s.csv", sep=";"']
    assert len(lines) == 6 and "ci= (option)" in out
    monkeypatch.chdir(folder / "out")
    assert str(modelspec.run_file("a.mspec")[-1]) in out


def test_save_never_overwrites_silently(pipe, folder):
    (folder / "a.mspec").write_text("mine")
    status, _, err = pipe('show 1\nsave "a.mspec"\nsave "a.mspec", overwrite=FALSE')
    assert (status, err.count("exists"), (folder / "a.mspec").read_text()) == (1, 2, "mine")
    assert pipe('show 1\nsave "a.mspec", overwrite=TRUE')[0] == 0
    assert (folder / "a.mspec").read_text() == "show 1\n"


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("save", "in quotes"),
        ("save a.mspec", "in quotes"),
        ('save ""', "in quotes"),
        ('save "d.csv", overwrite=TRUE', "ends in .mspec"),
        ('save "a.mspec", force=TRUE', "no option `force`"),
        ('save "nowhere/a.mspec"', "cannot be written"),
    ],
)
def test_a_wrong_save_says_why(pipe, command, said):
    status, _, err = pipe(f"show 1\n{command}")
    assert status == 1 and said in err and "Traceback" not in err


def test_a_plot_gets_a_fresh_name_or_the_viewer(folder, monkeypatch):
    figure, opened = Figure("a plot", lambda format: format.encode()), []
    (folder / "plot-1.png").write_text("mine")
    assert figures.present(figure, view=False).endswith(" plot-2.png")
    assert [(folder / f"plot-{k}.png").read_text() for k in (1, 2)] == ["mine", "png"]
    monkeypatch.setattr("tempfile.tempdir", str(folder / "out"))
    monkeypatch.setattr(figures, "_open", opened.append)
    assert figures.present(figure, view=True) == f"Opened {opened[0]}"
    assert Path(opened[0]).read_text() == "png"


def test_a_piped_plot_is_saved_and_a_saved_one_stays_inside_its_folder(pipe, folder):
    script = 'plot y\nplot y, file="out/a.svg"\nplot y, file="b.svg"\nsave "out/a.mspec"'
    status, out, _ = pipe(script, "--data", "d.csv")
    assert (status, out.count("plot-")) == (0, 1)
    assert (folder / "plot-1.png").read_bytes().startswith(b"\x89PNG")
    saved = (folder / "out" / "a.mspec").read_text().splitlines()
    assert saved[2:] == ['plot y, file="a.svg"', 'plot y, file="b.svg"']
