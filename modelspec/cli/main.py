"""The command line. Exit status: 0; 1 for a fault in the spec or data; 2 for a wrong command line."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from modelspec import __version__
from modelspec.errors import Error

_FORMATS = {".txt": "text", ".json": "json", ".md": "markdown", ".html": "html"}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="modelspec", description="Statistical inference in one line. Alone, opens the REPL."
    )
    parser.add_argument("--version", action="version", version=f"modelspec {__version__}")
    parser.add_argument("--data", metavar="PATH", help="the table to start with")
    run = parser.add_subparsers(dest="command").add_parser("run", help="run a spec file, or a spec")
    source = run.add_mutually_exclusive_group(required=True)
    source.add_argument("file", nargs="?", type=Path, metavar="FILE", help="a .mspec file")
    source.add_argument("-e", dest="spec", metavar="SPEC", help="statements to run")
    run.add_argument("--data", metavar="PATH", default=argparse.SUPPRESS, help="the table to start with")
    run.add_argument("--format", choices=_FORMATS.values(), help="by default that of OUT, else text")
    run.add_argument("-o", dest="out", type=Path, metavar="OUT", help="write to this file")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        if arguments.command == "run":
            _run(arguments)
            return 0
        from modelspec.cli.repl import repl

        return repl(arguments.data)
    except Error as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _run(arguments: argparse.Namespace) -> None:
    from modelspec.data import files
    from modelspec.result import Report
    from modelspec.session import Session

    session = Session(arguments.data)
    report = session.run_file(arguments.file) if arguments.file else Report(list(session._steps(arguments.spec)))
    match arguments.format or _FORMATS.get(arguments.out and arguments.out.suffix.lower()):
        case "json":
            content = json.dumps(report.to_list(), allow_nan=False, ensure_ascii=False, indent=1)
        case "markdown":
            content = report.to_markdown()
        case "html":
            content = report.to_html()
        case _:
            content = str(report)
    if arguments.out:
        files.write(arguments.out, f"{content}\n".encode())
    else:
        print(content)
