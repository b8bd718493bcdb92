"""A table of data, whose columns are converted when first used."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from modelspec.data.columns import Column


class Dataset(Mapping[str, Column]):
    """Columns by name. `load` converts one, and raises a DataError there if it is damaged or ambiguous."""

    def __init__(self, rows: int, names: Iterable[str], load: Callable[[str], Column], notes: Iterable[str] = ()):
        self.rows = rows
        self.notes = tuple(notes)  # guesses made in reading
        self._columns: dict[str, Column | None] = dict.fromkeys(names)
        self._load = load

    def __getitem__(self, name: str) -> Column:
        column = self._columns[name]
        if column is None:
            column = self._columns[name] = self._load(name)
        return column

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def with_column(self, name: str, column: Column) -> "Dataset":
        """A table with this column added or replaced. The old one is unchanged."""
        changed = Dataset(self.rows, (), self._load, self.notes)
        changed._columns = {**self._columns, name: column}
        return changed


def of_columns(columns: Mapping[str, Column], rows: int) -> Dataset:
    return Dataset(rows, columns, columns.__getitem__)
