"""Reports in every format, opened by the programs that people open them with."""

import hashlib
import os
import re
import shutil
import subprocess

import docx
import pytest
from markdown_it import MarkdownIt

import modelspec

LEVEL = r"<img src=x> *a*_b_|$c$ \end{x} [l](u) 5% #&~^ αß日"
SCRIPT = r"""#' # A <script>document.title = "ran"</script> report
#' Text with **bold**, `code`, \input{x}, [a link](https://example.org/a%20b#c), [another](javascript:x())
#' and ![an image](https://example.org/i.png).
#'
#' 1. first
#' 2. second
data "d.csv"
`<y> $` ~ g
`<y> $` ~ x * g
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    rows = (f"{k * k % 11},{k},{['plain', LEVEL][k % 2]}" for k in range(24))
    (folder / "d.csv").write_text("<y> $,x,g\n" + "\n".join(rows), "utf-8")
    (folder / "r.mspec").write_text(SCRIPT, "utf-8")
    report = modelspec.run_file(folder / "r.mspec")
    for suffix in ("html", "md", "tex", "docx", "json", "txt"):
        report.save(folder / f"r.{suffix}")
    return folder


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[0]} is not installed")


def run(*command, folder):
    return subprocess.run(
        command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=180, check=True
    ).stdout


def test_the_footer_has_versions_the_seed_and_the_hash_of_the_data(folder):
    page = (folder / "r.html").read_text("utf-8")
    assert hashlib.sha256((folder / "d.csv").read_bytes()).hexdigest() in page
    assert f"modelspec {modelspec.__version__}" in page and "Seed: 1." in page


def test_the_page_loads_in_a_browser_and_users_text_stays_text(folder):
    quiet = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    quiet += ["--disable-component-update", "--disable-sync", f"--user-data-dir={folder / 'profile'}"]
    quiet += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    browser = program("chromium", "chromium-browser", "google-chrome")
    dom = run(browser, "--headless", *quiet, "--dump-dom", (folder / "r.html").as_uri(), folder=folder)
    assert "<title>A &lt;script&gt;" in dom and "&lt;img src=x&gt;" in dom
    assert dom.count("<table") >= 4 and "<strong>bold</strong>" in dom
    assert not re.search("<(script|img|link)", dom)
    assert re.findall(r'href="(.*?)"', dom) == ["https://example.org/a%20b#c"]


def test_markdown_keeps_users_text_as_text(folder):
    page = MarkdownIt("commonmark").enable("table").render((folder / "r.md").read_text("utf-8"))
    assert not re.search("<(script|img)", page)
    assert f">{LEVEL.replace('&', '&amp;').replace('<', '&lt;').replace('>', '&gt;')}</td>" in page
    assert "<li>\n<p>second</p>" in page


def test_the_latex_compiles(folder):
    run(program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "r.tex", folder=folder)
    text = run(program("pdftotext"), "-layout", "r.pdf", "-", folder=folder)
    assert r"\end{x} [l](u) 5% #&~^" in text and r"\input{x}" in text


def test_word_has_real_tables(folder):
    tables = docx.Document(folder / "r.docx").tables
    assert LEVEL in [cell.text for table in tables for cell in table.columns[0].cells]
    assert "Std. Error" in [cell.text for cell in tables[-1].rows[0].cells]


def test_the_word_file_opens_in_libreoffice(folder):
    profile = f"-env:UserInstallation={(folder / 'office').as_uri()}"
    run(
        program("libreoffice", "soffice"),
        profile,
        "--headless",
        "--convert-to",
        "txt:Text",
        "--outdir",
        "out",
        "r.docx",
        folder=folder,
    )
    assert "Welch Two Sample t-test" in (folder / "out" / "r.txt").read_text("utf-8", "replace")
