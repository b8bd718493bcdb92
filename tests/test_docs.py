"""Every example runs, and what the docs print is what it prints.

A page's `modelspec` blocks run in one session, from a copy of `examples/`, and so do its `python` blocks. A `text`
block right after one must be lines of its output, in order, with `...` for lines left out.
"""

import contextlib
import io
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import modelspec

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"^```(modelspec|python)\n((?:(?!```).*\n)*)```\n(?:\n```text\n((?:(?!```).*\n)*)```)?", re.MULTILINE
)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    copy = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(copy)
    return copy


@pytest.mark.parametrize("name", sorted(path.name for path in (ROOT / "examples").glob("*.mspec")))
def test_example_runs(name, folder):
    report = modelspec.run_file(folder / name)
    assert len(report) > 1
    assert all(str(result) for result in report)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_page_prints_what_it_shows(page, folder):
    session, names = modelspec.Session(), {}
    for language, code, shown in BLOCK.findall(page.read_text("utf-8")):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            if language == "python":
                exec(code, names)
            else:
                (folder / "block.mspec").write_text(code, "utf-8")
                print(session.run_file("block.mspec"))
        lines = iter(printed.getvalue().splitlines())
        for line in shown.splitlines():
            assert line in ("", "...") or line in lines, f"not printed: {line!r}\n{printed.getvalue()}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)[^)]*\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_method_on_the_architecture_page_works():
    code = re.search(
        r'```\n("""The geometric.*?)```', (ROOT / "docs" / "architecture.md").read_text("utf-8"), re.DOTALL
    )
    use = """
import modelspec
data = {"y": [1, 4, 16, 2, 8, 32], "g": list("aaabbb")}
print(*modelspec.run("y ~ 1 | g, method=geometric, boot=percentile", data).tables["estimates"]["estimate"].round(9))
"""
    done = subprocess.run([sys.executable, "-c", code[1] + use], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["4.0", "8.0"]
