"""Show a plot that was given no file."""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

from modelspec.errors import DataError
from modelspec.results.blocks import Figure


def has_display() -> bool:
    if sys.platform in ("darwin", "win32"):
        return "SSH_CONNECTION" not in os.environ
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def present(figure: Figure, view: bool) -> str:
    """Open it in the system's viewer, or else save it here. Says where it is."""
    content = figure.draw("png")
    if view:
        with suppress(OSError):  # there is no viewer
            path = Path(tempfile.mkdtemp(prefix="modelspec-")) / "plot.png"
            path.write_bytes(content)
            _open(path)
            return f"Opened {path}"
    return f"Saved the plot as {_save(content)}"


def _open(path: Path) -> None:
    if sys.platform == "win32":
        os.startfile(path)
    else:
        viewer, nowhere = "open" if sys.platform == "darwin" else "xdg-open", subprocess.DEVNULL
        # In a session of its own, so that Ctrl-C at the prompt does not close it.
        subprocess.Popen([viewer, path], stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True)


def _save(content: bytes) -> Path:
    for number in count(1):
        path = Path(f"plot-{number}.png")
        try:
            with suppress(FileExistsError), path.open("xb") as file:
                file.write(content)
                break
        except OSError as fault:
            raise DataError(f"{path} cannot be written: {fault.strerror}.", "Start in another folder.") from None
    return path
