"""A dataset as plain lists, to compare with what was written."""

import numpy as np

from modelspec.data.columns import Labels, label_of


def plain(column):
    if isinstance(column, Labels):
        return column.strings()
    kind = {"number": float, "logical": bool, "date": lambda days: label_of(days, "date")}[column.kind]
    return [None if np.isnan(value) else kind(value) for value in column.values.tolist()]


def contents(table):
    return {name: plain(column) for name, column in table.items()}


def said(table):
    """All the notes on a table, once its columns are read."""
    contents(table)
    return " ".join(table.notes_on(table))
