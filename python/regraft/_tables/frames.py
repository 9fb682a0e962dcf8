"""Makes an Arrow table of what a user has in memory."""

import os
from typing import Any

import numpy as np
import pyarrow as pa


def as_table(rows: Any) -> tuple[pa.Table, dict[str, str]]:
    """With the columns that Arrow cannot hold left out, and for each of those, why."""
    if isinstance(rows, str | os.PathLike):
        raise TypeError("give a table or a reader; for files, run python -m regraft score")
    if not hasattr(rows, "items"):
        return pa.table(rows), {}
    names, columns, left_out = [], [], {}
    for name, cells in rows.items():
        try:
            columns.append(_as_column(cells))
            names.append(str(name))
        except (pa.ArrowException, OverflowError, TypeError) as error:
            left_out[str(name)] = str(error)
    return pa.table(columns, names), left_out


def _as_column(cells: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return cells
    if hasattr(cells, "detach"):  # A tensor.
        cells = cells.detach().numpy()
    if not isinstance(cells, np.ndarray) or cells.ndim < 2:
        return pa.array(cells)
    items = _as_column(cells.reshape(-1, *cells.shape[2:]))
    return pa.FixedSizeListArray.from_arrays(items, cells.shape[1])
