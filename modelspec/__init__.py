"""Statistical inference in one line: `modelspec.run("y ~ x | g, robust=trim(0.2)", data)`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from modelspec.errors import DataError, Error, SpecError

if TYPE_CHECKING:
    from modelspec.result import Report, Result
    from modelspec.session import Session, run, run_file

__version__ = "0.1.0"
__all__ = ["DataError", "Error", "Report", "Result", "Session", "SpecError", "run", "run_file"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `modelspec --help` and the REPL's prompt need not wait for NumPy.
    if name not in __all__:
        raise AttributeError(f"module 'modelspec' has no attribute {name!r}")
    globals()[name] = getattr(import_module("modelspec.session"), name)
    return globals()[name]
