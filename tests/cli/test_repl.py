"""The REPL, driven through a pseudo-terminal and read off an emulated screen."""

import json
import os
import re
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

import modelspec
from modelspec.cli.main import main

if sys.platform == "win32":
    pytest.skip("needs a pseudo-terminal", allow_module_level=True)

import pexpect
import pyte

ROOT = Path(__file__).parents[2]
CSV = "y,x,body mass,g\n" + "\n".join(
    f"{k * k % 11 + k / 4},{k},{k % 7},{['ctl', 'low dose'][k % 2]}" for k in range(40)
)
HEADLINE = "y ~ x | g, robust=trim(0.2), ci=0.95"
PATIENCE = 60


class Terminal:
    def __init__(self, *arguments, **variables):
        unset = ("NO_COLOR", "DISPLAY", "WAYLAND_DISPLAY", "PROMPT_TOOLKIT_NO_CPR")
        env = {name: value for name, value in os.environ.items() if name not in unset}
        env |= {"TERM": "xterm", "PYTHONPATH": str(ROOT), "MODELSPEC_HISTORY": "history", "SSH_CONNECTION": "x"}
        command = ["-m", "modelspec", *arguments]
        self.child = pexpect.spawn(sys.executable, command, env=env | variables, dimensions=(100, 90), encoding="utf-8")
        self.child.delaybeforesend = None
        self.screen, self.raw = pyte.Screen(90, 100), ""
        self.screen.write_process_input = self.child.send  # the answer to "where is the cursor?"
        self.stream = pyte.Stream(self.screen)
        self.wait(r"^>")

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def wait(self, pattern):
        deadline = time.monotonic() + PATIENCE
        while not re.search(pattern, self.text, re.MULTILINE):
            try:
                chunk = self.child.read_nonblocking(100_000, max(deadline - time.monotonic(), 0))
            except pexpect.ExceptionPexpect:
                pytest.fail(f"{pattern!r} never came:\n{self.text}")
            self.raw += chunk
            self.stream.feed(chunk)

    def type(self, keys, until):
        self.child.send(keys)
        self.wait(until)

    def enter(self, line, until):
        """Waits for the text, and then for the next prompt."""
        self.type(line + "\r", until + r"[\s\S]*^>$")

    def leave(self, keys="quit\r"):
        self.child.send(keys)
        self.child.expect(pexpect.EOF, timeout=PATIENCE)
        self.child.close()
        return self.child.exitstatus


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "d.csv").write_text(CSV)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def terminal():
    opened = []

    def open_(*arguments, **variables):
        opened.append(Terminal(*arguments, **variables))
        return opened[-1]

    yield open_
    for each in opened:
        each.child.close(force=True)


def test_the_headline_spec_and_its_saved_file_give_the_numbers_of_python(terminal, folder, capsys):
    (folder / "out").mkdir()
    expected = modelspec.run(HEADLINE, "d.csv")
    repl = terminal("--data", "d.csv")
    repl.enter("y ~ nope", "no column `nope`")
    repl.enter(HEADLINE, "All strata")
    assert str(expected) in repl.text
    repl.enter('save "out/a.mspec"', "Saved 2 statements")
    assert repl.leave() == 0
    assert (folder / "out" / "a.mspec").read_text() == f'data "../d.csv"\n{HEADLINE}\n'
    assert main(["run", "out/a.mspec", "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)[-1] == expected.to_dict()


def test_ctrl_c_stops_a_long_bootstrap_and_loses_nothing(terminal, folder):
    repl = terminal("--data", "d.csv")
    repl.enter("let z = 2 * y\rm = z ~ x", "Coefficients")
    repl.type("m = y ~ x + z, method=lts, boot=percentile(999999)\r", "s left")
    repl.type("\x03", r"Stopped[\s\S]*^>$")
    repl.type("half a line\x03", r"half a line\n>$")
    repl.enter("list models", r"^m +ols +z ~ x$")
    repl.enter('save "a"', "Saved")
    assert repl.leave("\x04") == 0
    assert (folder / "a.mspec").read_text() == 'data "d.csv"\nlet z = 2 * y\nm = z ~ x\n'


def test_typing_completes_names_the_method_and_is_remembered(terminal, folder):
    repl = terminal("--data", "d.csv")
    repl.wait("40 rows, 4 columns")
    repl.type("bo\t ~ g", r"^> `body mass` ~ g$[\s\S]*Welch Two Sample t-test")
    repl.type(", rob\ttr\t", r"robust=trim\(0.2\)$[\s\S]*^ Yuen's test")
    repl.type(",\r", r"^\+")
    repl.type("where=g != ", '"low dose"')
    repl.enter('"l\t | x > 3', "^Cases: 38 used")
    repl.enter("\x1b[200~let a = x +\r  1\r\rshow max\rshow mean(a)\r\x1b[201~", r"no column `max`[\s\S]*^20.5$")
    assert repl.screen.buffer[1][0].fg == "green" and repl.screen.buffer[1][3].fg == "cyan"
    assert repl.leave() == 0
    assert stat.S_IMODE((folder / "history").stat().st_mode) == 0o600

    again = terminal("--data", "missing.csv", NO_COLOR="1")
    again.wait(r"There is no file missing.csv[\s\S]*No table")
    again.type("\x12body", r"`body mass` ~ g, robust")
    again.type("\x07\x03", r"^>$")
    again.enter('data "d.\t', "40 rows, 4 columns$")
    again.enter("y ~ (x\r", "never closed")
    codes = {code for codes in re.findall(r"\x1b\[([\d;]*)m", again.raw) for code in codes.split(";")}
    assert codes <= {"", "0", "1", "4", "7"}  # plain, bold, underlined and reversed


def test_the_prompt_needs_no_numpy():
    code = "import sys, modelspec.cli.prompt, modelspec.cli.repl; print('numpy' in sys.modules, 'lark' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True)
    assert done.stdout == "False False\n"
