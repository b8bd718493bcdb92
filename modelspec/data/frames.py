"""Frames in memory to datasets."""

from typing import Any

import numpy as np

from modelspec.data.columns import Column, Labels, Numbers, text
from modelspec.data.dataset import Dataset
from modelspec.errors import DataError


def from_frame(data: Any) -> Dataset:
    import pandas as pd

    try:
        # A shallow copy: what the caller does to the frame later does not reach a session.
        frame = data.copy(deep=False) if isinstance(data, pd.DataFrame) else pd.DataFrame(data)
    except (TypeError, ValueError) as fault:
        raise DataError(f"This is not a table: {fault}.", "Pass a frame, a dict of columns or a path.") from None
    keys = {str(key): key for key in frame.columns.tolist()}
    return Dataset(len(frame), keys, lambda name: from_series(frame[keys[name]], name))


def from_series(series: Any, name: str) -> Column:
    if series.ndim > 1:
        raise DataError(f"Several columns are called `{name}`.", "Rename all but one.")
    dtype = series.dtype
    if dtype == np.float64:
        return Numbers(series.to_numpy())
    if dtype.kind in "biuf":
        return Numbers(series.to_numpy(np.float64, na_value=np.nan), "logical" if dtype.kind == "b" else "number")
    if dtype.name == "category":
        levels = tuple(map(str, dtype.categories))
        return Labels(series.array.codes.astype(np.intp), levels, "ordered" if dtype.ordered else "factor")
    codes, labels = series.array.factorize()
    return text(codes, [str(label) for label in labels.tolist()])
