"""What a user can settle about a file, and how messages point into it."""

from collections.abc import Callable

from modelspec.errors import DataError
from modelspec.values import frozen


@frozen
class Settings:
    """The options of `data`. What is None is guessed."""

    na: tuple[str, ...] | None = None
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip: int | None = None
    header: bool | None = None
    omit: tuple[int, ...] | None = None
    sheet: str | int | None = None
    dates: str | None = None
    text: tuple[str, ...] | None = None

    def only(self, what: str, *names: str) -> None:
        """An option that does not apply is an error, never ignored."""
        for name, value in vars(self).items():
            if value is not None and name not in names:
                raise DataError(f"`{name}=` does not apply to {what}.", "Leave it out.")


@frozen
class Origin:
    """Where cells come from, which decides how they are read and how a fault is mended."""

    settings: Settings = Settings()
    decimal: str | None = None  # the mark that the rest of the file points to
    european: bool = False  # semicolons: a point could be there to group thousands
    row: Callable[[int], int] | None = None  # a cell's row in its file, as a spreadsheet counts
    typed: bool = False  # the source has numbers of its own, so text that spells a number is meant as text
    file: bool = True

    def place(self, index: int) -> str:
        return f"row {self.row(index):,} of the file" if self.row else f"row {index + 1:,}"


FRAME = Origin(typed=True, file=False)
