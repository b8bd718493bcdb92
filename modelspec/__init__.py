"""Statistical inference in one line: `modelspec.run("y ~ x | g, robust=trim(0.2)", data)`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from modelspec.errors import DataError, Error, SpecError
from modelspec.version import __version__ as __version__

if TYPE_CHECKING:
    from modelspec.session import Estimate, Report, Result, Session, run, run_file

__all__ = ["DataError", "Error", "Estimate", "Report", "Result", "Session", "SpecError", "run", "run_file"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `modelspec --help` and the REPL's prompt need not wait for NumPy.
    if name not in __all__:
        raise AttributeError(f"module 'modelspec' has no attribute {name!r}")
    globals()[name] = getattr(import_module("modelspec.session"), name)
    return globals()[name]


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext modelspec` calls."""
    import_module("modelspec.notebook").register(shell)
