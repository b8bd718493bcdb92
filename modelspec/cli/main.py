"""The command line. Exit status: 0; 1 for a fault in the spec or data; 2 for a wrong command line."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from modelspec.errors import Error, plural
from modelspec.render.controls import harmless
from modelspec.version import __version__

_EXAMPLE = "example: modelspec run -e 'y ~ x | g, robust=trim(0.2)' --data survey.csv"
_TABLES = (".csv", ".tsv", ".xlsx", ".parquet", ".sav", ".dta", ".rds")


def _parser() -> argparse.ArgumentParser:
    about = "Statistical inference in one line. Without a command, opens the REPL."
    parser = argparse.ArgumentParser(prog="modelspec", description=about, epilog=_EXAMPLE)
    parser.add_argument("--version", action="version", version=f"modelspec {__version__}")
    commands = parser.add_subparsers(dest="command")
    run = commands.add_parser("run", help="run a spec file, a Markdown document or a spec", epilog=_EXAMPLE)
    check = commands.add_parser("check", help="find every fault in a spec file, without fitting anything")
    for command in (run, check):
        source = command.add_mutually_exclusive_group(required=True)
        source.add_argument("file", nargs="?", type=Path, metavar="FILE", help="a .mspec file or a Markdown document")
        source.add_argument("-e", dest="spec", metavar="SPEC", help="statements, in place of a file")
    for each in (parser, run, check):
        unset = None if each is parser else argparse.SUPPRESS  # so that they may stand before the command too
        each.add_argument("--data", metavar="PATH", default=unset, help="the table to start with")
        each.add_argument(
            "--scheduler", metavar="ADDRESS", default=unset, help="a Dask cluster to spread the work over"
        )
    formats = ("text", "json", "markdown", "html", "latex", "docx")
    run.add_argument("--format", choices=formats, help="by default that of OUT's extension, else text")
    run.add_argument("-o", dest="out", type=Path, metavar="OUT", help="write to this file")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    words = sys.argv[1:] if argv is None else argv
    if words and words[0].endswith((".mspec", ".md", ".qmd")) and words[0][0] != "-":
        parser.error(f"a file needs a command: modelspec run {words[0]}")
    arguments = parser.parse_args(words)
    if arguments.command and arguments.file and arguments.file.suffix.lower() in _TABLES:
        parser.error(f"FILE holds statements. For a table, write --data {arguments.file}")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a console that lacks a letter must not cost the results
    try:
        with ExitStack() as cleanup:
            client = cleanup.enter_context(_connect(arguments.scheduler)) if arguments.scheduler else None
            if arguments.command == "run":
                return _run(arguments, client, parser)
            if arguments.command == "check":
                return _check(arguments)
            from modelspec.cli.repl import repl

            return repl(arguments.data, client)
    except Error as error:
        print(harmless(f"Error: {error}"), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise Error("--scheduler needs Dask.", 'In the clone of modelspec, run: pip install ".[cluster]"') from None
    try:
        return Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError, KeyError) as fault:
        raise Error(f"No scheduler answers at {address}: {fault}", "Check the address, and that it runs.") from None


def _run(arguments: argparse.Namespace, client: Any, parser: argparse.ArgumentParser) -> int:
    from modelspec.report import Part, as_text
    from modelspec.result import format_of
    from modelspec.session import Session
    from modelspec.syntax.documents import SUFFIXES

    woven = arguments.file and arguments.file.suffix.lower() in SUFFIXES
    try:
        format = arguments.format or (format_of(arguments.out) if arguments.out else "markdown" if woven else "text")
    except Error as error:
        parser.error(f"{error.cause} {error.mend}")
    if format == "docx" and not arguments.out and sys.stdout.isatty():
        parser.error("a Word document needs a file: add -o report.docx")

    session, parts, gap = Session(arguments.data, client=client), list[Part](), ""
    live = format == "text" and not arguments.out  # each result is printed as it comes
    try:
        for part in session._parts(arguments.file or arguments.spec):
            parts.append(part)
            if live and (shown := as_text(part)):
                print(gap + shown, flush=True)
                gap = "\n\n"
    except Error as error:
        parts.append(error)
        print(harmless(f"{gap[:1]}Error: {error}"), file=sys.stderr)
    failed = bool(parts) and isinstance(parts[-1], Error)
    report = session._report(parts, arguments.file)
    # The results before a fault are still shown, but with none an earlier report is worth more than an empty one.
    if arguments.out and (len(report) or not failed):
        report.save(arguments.out, format)
    elif not live and not arguments.out:
        sys.stdout.buffer.write(report._content(format))
    return int(failed)


def _check(arguments: argparse.Namespace) -> int:
    from modelspec.session import Session

    faults = Session(arguments.data)._faults(arguments.file or arguments.spec)
    total = f"{plural(len(faults), 'fault')}." if faults else "No faults."
    print(harmless("\n\n".join([*map(str, faults), total])))
    return int(bool(faults))
