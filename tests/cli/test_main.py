import json
import subprocess
import sys

import pytest

import modelspec
from modelspec.cli.main import main

CSV = "y,x,g\n" + "\n".join(f"{k * k % 11 + k / 4},{k},{'ab'[k % 2]}" for k in range(24))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "d.csv").write_text(CSV)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_file_a_line_and_python_give_the_same_numbers(folder, capsys):
    spec = "y ~ x | g, robust=trim(0.2), boot=percentile(39)"
    (folder / "sub").mkdir()
    (folder / "sub" / "a.mspec").write_text(f'data "../d.csv"\nlet z = 1\n{spec}')
    assert main(["run", "sub/a.mspec", "--format", "json"]) == 0
    from_file = json.loads(capsys.readouterr().out)
    assert main(["--data", "d.csv", "run", "-e", spec, "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out) == from_file[1:] == [modelspec.run(spec, "d.csv").to_dict()]


def test_the_results_before_a_fault_are_still_shown(folder, capsys):
    arguments = ["run", "-e", "y ~ g\ny ~ nope\ny ~ x", "--data", "d.csv"]
    assert main(arguments) == 1
    shown = capsys.readouterr()
    assert "Welch" in shown.out and "regression" not in shown.out and "line 2" in shown.err
    assert main([*arguments, "-o", "r.html"]) == 1
    page = (folder / "r.html").read_text()
    assert "Welch" in page and "no column `nope`" in page


def test_a_run_with_no_result_leaves_an_earlier_report(folder):
    (folder / "r.html").write_text("yesterday")
    assert main(["run", "-e", "y ~ nope", "--data", "d.csv", "-o", "r.html"]) == 1
    assert (folder / "r.html").read_text() == "yesterday"


def test_the_input_is_never_the_output(folder):
    assert main(["run", "-e", "show 1", "--data", "d.csv", "-o", "d.csv", "--format", "text"]) == 1
    assert (folder / "d.csv").read_text() == CSV


@pytest.mark.parametrize(
    "arguments", [["run"], ["run", "a", "-e", "b"], ["run", "-e", "show 1", "-o", "a.pdf"], ["go"], ["run", "d.csv"]]
)
def test_a_wrong_command_line_exits_with_2(arguments):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)


def test_check_finds_every_fault_once_and_fits_nothing(folder, capsys, monkeypatch):
    monkeypatch.setattr("modelspec.methods.declare.Method.run", None)
    script = """data "d.csv"
        y ~ xx + gg, cl=0.9
        y ~ (x
        )  +* 2
        let z = lg(x)
        z ~ x
        y ~ g, weights=x
        m = y ~ x
        normality m
        describe y + nope
        describe y, trim=3
        m, ci=95
    """
    assert main(["check", "-e", script]) == 1
    shown = capsys.readouterr().out
    lines = [int(line.split()[1].rstrip(",")) for line in shown.splitlines() if line.startswith("line ")]
    assert lines == [2, 2, 2, 4, 5, 7, 10, 11, 12]
    assert main(["check", "-e", "m = y ~ x\nnormality m", "--data", "d.csv"]) == 0


def test_a_markdown_document_is_woven(folder, capsys):
    text = '# Notes\n\nMy <b>own</b> text.\n\n```modelspec\ndata "d.csv"\ny ~ g\n```\n\n```python\nx = 1\n```\n'
    (folder / "notes.md").write_text(text)
    assert main(["run", "notes.md"]) == 0
    woven = capsys.readouterr().out
    assert woven.index("My <b>own</b> text.") < woven.index("Welch") < woven.index("```python\nx = 1")
    (folder / "bad.md").write_text(text.replace("y ~ g", "y ~ nope"))
    assert main(["run", "bad.md"]) == 1
    assert "bad.md, line 7" in capsys.readouterr().err


@pytest.mark.parametrize("arguments", [["--help"], ["run", "-e", "y ~ ~ x", "--data", "d.csv"]])
def test_help_and_a_syntax_error_import_no_pandas(arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "modelspec", *arguments], capture_output=True, text=True, check=False
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "modelspec.cli.main" in imported
    assert not imported & {"pandas", "scipy.stats", "formulaic", "matplotlib", "prompt_toolkit"}


@pytest.mark.parametrize("command", ["run", "check"])
def test_a_level_in_an_error_cannot_steer_the_terminal(command, folder, capsys):
    (folder / "e.csv").write_text("y,g\n" + "1,a\n" * 99 + "2,\x1b[2J\n")
    assert main([command, "-e", 'y ~ relevel(g, "z")', "--data", "e.csv"]) == 1
    shown = "".join(capsys.readouterr())
    assert "[2J" in shown and "\x1b" not in shown
